"""The form that adds a session to a scenario set, with a contract that is proposed from its recording."""

from collections import Counter
from typing import Any, NamedTuple
from urllib.parse import quote

from msgspec import structs
from sqlalchemy import Connection, Row
from starlette.responses import Response

from relive.authoring.case_file import ALWAYS
from relive.authoring.learn.proposal import evidence_of, values_of
from relive.authoring.learn.session import Session
from relive.authoring.proposer import Proposer
from relive.data.errors import ReliveError, SuiteError
from relive.data.findings import printable
from relive.rules.rule import Table
from relive.server.store import scenario_sets as store
from relive.server.store.contracts import CONTRACT, defaults_of
from relive.server.store.sessions import load_recording
from relive.server.web.adding import NewCase, add_cases
from relive.server.web.addresses import Fields
from relive.server.web.inherited import inherited_by
from relive.server.web.session import session_of
from relive.server.web.visit import Visit
from relive.suites.folder import parse_toml
from relive.suites.inheriting import ADDABLE, ADDS, entries, without
from relive.suites.keys import merge, read_case_keys
from relive.suites.start import resolve_start
from relive.suites.suite_file import rewritten

_FIRST_SET = "regressions"
_MORE = "More keys"
_LONGEST_TEXT = 200


class Tool(NamedTuple):
    """`field` stands for the name in the form, which cannot carry every character."""

    name: str
    field: str
    calls: int
    settings: dict[str, Any]
    is_known: bool
    """The set says whether it writes."""


class _Proposal:
    def __init__(self, connection: Connection, session: Row[Any], defaults: Table, form: Fields) -> None:
        self.recording, _ = load_recording(connection, session)
        plain = Proposer([self.recording], defaults, {})
        self._keys = plain.keys_for(plain.sessions[0])
        self._more = {key: each for key, each in values_of(self._keys).items() if key not in ALWAYS}
        calls, held = Counter(call.name for call in self.recording.tool_calls()), defaults.get("tools", {})
        self.tools = [
            Tool(
                name,
                quote(name, errors="surrogatepass"),
                calls[name],
                plain.defaults["tools"].get(name, settings),
                "writes" in held.get(name, ()),
            )
            for name, settings in plain.tools.items()
        ]
        writes = {each.name: kind == "writes" for each in self.tools if (kind := form[f"kind:{each.field}"])}
        self.proposer = Proposer([self.recording], defaults, writes) if writes else plain

    def form(self, set_name: str) -> Fields:
        rules = {f"rule:{tool.field}": "expect" for tool in self.tools if self._expected(tool.name)}
        more = rewritten("", self._more, CONTRACT, evidence_of(self._keys))
        name = printable(self.recording.session_id)[:_LONGEST_TEXT]
        return Fields(rules, set=set_name, name=name, effects="same", toml=more)

    def skipped(self, form: Fields) -> list[str]:
        """The proposed calls that only turns before the start made. A replay is not asked for them."""
        later = {call.name for turn in self.recording.traces[self._start(form) :] for call in turn.tool_calls}
        return [name for name in self._ruled(form, "expect") if self._expected(name) and name not in later]

    def case(self, form: Fields) -> NewCase:
        more = _more(form)
        typed = {key: value for key, value in more.items() if value != self._more.get(key)}
        own = self._table(form, typed)
        # A session that breaks the user's rules sets no example, so it gets none of the proposed keys.
        problems = self.proposer.problems(self.recording, merge(own, self._exemptions(own)))
        is_example = not (own.get("bad") or any(each.status == "FAIL" for each in problems))
        table = self._table(form, more) if is_example else own
        text = form["toml"] if is_example or typed else ""
        return NewCase(form["name"].strip(), self.recording.session_id, table, self._exemptions(table), text)

    def _exemptions(self, table: Table) -> Table:
        """From the set's rules alone. A bad case is held to them all."""
        found = {} if table.get("bad") else self.proposer.exemptions(self.recording, table)
        return {key: value for key, value in found.items() if key not in table}

    def _table(self, form: Fields, more: Table) -> Table:
        start, names = self._start(form), without(self._ruled(form, "expect"), self.skipped(form))
        table: Table = {
            "effects": "same" if form["effects"] else "any",
            # A proposed entry may hold the arguments of a call that a later start skips.
            "expect_tools": [
                each for name in names for each in (not start and self._expected(name)) or [name]
            ],
            "must_not_call": self._ruled(form, "forbid"),
            "says": _lines(form["says"]),
            "never_says": _lines(form["never_says"]),
            "start_at": self._turn_index(form.ordinal("turn")),
        }
        table = {key: value for key, value in table.items() if value}
        for key, value in more.items():
            is_joined = key in ADDABLE and key in table
            table[key] = table[key] + without(entries(more, key), table[key]) if is_joined else value
        if any(name in table.get("must_not_call", []) for name in self._written_from(start)):
            table |= {"effects": "any", "bad": True}
        # An empty list switches off the set's.
        adding = [key for key in ADDABLE if table.get(key)]
        return table | ({ADDS: adding} if adding and ADDS not in table else {})

    def _expected(self, tool: str) -> list[Any]:
        proposed = values_of(self._keys).get("expect_tools", [])
        return [each for each in proposed if tool == (each if isinstance(each, str) else each["name"])]

    def _ruled(self, form: Fields, rule: str) -> list[str]:
        return [tool.name for tool in self.tools if form[f"rule:{tool.field}"] == rule]

    def _start(self, form: Fields) -> int:
        start_at = _more(form).get("start_at", self._turn_index(form.ordinal("turn")) or None)
        return resolve_start(self.recording, start_at, CONTRACT)[0]

    def _turn_index(self, number: int) -> int:
        if number > len(self.recording.traces):
            raise SuiteError(f"the session has no turn {number}; start at an earlier one")
        return number - 1

    def _written_from(self, start: int) -> set[str]:
        """The tools that made a successful write in the turns that are replayed, by their recorded names."""
        replayed = structs.replace(self.recording, traces=self.recording.traces[start:])
        calls = Session(replayed, self.proposer.sessions[0].tools).calls
        return {
            name
            for call in calls
            if call.writes and not call.failed
            for name in (call.name, call.observation.name)
        }


def _more(form: Fields) -> dict[str, Any]:
    more = parse_toml(form["toml"], _MORE)
    read_case_keys(merge({}, more), _MORE)
    return more


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def show(visit: Visit, problem: str | None = None) -> Response:
    session = session_of(visit)
    names = store.recent_set_names(visit.connection, visit.project)
    set_name = visit.form["set"].strip() or visit.query["set"] or (names[0] if names else _FIRST_SET)
    try:
        defaults = defaults_of(store.find_set(visit.connection, visit.project, set_name))
    except SuiteError as error:
        defaults, problem = {}, problem or str(error)
    proposal = _Proposal(visit.connection, session, defaults, Fields())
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
        defaults = defaults_of(store.find_set(visit.connection, project, set_name))
        proposal = _Proposal(visit.connection, session, defaults, form)
        new, proposer = proposal.case(form), proposal.proposer
        (item_id,), _ = add_cases(visit, set_name, [new], proposer)
    except ReliveError as error:
        return show(visit, str(error))
    table, recording = merge(new.table, new.exemptions), proposal.recording
    drift = [each.message for each in proposer.problems(recording, table) if each.status == "DRIFT"]
    return visit.report(
        "/case",
        id=item_id,
        done="added",
        weak="yes" * (not table.get("bad") and proposer.checks_nothing(recording, table)),
        skipped="yes" * bool(proposal.skipped(form)),
        drift="".join(drift[:1])[:_LONGEST_TEXT],
    )
