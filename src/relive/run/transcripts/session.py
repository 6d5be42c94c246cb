"""A replay, written down as a session of its own."""

from collections.abc import Sequence

from msgspec import structs

from relive.data import times
from relive.data.calls import Call
from relive.data.evidence import Exchange
from relive.data.recording import ASSUMED_KEY, REPLAY_ENVIRONMENT, TOOL, Observation, Turn
from relive.formats.recording import Recording
from relive.stubs.stubs import Stubs
from relive.values.plain import freeze, fresh


def observed_calls(log: Sequence[Call]) -> list[Observation]:
    return [
        Observation(
            f"call-{number}",
            TOOL,
            call.name,
            call_id=call.source.observation.call_id if call.source else None,
            level="ERROR" if call.error is not None else "WARNING" if call.served == "miss" else "DEFAULT",
            input=fresh(call.arguments),
            output=fresh(call.answer),
            error=call.error,
            start_time=(moment := times.from_nanos(call.start_nanos)),
            end_time=moment,
            metadata={"served": call.origin} | ({ASSUMED_KEY: True} if call.mark == "assumed" else {}),
        )
        for number, call in enumerate(log, 1)
    ]


def replay_recording(name: str, exchanges: Sequence[Exchange], stubs: Stubs, crash: str | None) -> Recording:
    turns = [
        Turn(
            f"turn-{number}",
            name,
            freeze(exchange.prompt),
            freeze(exchange.reply),
            None if exchange.end_nanos else crash,
            times.from_nanos(exchange.start_nanos),
            times.from_nanos(exchange.end_nanos) if exchange.end_nanos else None,
            metadata={"source": exchange.source},
        )
        for number, exchange in enumerate(exchanges, stubs.start_turn)
    ]
    log = list(stubs.log)
    for call, observation in zip(log, observed_calls(log), strict=True):
        turns[min((call.turn or stubs.start_turn) - stubs.start_turn, len(turns) - 1)].observations.append(
            observation
        )
    for number, (turn, exchange) in enumerate(zip(turns, exchanges, strict=True), 1):
        stop = exchanges[number].first_generation if number < len(exchanges) else None
        turn.observations += map(structs.replace, stubs.generations[exchange.first_generation : stop])
        turn.observations.sort(key=lambda observation: observation.start_time or "")
    return Recording(name, REPLAY_ENVIRONMENT, traces=turns)
