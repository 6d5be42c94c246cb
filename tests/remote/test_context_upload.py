import relive
from tests.support.contexts import case_of, recorded
from tests.verdict.test_context import Shop


def test_context_comes_back_from_the_server(project):
    shop = Shop()
    sent = [recorded(shop.agent, "Refund A10", "Refund A11", name=name, upload=True) for name in "ab"][-1]
    loaded = relive.load_session("b")
    assert [call.metadata for call in loaded.tool_calls()] == [call.metadata for call in sent.tool_calls()]
    today = Shop()
    assert case_of(loaded).run(lambda prompt: today.agent(prompt)).passed
