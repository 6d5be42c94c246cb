"""Adding the best few uncovered sessions to a scenario set in one step."""

from typing import Any
from urllib.parse import unquote

from starlette.responses import Response

from relive.authoring.proposals import propose_contract, propose_decisions, propose_keys, summarise_calls
from relive.data.findings import printable
from relive.data.settings import ToolSettings
from relive.formats.recording import Recording
from relive.server.errors import Refusal
from relive.server.store.datasets import get_dataset
from relive.server.store.sessions import get_session, load_recording
from relive.server.web.adding import NewCase, add_cases
from relive.server.web.addresses import url
from relive.server.web.contracts import defaults_of
from relive.server.web.uncovered import BEST_FEW
from relive.server.web.visit import Visit, redirect

_LONGEST_NAME = 200


def submit(visit: Visit) -> Response:
    """The form names the sessions, so those that were shown are added, whatever has arrived since."""
    connection, project, set_name = visit.connection, visit.project, visit.query["uncovered"]
    held = defaults_of(get_dataset(connection, project, set_name)).get("tools", {})
    fields = (visit.form[f"session{number}"] for number in range(BEST_FEW))
    ids = [unquote(field) for field in dict.fromkeys(fields) if field]
    if not ids:
        raise Refusal("no session is ticked; go back and tick one")
    recordings = [load_recording(connection, get_session(connection, project, each))[0] for each in ids]
    proposed = {name: each for name, each in propose_keys(*recordings)["tools"].items() if name}
    # Only the proposed `error_when` is applied: the user's own pattern could stall the server.
    tools = {
        name: ToolSettings(
            held.get(name, {}).get("writes", each["writes"]),
            error_when=each.get("error_when"),
            sql=held.get(name, each).get("sql"),
            shell=held.get(name, each).get("shell"),
        )
        for name, each in proposed.items()
    }
    cases = [
        NewCase(printable(each)[:_LONGEST_NAME], each, recording, _contract(recording, tools))
        for each, recording in zip(ids, recordings, strict=True)
    ]
    visit.write(lambda connection: add_cases(connection, project, set_name, cases, proposed))
    return redirect(url("/sessions", **{**visit.query, "added": len(cases)}))


def _contract(recording: Recording, tools: dict[str, ToolSettings]) -> dict[str, Any]:
    """An empty list is left out, since it would switch off the set's own."""
    keys = propose_contract(summarise_calls(recording, tools), tools) | propose_decisions(recording)
    return {key: value for key, value in keys.items() if value}
