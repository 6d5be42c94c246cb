"""Google's Agent Development Kit: sessions with their events, and eval sets."""

from collections.abc import Callable, Iterator
from typing import Any

from relive.data.errors import FormatError
from relive.formats.chats.chat_log import from_chat
from relive.formats.chats.gemini import as_reply
from relive.formats.chats.items import Item, decision, objects, without
from relive.formats.format import Format, Omitted, joined_lines
from relive.formats.handoffs import ADK_OWN_CALLS
from relive.formats.recording import Recording
from relive.messages.apis.gemini_fields import snake_case
from relive.messages.left_out import LeftOut
from relive.values.decoding import first_of, items, label, table

_CONFIRMATION = "adk_request_confirmation"


def _is_event(event: Any) -> bool:
    return (
        type(event) is dict
        and "author" in event
        and "role" not in event
        and not event.keys().isdisjoint(("invocation_id", "invocationId"))
    )


def _is_session(document: Any) -> bool:
    return type(document) is dict and any(map(_is_event, items(document.get("events"))))


def _read_session(document: Item) -> list[Recording | Omitted]:
    session, left_out = snake_case(document), LeftOut()
    events, undone = _after_rewinds([*map(snake_case, objects(session.pop("events")))])
    left_out.update(["turns that the user rewound"] if undone else ())
    about = {key: session.pop(key) for key in ("app_name", "user_id") if key in session}
    log = {"metadata": about} | session | {"messages": [*_messages(events, left_out)]}
    pieces = [event.get("content") for event in events if event.get("partial")]
    states = [session.get("state"), *(event.get("actions") for event in events)]
    approvals = [part for event in events for part in _parts(event) if _is_about_approval(part)]
    return [from_chat(log, left_out, ADK_OWN_CALLS), Omitted([*undone, *pieces, *states, *approvals])]


def _after_rewinds(events: list[Item]) -> tuple[list[Item], list[Item]]:
    """The events that are kept, and those that were undone."""
    kept: list[Item] = []
    undone: list[Item] = []
    starts: dict[str | None, int] = {}
    for event in events:
        target = label(snake_case(event.get("actions")).get("rewind_before_invocation_id"))
        if target and target in starts:
            undone += kept[starts[target] :]
            del kept[starts[target] :]
        starts.setdefault(label(event.get("invocation_id")), len(kept))
        kept.append(event)
    return kept, undone


def _is_about_approval(part: Item) -> bool:
    return table(first_of(part, "function_call", "function_response")).get("name") == _CONFIRMATION


def _parts(event: Item) -> list[Item]:
    """The pieces of a streamed reply have none, as the whole follows them."""
    listed = None if event.get("partial") else table(event.get("content")).get("parts")
    return [*map(snake_case, objects(listed))]


def _paused_calls(events: list[Item]) -> dict[str | None, str | None]:
    """For each request for a confirmation, the id of the call that it is about."""
    calls = (table(part.get("function_call")) for event in events for part in _parts(event))
    return {
        label(call.get("id")): label(
            table(snake_case(call.get("args")).get("original_function_call")).get("id")
        )
        for call in calls
        if call.get("name") == _CONFIRMATION
    }


def _messages(events: list[Item], left_out: LeftOut) -> Iterator[Item]:
    paused = _paused_calls(events)
    # A paused call's first answer only stands in until the person decides.
    standing_in = set(paused.values()) - {None}
    asked = set[str | None]()
    early: dict[str | None, Item] = {}
    for event in events:
        if event.get("error_code"):
            left_out.add(f"the model's error {event['error_code']}")
        parts = []
        for part in _parts(event):
            call, answer = table(part.get("function_call")), table(part.get("function_response"))
            step_id = label((call or answer).get("id"))
            if call.get("name") == _CONFIRMATION:
                asked.add(step_id)
                yield from [early.pop(step_id)] if step_id in early else ()
            elif answer.get("name") == _CONFIRMATION:
                response = table(answer.get("response"))
                confirmed = (table(response.get("response")) or response).get("confirmed") is True
                decided = decision(paused.get(step_id, step_id), confirmed)
                if step_id in paused and step_id not in asked:
                    # An eval case may have the decision in place of the message that began its turn.
                    early[step_id], decided = decided, {"role": "user", "content": ""}
                    left_out.add("a user's message that ADK did not save")
                yield decided
            elif answer and step_id in standing_in:
                standing_in.remove(step_id)
            else:
                parts.append(part)
        if parts:
            is_users = event.get("author") == "user" or any("function_response" in part for part in parts)
            yield {"role": "user", "parts": parts} if is_users else as_reply({"parts": parts}, event)


def _eval_cases(document: Any) -> list[Item]:
    """In the older layout a case is a `name` and its `data`, or in a test file just the list of turns."""
    if type(document) is dict and (cases := objects(first_of(document, "eval_cases", "evalCases"))):
        return cases
    case = document if type(document) is dict else {"data": document}
    turns = objects(case.get("data"))
    if not any("query" in turn and ("expected_tool_use" in turn or "name" in case) for turn in turns):
        return []
    return [
        without(case, "name", "data")
        | {"eval_id": case.get("name"), "conversation": [*map(_upgraded, turns)]}
    ]


def _upgraded(turn: Item) -> Item:
    steps = [
        {"text": said.get("text")} for said in objects(turn.get("expected_intermediate_agent_responses"))
    ]
    for use in objects(turn.get("expected_tool_use")):
        named = {"name": use.get("tool_name")}
        steps.append({"function_call": named | {"args": use.get("tool_input")}})
        if "mock_tool_output" in use:
            steps.append({"function_response": named | {"response": use["mock_tool_output"]}})
    return {
        "user_content": {"parts": [{"text": turn.get("query") or ""}]},
        "intermediate_data": {"invocation_events": [{"content": {"parts": [step]}} for step in steps]},
        "final_response": {"parts": [{"text": turn["reference"]}] if turn.get("reference") else []},
    }


def _read_eval_set(document: Item, report: Callable[[FormatError], None]) -> Iterator[Recording | Omitted]:
    for case in map(snake_case, _eval_cases(document)):
        events = [event for turn in objects(case.get("conversation")) for event in _events(snake_case(turn))]
        try:
            if not events:
                raise FormatError("it has no recorded conversation; save a session as the eval case")
            yield from _read_session(
                without(case, "conversation") | {"id": case.get("eval_id"), "events": events}
            )
        except FormatError as error:
            report(FormatError(f"eval case {case.get('eval_id')}: {error}"))


def _events(invocation: Item) -> Iterator[Item]:
    """An eval case keeps a turn's events, or in older files its calls and answers as two lists."""
    between = snake_case(invocation.get("intermediate_data"))
    yield {"author": "user", "content": invocation.get("user_content")}
    yield from objects(between.get("invocation_events"))
    for said in items(between.get("intermediate_responses")):
        yield {"content": {"parts": next(reversed(items(said)), None)}}
    for key, part in (("tool_uses", "function_call"), ("tool_responses", "function_response")):
        yield {"content": {"parts": [{part: each} for each in objects(between.get(key))]}}
    yield {"content": invocation.get("final_response")}


FORMATS = [
    Format(_is_session, lambda document, _: _read_session(document)),
    Format(lambda document: bool(_eval_cases(document)), _read_eval_set),
    joined_lines(_is_event, lambda events: _read_session({"events": events})),
]
