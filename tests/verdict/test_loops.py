"""`max_repeats` and `max_extra_calls`, and what a live model's calls add to a verdict."""

from contextlib import suppress

import pytest

import relive
from tests.support.model_loops import Loop, shop_model
from tests.support.scripted_model import ScriptedModel, calls, says
from tests.support.sessions import READ, call, case_of, codes, judge, session

PAGES = [call("get_page", f"page {n}", number=n) for n in range(6)]
SEARCH = {"search": lambda query: "nothing"}


@pytest.fixture
def model(monkeypatch):
    with ScriptedModel(shop_model) as scripted:
        for name, value in scripted.env.items():
            monkeypatch.setenv(name, value)
        yield scripted


def searches(times):
    return [call("search", query=f"wording {n}") for n in range(times)]


@pytest.mark.parametrize(("times", "found"), [(3, []), (4, ["over_max_extra_calls"])])
def test_a_search_in_ever_new_words_is_a_loop(times, found):
    case = case_of(call("search", "nothing", query="fees"), max_extra_calls=2, tools={"search": READ})
    assert codes(judge(case, *searches(times), local=SEARCH)) == found


def test_searches_that_got_no_answer_are_only_drift():
    case = case_of(call("search", "nothing", query="fees"), max_extra_calls=0, tools={"search": READ})
    assert judge(case, *searches(5)).status == "DRIFT"


def test_the_calls_of_a_pooled_session_are_no_extra_ones():
    keys = {"max_extra_calls": 0, "tools": {"get_page": READ}}
    assert judge(case_of(PAGES[0], also=[session(PAGES, id="other")], **keys), *PAGES).status == "PASS"


def test_an_agent_that_reads_once_in_each_of_more_turns_does_not_loop():
    case = case_of(PAGES[0], max_extra_calls=0, tools={"get_page": READ})
    check = case.run(
        lambda prompt, tools: tools["get_page"](number=0),
        user=lambda case, history: "And now?" if len(history) < 8 else None,
    )
    assert (check.status, check.calls) == ("PASS", 4)


@pytest.mark.parametrize(
    ("asks", "retries", "status"), [(3, 1, "DRIFT"), (4, 1, "FAIL"), (1, 9, "DRIFT"), (3, 9, "DRIFT")]
)
def test_a_model_may_retry_an_unanswered_read_twice_and_code_at_will(model, asks, retries, status):
    def script(messages):
        asked = sum(message["role"] == "tool" for message in messages)
        return calls(("get_order", {"order_id": "7"})) if asked < asks else says("Sorry.")

    def agent(prompt, tools):
        def get_order(order_id):
            for _ in range(retries):
                with suppress(relive.StubMissError):
                    return tools["get_order"](order_id=order_id)
            return "failed"

        return Loop("chat")(prompt, {"get_order": get_order})

    model.script = script
    keys = {"max_repeats": 1, "max_tokens": 1000, "tools": {"get_order": READ}}
    assert case_of(call("get_order", "sent", order_id="8"), **keys).run(agent).status == status


@pytest.mark.parametrize(("budget", "status"), [(15, "PASS"), (14, "FAIL")])
def test_a_token_budget_counts_a_plain_client_with_no_set_up(model, budget, status):
    model.script = lambda messages: says("Hello")
    assert case_of(max_tokens=budget).run(lambda prompt: Loop("messages")(prompt, {})).status == status


@pytest.mark.parametrize(("system", "status"), [("Returns take 45 days.", "PASS"), ("Be brief.", "FAIL")])
def test_todays_system_prompt_is_a_source_with_no_set_up(model, system, status):
    model.script = lambda messages: says("You have 45 days.")
    case = case_of(grounded="numbers")
    assert case.run(lambda prompt: Loop("chat", system=system)(prompt, {})).status == status
