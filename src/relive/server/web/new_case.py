"""Adding a session to a scenario set, with a contract that is proposed from its recording."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Container
from typing import Any, NamedTuple
from urllib.parse import quote

from sqlalchemy import Connection, Row
from starlette.responses import Response

from relive.authoring.proposals import propose_contract, propose_keys, summarise_calls
from relive.cases.folder import parse_toml
from relive.cases.keys import merge, read_case_keys
from relive.cases.start import resolve_start, turns_to_send
from relive.cases.task_keys import SESSION
from relive.model.errors import ReliveError, SuiteError
from relive.model.findings import printable
from relive.model.settings import CaseKeys, ToolSettings
from relive.remote.uploads import digest
from relive.server.errors import Conflict
from relive.server.store import datasets as store
from relive.server.store.codec import check_id
from relive.server.store.schema import datasets
from relive.server.store.sessions import load_recording, turn_summaries
from relive.server.web.addresses import Fields, url
from relive.server.web.cases import CONTRACT, defaults_of, new_item
from relive.server.web.session import session_of
from relive.server.web.visit import Pages, Visit, redirect

_FIRST_SET = "regressions"


class Tool(NamedTuple):
    """`field` stands for the name in the form, which cannot carry every character."""

    name: str
    field: str
    calls: int
    settings: dict[str, Any]


class _Proposal:
    def __init__(self, connection: Connection, session: Row[Any]) -> None:
        self.recording, beginnings = load_recording(connection, session)
        # The pages number a session's traces, and a recording may join several into one turn.
        numbers = {trace.pk: number for number, trace in enumerate(turn_summaries(connection, session), 1)}
        self._first_traces = [numbers[trace.pk] for trace in beginnings]
        self._trace_count = len(numbers)
        self.keys = propose_keys(self.recording)
        calls = Counter(call.name for call in self.recording.tool_calls())
        self.tools = [
            Tool(name, quote(name, errors="surrogatepass"), calls[name], settings)
            for name, settings in self.keys["tools"].items()
            if name
        ]

    def form(self, set_name: str) -> Fields:
        expected = self.keys.get("expect_tools", ())
        rules = {f"rule:{tool.field}": "expect" for tool in self.tools if tool.name in expected}
        return Fields(rules, set=set_name, name=printable(self.recording.session_id)[:200], effects="same")

    def edited(self, form: Fields, defaults: dict[str, Any]) -> dict[str, Any]:
        """The checked table of the case that the form describes."""
        table: dict[str, Any] = {
            "name": form["name"].strip(),
            "effects": "same" if form["effects"] else "any",
            "expect_tools": [tool.name for tool in self.tools if form[f"rule:{tool.field}"] == "expect"],
            "must_not_call": [tool.name for tool in self.tools if form[f"rule:{tool.field}"] == "forbid"],
            "says": _lines(form["says"]),
            "never_says": _lines(form["never_says"]),
            "start_at": self._turn_index(form.ordinal("turn")),
            "tools": self._settings(form, defaults.get("tools") or {}),
        }
        table = {key: value for key, value in table.items() if value}
        keys = read_case_keys(merge(defaults, table), CONTRACT)
        if self._has_written(keys, keys.must_not_call):
            # The recording has a write that is now forbidden, and no agent could both make and avoid it.
            table["effects"] = "any"
        more = parse_toml(form["toml"], "More keys")
        read_case_keys(more, "More keys")
        table = merge(table, more)
        start, _ = resolve_start(self.recording, table.get("start_at"), CONTRACT)
        if "prompt" not in table and not turns_to_send(self.recording, start):
            raise SuiteError(
                f"no message from turn {start + 1} on was answered, so there is nothing to replay"
            )
        return table

    def checks_little(self, keys: CaseKeys) -> bool:
        rules = (
            keys.expect_tools,
            keys.must_not_call,
            keys.says,
            keys.never_says,
            keys.exact,
            keys.output_exact,
        )
        return not any(rules) and not (keys.effects == "same" and self._has_written(keys, keys.tools))

    def _turn_index(self, number: int) -> int:
        if number > self._trace_count:
            raise SuiteError(f"the session has no turn {number}; start at an earlier one")
        return max(bisect_right(self._first_traces, number) - 1, 0)

    def _has_written(self, keys: CaseKeys, names: Container[object]) -> bool:
        """Whether the recording has a successful write with one of these tools."""
        calls = [call for call in summarise_calls(self.recording) if call[0] in names]
        # Only the proposed `error_when` is applied: the user's own pattern could stall the server.
        tools = {
            tool.name: ToolSettings(keys.tools[tool.name].writes, error_when=tool.settings.get("error_when"))
            for tool in self.tools
        }
        # A contract falls back on expecting reads only where there is no write to check.
        return "expect_tools" not in propose_contract(calls, tools)

    def _settings(self, form: Fields, shared: dict[str, Any]) -> dict[str, Any]:
        """What the set says of a tool wins over the proposal, and the user's choice over both."""
        settings = {}
        for tool in self.tools:
            own = {} if tool.name in shared else dict(tool.settings)
            if choice := form[f"kind:{tool.field}"]:
                own.pop("guessed", None)
                own["writes"] = choice == "writes"
            if own:
                settings[tool.name] = own
        return settings


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def show(visit: Visit, problem: str | None = None) -> Response:
    session = session_of(visit)
    proposal = _Proposal(visit.connection, session)
    query = store.datasets_query(visit.project).with_only_columns(datasets.c.name)
    names = list(visit.connection.scalars(query.order_by(datasets.c.updated_at.desc()).limit(200)))
    return visit.page(
        "new_case.html",
        status=400 if problem else 200,
        session=session,
        form=visit.form or proposal.form(names[0] if names else _FIRST_SET),
        tools=proposal.tools,
        warnings=proposal.recording.warnings,
        set_names=names,
        problem=problem,
    )


def submit(visit: Visit) -> Response:
    session, project, set_name = session_of(visit), visit.project, visit.form["set"].strip()
    named = store.datasets_query(project).where(datasets.c.name == set_name)
    try:
        if not (set_name and visit.form["name"].strip()):
            raise SuiteError("the scenario set and the case each need a name")
        check_id("the set's name", set_name)
        defaults = defaults_of(visit.connection.execute(named).first())
        proposal = _Proposal(visit.connection, session)
        table = proposal.edited(visit.form, defaults)
        is_weak = proposal.checks_little(read_case_keys(merge(defaults, table), CONTRACT))
        new = new_item(set_name, f"case-{digest(set_name, table['name'])}", table)
        new.metadata[SESSION] = session.id
        _refuse_twin(visit.connection, visit, new)
    except ReliveError as error:
        return show(visit, str(error))

    def add(connection: Connection) -> None:
        # Saving the set locks its row, so of two equal forms the second sees the first's case.
        store.save_dataset(connection, project, store.NewDataset(set_name))
        _refuse_twin(connection, visit, new)
        store.save_item(connection, project, new)

    visit.write(add)
    return redirect(url("/case", id=new.id, done="added", weak="yes" if is_weak else None))


def _refuse_twin(connection: Connection, visit: Visit, new: store.NewItem) -> None:
    twin = store.find_item(connection, visit.project, str(new.id))
    if twin and twin.status == store.ACTIVE:
        raise Conflict(f"{new.dataset_name!r} has a case of that name already; give this one another name")


PAGES: Pages = {
    "/session/add": {"GET": show, "POST": submit},
}
