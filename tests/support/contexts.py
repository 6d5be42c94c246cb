import relive
from relive.formats.fixture import from_bytes
from relive.formats.fixture_writer import to_bytes


def recorded(agent, *prompts, name="session", **options):
    """By way of a fixture."""
    with relive.record(name, **options) as session:
        for prompt in prompts or ["Go ahead"]:
            with session.turn(prompt) as turn:
                turn.output = agent(prompt)
    return from_bytes(to_bytes(session.recording))


def case_of(recording, **keys):
    return relive.ReplayCase.from_recording(recording, **{"effects": "same", **keys})
