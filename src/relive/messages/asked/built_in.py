"""A provider's tools that the agent runs, such as OpenAI's shell. They cannot be answered at the model."""

from itertools import takewhile

from relive.data.recording import TOOL, RecordingData
from relive.messages.apis import api_named
from relive.messages.apis.native import native_of
from relive.messages.asked.calls import asked_calls, outer_steps


def stubbed_built_ins(recording: RecordingData) -> set[str]:
    """Those whose every recorded call was followed by a stub that no model had asked for."""
    steps = outer_steps(recording.traces)
    asked_for = {each.stub for each in asked_calls(steps)}
    stubbed: dict[str, bool] = {}
    for step in steps:
        api = api_named(step.observation.name)
        for name in api.built_in_calls(native_of(step.observation, api.name)) if api else ():
            following = takewhile(lambda each: each.observation.type == TOOL, steps[step.place + 1 :])
            stubbed[name] = stubbed.get(name, True) and not asked_for.issuperset(following)
    return {name for name, has_stub in stubbed.items() if has_stub}
