"""Adding the best few uncovered sessions to a scenario set in one step, as `relive pin` would."""

from urllib.parse import unquote

from starlette.responses import Response

from relive.authoring.learn.proposal import evidence_of, values_of
from relive.authoring.proposer import Proposer
from relive.data.findings import printable
from relive.server.errors import Refusal
from relive.server.store.contracts import defaults_of
from relive.server.store.scenario_sets import get_set
from relive.server.store.sessions import get_session, load_recording
from relive.server.web.adding import NewCase, add_cases
from relive.server.web.uncovered import BEST_FEW
from relive.server.web.unfit import has_uncaptured_calls, why_unfit
from relive.server.web.visit import Visit
from relive.suites.keys import merge

_LONGEST_NAME = 200


def submit(visit: Visit) -> Response:
    """The form names the sessions, so those that were shown are added, whatever has arrived since."""
    connection, project, set_name = visit.connection, visit.project, visit.query["uncovered"]
    defaults = defaults_of(get_set(connection, project, set_name))
    fields = (visit.form[f"session{number}"] for number in range(BEST_FEW))
    rows = [get_session(connection, project, unquote(field)) for field in dict.fromkeys(fields) if field]
    if not rows:
        raise Refusal("no session is ticked; go back and tick one")
    failing: list[str] = []
    recordings = [load_recording(connection, row)[0] for row in rows]
    proposer, cases = Proposer(recordings, defaults, {}), []
    for row, session in zip(rows, proposer.sessions, strict=True):
        keys, name = proposer.keys_for(session), printable(row.id)[:_LONGEST_NAME]
        if reason := why_unfit(connection, project, row, has_uncaptured_calls(session.recording)):
            raise Refusal(f"nothing was added; go back and untick {name}. {reason}")
        exemptions = proposer.exemptions(session.recording, table := values_of(keys))
        if problems := proposer.problems(session.recording, merge(table, exemptions)):
            failing.append(f"{name} does not pass its own case: {problems[0].message[:_LONGEST_NAME]}")
        cases.append(NewCase(name, row.id, table, exemptions, evidence=evidence_of(keys)))
    _, added = add_cases(visit, set_name, cases, proposer)
    return visit.report("/sessions", **{**visit.query, "added": added, "failing": "\n".join(failing)})
