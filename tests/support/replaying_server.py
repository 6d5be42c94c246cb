"""Makes a fixture of what a `ScriptedModel` served, and serves that as `relive model` does."""

import json

import relive
from relive.capture.model_calls import begin_model_call
from relive.connect.model_server import refusing_misses, shared_matcher
from relive.messages.apis.native import NATIVE_KEY
from relive.messages.apis.traffic import ChatRequest, outcome_of


def replay_exchanges(model, api, path):
    """From now on `model` answers from a masked fixture of its calls so far. Gives the list of its misses."""
    with relive.record("exchanges") as session, session.turn("Hi"):
        for body, wire in zip(model.requests, model.responses, strict=True):
            asked = ChatRequest.of(api, json.loads(json.dumps(body)))
            fields = outcome_of(asked, wire.status, wire.content).fields
            call = begin_model_call(asked.model, asked.messages, asked.rest, source=api.name)
            if "output" in fields:
                call.finish(fields["output"], fields["usage"], fields["metadata"].get(NATIVE_KEY))
            else:
                call.fail(fields["error"], **fields["metadata"])
    session.recording.to_fixture(path)
    answer = refusing_misses(shared_matcher(relive.import_sessions(path)), (misses := []).append)
    model.script = lambda _: answer(api, model.requests[-1])
    return misses
