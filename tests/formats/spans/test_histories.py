import json

import pytest

from relive.formats.spans.histories import Histories
from relive.messages.envelopes import to_messages

CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "human", "content": [{"type": "text", "text": "Hi ]"}]},
    {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "f", "arguments": {"a": 1}}}]},
    {"role": "tool", "tool_call_id": "c", "content": "1"},
]


def test_chats_that_go_on_or_branch_read_as_they_do_alone():
    histories = Histories()
    for chat in (CHAT[:1], CHAT[:2], [CHAT[0], CHAT[3]], CHAT, CHAT, CHAT[1:]):
        assert histories.read(json.dumps(chat)) == to_messages(chat)


@pytest.mark.parametrize("ending", [",]", ', {"role": "us]', ', "text"]', ', {"type": "function_call"}]'])
def test_anything_but_more_messages_is_left_to_the_general_reader(ending):
    histories, text = Histories(), json.dumps(CHAT)
    assert histories.read(text)
    assert histories.read(text[:-1] + ending) is None
