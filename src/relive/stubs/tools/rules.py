"""How one tool's calls are read and compared, under its settings."""

from collections.abc import Callable, Hashable
from functools import partial
from operator import itemgetter
from typing import Any

from relive.data.calls import Arguments
from relive.data.settings import ToolSettings
from relive.redaction.bindings import AnyOrder
from relive.stubs.tools.answers import fixed_answer
from relive.values import paths
from relive.values.failures import matches_error
from relive.values.keys import sort_key, value_key
from relive.values.statements.arguments import as_compared, only_reads

# No blank text is prose, so this one can stand in for any.
_SOME_PROSE = "\t\v"

_in_one_order = partial(sorted, key=sort_key)


class ToolRules:
    def __init__(
        self, name: str, settings: ToolSettings, defaults: Arguments, renames: dict[str, str]
    ) -> None:
        self.name = name
        self.settings = settings
        self.renames = renames
        self.defaults = self.renamed(defaults)
        self.fixed = fixed_answer(settings)
        self.signature = (name, settings, self.defaults)
        """Equal for rules that read every call alike."""
        self._ignored = _parsed(settings.ignore)
        # An inner list is put in order first, since the outer one is sorted by what it holds.
        self._unordered = sorted(_parsed(settings.unordered), key=len, reverse=True)
        self._ids = None if settings.ids is None else _parsed(settings.ids)
        # A read's answer depends on its wording.
        is_read = settings.writes is False and not settings.statement
        self._prose = (
            [] if is_read else _parsed([each for each in settings.text if each != settings.statement])
        )
        self._is_parsed = bool(settings.statement)
        self.has_prose = bool(self._prose)
        self.reshapes = bool(self._ignored or self._unordered)

    def renamed(self, arguments: Arguments, *, is_replayed: bool = False) -> Arguments:
        """Under today's names, whichever they came with: a suite holds recordings of both kinds."""
        if not (renames := self.renames):
            return arguments
        new_names = {*renames.values()}
        if is_replayed or not arguments.keys().isdisjoint(new_names - renames.keys()):
            # In a call of today's, an old name that went to another argument means that one.
            renames = {old: new for old, new in renames.items() if old not in new_names}
        renamed = {renames.get(name, name): value for name, value in arguments.items()}
        return renamed if len(renamed) == len(arguments) else arguments

    def fields(self, arguments: Arguments, defaults: Arguments) -> Arguments:
        fields = {**defaults, **arguments} if defaults else arguments
        for path in self._ignored:
            fields = paths.without(fields, path)
        return self._with_lists(fields, _in_one_order) if self._unordered else fields

    def writes(self, arguments: Arguments | None, defaults: Arguments | None = None) -> bool | None:
        """Whether this call does. Its arguments have today's names, and are None if they are unknown."""
        if not self.settings.statement:
            return self.settings.writes
        return arguments is None or not only_reads((defaults or self.defaults) | arguments, self.settings)

    def compared(self, fields: Arguments) -> Arguments:
        """Fields keep a statement as it was written, for findings and for masking. Here it is parsed."""
        return as_compared(fields, self.settings)

    def key(self, fields: Arguments) -> Hashable:
        return (self.name, value_key(as_compared(fields, self.settings) if self._is_parsed else fields))

    def is_error(self, answer: Any) -> bool:
        pattern = self.settings.error_when
        return pattern is not None and matches_error(pattern, answer)

    def prose(self, fields: Arguments) -> dict[paths.Path, str]:
        """The texts under `text`, by place. A blank text is no wording of anything."""
        found = {}
        for path in self._prose:
            for place, value in paths.places(fields, path):
                lines = value if isinstance(value, list | tuple) else [value]
                if all(isinstance(line, str) for line in lines) and (text := "\n".join(lines)).strip():
                    found[place] = text
        return found

    def prose_pairs(self, recorded: Arguments, given: Arguments) -> list[tuple[paths.Path, str, str]]:
        """The place, the recorded text and the given one, for two calls that are otherwise equal."""
        old, new = self.prose(recorded), self.prose(given)
        if self._unordered:
            # Other words may have sorted a list otherwise, so its items are lined up by all else in them.
            old, new = (self.prose(self._lined_up(fields)) for fields in (recorded, given))
        return [(place, text, new.get(place, "")) for place, text in old.items()]

    def without_prose(self, fields: Arguments) -> Arguments:
        if not self._prose:
            return fields
        return self._with_lists(self._blanked(fields), _in_one_order)

    def binds(self, recorded: Arguments, given: Arguments, bind: Callable[[Any, Any], bool]) -> bool:
        """Whether the fields match once real secrets are read as their placeholders."""
        # Placeholders sort otherwise than what they stand for, so unordered lists are marked as such.
        if self._is_parsed and bind(
            self._with_lists(self.compared(recorded), AnyOrder), self.compared(given)
        ):
            return True
        # A statement may also be parsed otherwise with a secret in it.
        return bind(self._with_lists(recorded, AnyOrder), given)

    def naming(self, fields: Arguments) -> Arguments:
        """The arguments that say what a call is about."""
        if self._ids is None:
            return fields
        return {".".join(path): [value for _, value in paths.places(fields, path)] for path in self._ids}

    def _blanked(self, fields: Arguments) -> Arguments:
        blanked: Arguments = paths.replaced(fields, dict.fromkeys(self.prose(fields), _SOME_PROSE))
        return blanked

    def _lined_up(self, fields: Arguments) -> Arguments:
        for path in self._unordered:
            blanked = dict(paths.places(self._blanked(fields), path))
            lists = {
                at: [
                    item
                    for _, item in sorted(
                        zip(map(sort_key, blanked[at]), items, strict=True), key=itemgetter(0)
                    )
                ]
                for at, items in paths.places(fields, path)
                if isinstance(blanked.get(at), list | tuple)
            }
            fields = paths.replaced(fields, lists)
        return fields

    def _with_lists(self, fields: Arguments, change: Callable[[Any], Any]) -> Arguments:
        for path in self._unordered:
            lists = {
                at: change(item) for at, item in paths.places(fields, path) if isinstance(item, list | tuple)
            }
            fields = paths.replaced(fields, lists)
        return fields


def _parsed(written: list[str]) -> list[tuple[str, ...]]:
    return [paths.parse(each) for each in written]
