"""The TOML editor of a case or a set. A save applies what its author changed to what is stored by then."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from relive.data.errors import ReliveError, SuiteError
from relive.server.errors import Conflict
from relive.server.web.addresses import Fields
from relive.suites.folder import parse_toml
from relive.suites.suite_file import comments_in, rewritten, table_in, with_comments
from relive.suites.sync.merging import Base, Clash, merge_changes, parts_of, table_of

Table = dict[str, Any]


class Editor(NamedTuple):
    """`base` is the stored text that `text` was made from. Both are None if TOML cannot show it."""

    text: str | None
    base: str | None
    problem: str | None = None
    clashes: tuple[Clash, ...] = ()
    status: int = 200


class ClashError(Conflict):
    def __init__(self, editor: Editor) -> None:
        super().__init__(editor.problem)
        self.editor = editor


def open_editor(
    stored_text: str | None,
    read_table: Callable[[], Table],
    place: str,
    form: Fields,
    refusal: ReliveError | None,
) -> Editor:
    if isinstance(refusal, ClashError):
        return refusal.editor
    if refusal:
        return Editor(form["toml"], form.get("base"), str(refusal), status=400)
    try:
        text = rewritten(stored_text or "", read_table(), place)
    except SuiteError as error:
        # Other clients may have stored anything.
        return Editor(None, None, str(error))
    return Editor(text, text)


def apply_edit(
    form: Fields,
    stored_text: str | None,
    stored: Mapping[str, Any],
    place: str,
    check: Callable[[Table], Table],
) -> tuple[Table, str]:
    """The table and the text to store. `check` refuses a table that is not well formed."""
    current, typed = rewritten(stored_text or "", stored, place), form["toml"].replace("\r\n", "\n")
    base = form.get("base", current).replace("\r\n", "\n")
    before, mine = table_in(base, place), check(parse_toml(typed, place))
    # A case always has a name, so to leave it out is no change.
    mine = {key: before[key] for key in before.keys() & {"name"}} | mine
    merged = merge_changes(Base.of(parts_of(before)), parts_of(mine), parts_of(stored))
    table, seen = table_of(merged.parts), set(comments_in(base))
    text = with_comments(
        rewritten(typed, table, place), [each for each in comments_in(current) if each not in seen]
    )
    if merged.clashes:
        problem = "Not saved: someone changed the same setting after you opened this page."
        raise ClashError(Editor(text, current, problem, tuple(merged.clashes), Conflict.status))
    return table, text
