"""The form that adds a session to a scenario set, with a contract that is proposed from its recording."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Container
from typing import Any, NamedTuple
from urllib.parse import quote

from msgspec import structs
from sqlalchemy import Connection, Row
from starlette.responses import Response

from relive.authoring.proposals import propose_contract, propose_decisions, propose_keys, summarise_calls
from relive.data.errors import ReliveError, SuiteError
from relive.data.findings import printable
from relive.data.settings import ToolSettings
from relive.server.store import datasets as store
from relive.server.store.inheriting import LISTS, entries, without
from relive.server.store.sessions import load_recording, turn_summaries
from relive.server.web.adding import NewCase, add_cases, with_tools
from relive.server.web.addresses import Fields, url
from relive.server.web.contracts import CONTRACT, defaults_of
from relive.server.web.inherited import inherited_by
from relive.server.web.session import session_of
from relive.server.web.visit import Visit, redirect
from relive.suites.folder import parse_toml
from relive.suites.keys import merge, read_case_keys
from relive.suites.start import resolve_start
from relive.suites.suite_file import comments_in, rewritten, with_comments

_FIRST_SET = "regressions"
_MORE = "More keys"


class Tool(NamedTuple):
    """`field` stands for the name in the form, which cannot carry every character."""

    name: str
    field: str
    calls: int
    settings: dict[str, Any]
    is_known: bool
    """The set says whether it writes."""


class _Proposal:
    def __init__(self, connection: Connection, session: Row[Any], defaults: dict[str, Any]) -> None:
        self.recording, beginnings = load_recording(connection, session)
        # The pages number a session's traces, and a recording may join several into one turn.
        numbers = {trace.pk: number for number, trace in enumerate(turn_summaries(connection, session), 1)}
        self._first_traces = [numbers[trace.pk] for trace in beginnings]
        self._trace_count = len(numbers)
        self._defaults, keys = defaults, propose_keys(self.recording)
        self._expected = keys.get("expect_tools", ())
        self.settings = {name: each for name, each in keys["tools"].items() if name}
        calls, held = Counter(call.name for call in self.recording.tool_calls()), defaults.get("tools", {})
        shown = with_tools(held, self.settings, {})
        self.tools = [
            Tool(
                name,
                quote(name, errors="surrogatepass"),
                calls[name],
                shown[name],
                "writes" in held.get(name, ()),
            )
            for name in self.settings
        ]

    def form(self, set_name: str) -> Fields:
        rules = {f"rule:{tool.field}": "expect" for tool in self.tools if tool.name in self._expected}
        name, more = printable(self.recording.session_id)[:200], propose_decisions(self.recording)
        return Fields(rules, set=set_name, name=name, effects="same", toml=rewritten("", more, CONTRACT))

    def writes(self, form: Fields) -> dict[str, bool]:
        return {tool.name: kind == "writes" for tool in self.tools if (kind := form[f"kind:{tool.field}"])}

    def skipped(self, form: Fields) -> list[str]:
        """The proposed calls that only turns before the start made. A replay is not asked for them."""
        later = {call.name for turn in self.recording.traces[self._start(form) :] for call in turn.tool_calls}
        return [name for name in self._ruled(form, "expect") if name in self._expected and name not in later]

    def table(self, form: Fields) -> dict[str, Any]:
        """The case that the form describes."""
        table: dict[str, Any] = {
            "effects": "same" if form["effects"] else "any",
            "expect_tools": without(self._ruled(form, "expect"), self.skipped(form)),
            "must_not_call": self._ruled(form, "forbid"),
            "says": _lines(form["says"]),
            "never_says": _lines(form["never_says"]),
            "start_at": self._turn_index(form.ordinal("turn")),
        }
        table, more = {key: value for key, value in table.items() if value}, _more(form)
        for key in LISTS:
            if key in more:
                more[key] = entries(table, key) + without(entries(more, key), entries(table, key))
        if self._has_written(form, (table | more).get("must_not_call", [])):
            table |= {"effects": "any", "bad": True}
            more.pop("decisions", None)
        return table | more

    def checks_little(self, form: Fields) -> bool:
        keys = read_case_keys(merge(self._defaults, self.table(form)), CONTRACT)
        rules = (
            keys.expect_tools,
            keys.must_not_call,
            keys.says,
            keys.never_says,
            keys.judge,
            keys.min_scores,
        )
        if any(rules) or keys.exact or keys.output_exact or keys.decisions == "same":
            return False
        return keys.effects == "any" or not self._has_written(form, self.settings)

    def _ruled(self, form: Fields, rule: str) -> list[str]:
        return [tool.name for tool in self.tools if form[f"rule:{tool.field}"] == rule]

    def _start(self, form: Fields) -> int:
        start_at = _more(form).get("start_at", self._turn_index(form.ordinal("turn")) or None)
        return resolve_start(self.recording, start_at, CONTRACT)[0]

    def _turn_index(self, number: int) -> int:
        if number > self._trace_count:
            raise SuiteError(f"the session has no turn {number}; start at an earlier one")
        return max(bisect_right(self._first_traces, number) - 1, 0)

    def _has_written(self, form: Fields, names: Container[object]) -> bool:
        """Whether the replayed turns have a successful write with one of these tools."""
        replayed = structs.replace(self.recording, traces=self.recording.traces[self._start(form) :])
        calls = [call for call in summarise_calls(replayed) if call.name in names]
        # Only the proposed `error_when` is applied: the user's own pattern could stall the server.
        tools = {
            tool.name: ToolSettings(
                self.writes(form).get(tool.name, tool.settings["writes"]),
                error_when=self.settings[tool.name].get("error_when"),
                sql=None if tool.name in self.writes(form) else tool.settings.get("sql"),
                shell=None if tool.name in self.writes(form) else tool.settings.get("shell"),
            )
            for tool in self.tools
        }
        # A contract falls back on expecting reads only where there is no write to check.
        return "expect_tools" not in propose_contract(calls, tools)


def _more(form: Fields) -> dict[str, Any]:
    more = parse_toml(form["toml"], _MORE)
    read_case_keys(more, _MORE)
    return more


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def show(visit: Visit, problem: str | None = None) -> Response:
    session = session_of(visit)
    names = store.recent_set_names(visit.connection, visit.project)
    set_name = visit.form["set"].strip() or visit.query["set"] or (names[0] if names else _FIRST_SET)
    try:
        defaults = defaults_of(store.find_dataset(visit.connection, visit.project, set_name))
    except SuiteError as error:
        defaults, problem = {}, problem or str(error)
    proposal = _Proposal(visit.connection, session, defaults)
    return visit.page(
        "new_case.html",
        status=400 if problem and visit.form else 200,
        session=session,
        form=visit.form or proposal.form(set_name),
        tools=proposal.tools,
        inherited=inherited_by({}, defaults),
        warnings=proposal.recording.warnings,
        set_names=names,
        problem=problem,
    )


def submit(visit: Visit) -> Response:
    session, project, form, set_name = session_of(visit), visit.project, visit.form, visit.form["set"].strip()
    if form["preview"]:
        return show(visit)
    try:
        defaults = defaults_of(store.find_dataset(visit.connection, project, set_name))
        proposal = _Proposal(visit.connection, session, defaults)
        table, comments = proposal.table(form), with_comments("", comments_in(form["toml"]))
        new = NewCase(form["name"].strip(), session.id, proposal.recording, table, comments)
        notes = {
            "weak": "yes" * proposal.checks_little(form),
            "skipped": "yes" * bool(proposal.skipped(form)),
        }
        (item_id,) = visit.write(
            lambda connection: add_cases(
                connection, project, set_name, [new], proposal.settings, proposal.writes(form)
            )
        )
    except ReliveError as error:
        with visit.again() as again:
            return show(again, str(error))
    return redirect(url("/case", id=item_id, done="added", **notes))
