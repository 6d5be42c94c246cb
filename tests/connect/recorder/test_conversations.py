"""Which conversations `relive record` finds in model traffic. The calls are handed over with no server."""

import json
import random
from itertools import count, zip_longest

import openai
import pytest

import relive
from benchmarks.trials import read_trials
from relive.connect.recorder.fixtures import Fixtures, Passage
from relive.data import times
from relive.messages.apis import api_at
from relive.messages.apis.api import ModelReply
from relive.messages.apis.traffic import SentRequest
from tests.support.scripted_model import ScriptedModel, calls, says

DESK = "You run a locker desk."
TOOLS = ("find_locker", "refund")


def user(content):
    return {"role": "user", "content": content}


def answer(reply, content="ok"):
    return {"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": content}


class Traffic:
    def __init__(self, folder):
        self.folder, self._clock = folder, count(10**18, 10**6)
        self.fixtures = Fixtures(folder, (), pytest.fail)

    def ask(self, messages, reply, system=DESK, tools=TOOLS, **more):
        """`reply` is a message, or the status of an error."""
        offered = [{"type": "function", "function": {"name": name}} for name in tools]
        body = {
            "model": "m",
            "messages": [{"role": "system", "content": system}, *messages],
            "tools": offered,
        }
        self.send("/chat/completions", body | more, reply)
        return reply

    def send(self, path, body, reply, cut=None, method="POST", **fields):
        status, content = reply, b"{}"
        if not isinstance(reply, int):
            api = api_at(path if method == "POST" else "/responses")
            status, content = 200, api.respond(ModelReply(reply, None, fields), body).content
        sent = SentRequest(method, path, "", {}, json.dumps(body).encode())
        start, end = (times.from_nanos(next(self._clock)) for _ in range(2))
        self.fixtures.add(Passage(sent, start, end, status, [content[:cut]]))
        self.fixtures.save_due()

    def recordings(self, has_ended=True):
        self.fixtures.finish(has_ended=has_ended)
        found = map(relive.load_fixture, self.folder.iterdir())
        return sorted(found, key=lambda each: [turn.start_time for turn in each.traces])

    def outline(self, has_ended=True):
        """Each turn as its message, its tool calls and its reply."""
        return [
            [
                (turn.user_message(), *(call.name for call in turn.tool_calls), turn.output)
                for turn in each.traces
            ]
            for each in self.recordings(has_ended)
        ]


@pytest.fixture
def traffic(tmp_path):
    return Traffic(tmp_path)


def refund_talk(traffic, locker="L7", shown=list, system=lambda: DESK, opening="I left my locker"):
    """Yields after each model call. `shown` gives what the agent sends of the earlier turns."""
    history = []
    for said, tool, reply in (
        (opening, "find_locker", "Shall I refund it?"),
        ("Yes", "refund", "Done."),
        ("Thanks", None, f"Goodbye, {locker}."),
    ):
        sent, own = shown(history), [user(said)]
        if tool:
            own.append(asked := traffic.ask(sent + own, calls((tool, {"locker": locker})), system()))
            own.append(answer(asked, f"{tool} of {locker}"))
            yield
        history += [*own, traffic.ask(sent + own, says(reply), system())]
        yield


def refund_outline(locker="L7", opening="I left my locker"):
    return [
        (opening, "find_locker", "Shall I refund it?"),
        ("Yes", "refund", "Done."),
        ("Thanks", f"Goodbye, {locker}."),
    ]


def spoken(history):
    return [each for each in history if each["role"] != "tool" and not each.get("tool_calls")]


def reworded(role, change):
    return lambda history: [
        each | {"content": change(each["content"])} if each["role"] == role else each
        for each in spoken(history)
    ]


HISTORIES = {
    "whole": list,
    "without tool traffic": spoken,
    "last exchange": lambda history: spoken(history)[-2:],
    "last reply": lambda history: history[-1:],
    "users only": lambda history: [each for each in history if each["role"] == "user"],
    "replies cut": reworded("assistant", lambda text: text[:4] + "..."),
    "replies rewritten": reworded("assistant", lambda text: f"({len(text)} letters)"),
    "users marked": reworded("user", lambda text: f"[Ada] {text}"),
    "summed up": lambda history: [user("In short: a locker."), history[-1]] if history else [],
    "after examples": lambda history: [user("Example"), says("Like this."), *history],
    "with a canned reply": lambda history: [*history, says("Still there?")] if history else [],
    "in the prompt": lambda history: [
        {"role": "system", "content": "\n".join(each["content"] for each in spoken(history))}
    ],
}


@pytest.mark.parametrize("history", HISTORIES)
def test_a_conversation_is_one_however_its_history_is_sent(traffic, history):
    clock = count()
    for locker in ("L7", "L8"):
        list(refund_talk(traffic, locker, HISTORIES[history], lambda: f"{DESK} It is {next(clock)}."))
    assert traffic.outline() == [refund_outline("L7"), refund_outline("L8")]


@pytest.mark.parametrize("seed", range(8))
def test_interleaved_conversations_stay_apart(traffic, seed):
    """With whole histories, they may have the same words. Without, nothing would tell them apart."""
    chance, history = random.Random(seed), list if seed % 2 else spoken
    openings = {f"L{number}": "Hello" if history is list else f"Hello {number}" for number in range(6)}
    talks = [refund_talk(traffic, locker, history, opening=each) for locker, each in openings.items()]
    while talks:
        if next(talk := chance.choice(talks), "over"):
            talks.remove(talk)
    assert sorted(traffic.outline()) == [refund_outline(*each) for each in openings.items()]
    assert all(
        len({call.input["locker"] for call in each.tool_calls()}) == 1 for each in traffic.recordings()
    )


def test_twins_with_the_same_replies_are_two(traffic):
    list(zip(refund_talk(traffic, shown=spoken), refund_talk(traffic, shown=spoken), strict=True))
    assert traffic.outline() == [refund_outline()] * 2


def test_a_conversation_is_found_again_after_many_others(traffic):
    next(talk := refund_talk(traffic)), next(talk)
    for number in range(70):
        traffic.ask([user(f"Hello {number}")], says("Shall I refund it?"))
    list(talk)
    assert traffic.outline()[0] == refund_outline()


def test_a_conversation_from_before_the_recording_joins_no_other(traffic):
    traffic.ask([user("Hello")], says("Anything else?"))
    traffic.ask([user("Hi"), says("Yes?"), user("L9"), says("Anything else?"), user("No")], says("Bye."))
    assert traffic.outline() == [[("Hello", "Anything else?")], [("No", "Bye.")]]
    assert "earlier replies" in traffic.recordings()[1].warnings[0]


def test_a_request_in_a_thread_is_the_same_agents(traffic):
    asked = calls(("transfer_to_human", {}))
    result = {"type": "tool_result", "tool_use_id": asked["tool_calls"][0]["id"], "content": "ok"}
    sent = {
        "system": DESK,
        "tools": [{"name": "transfer_to_human", "input_schema": {}}],
        "thread": {"type": "create"},
    }
    for number, (given, reply) in enumerate(
        [("Help", asked), ([result], says("Paged.")), ("Thanks", says("Bye."))]
    ):
        traffic.send("/messages", {"model": "m", "messages": [user(given)], **sent}, reply, id=f"m{number}")
        sent = {"thread": {"type": "continue", "previous_message_id": f"m{number}"}}
    assert traffic.outline() == [[("Help", "transfer_to_human", "Paged."), ("Thanks", "Bye.")]]


@pytest.mark.parametrize("kind", [{"type": "item_reference"}, {}])
def test_a_request_may_name_the_items_of_earlier_replies(traffic, kind):
    histories = {"a": [], "b": []}
    asked = calls(("refund", {}))
    output = {"type": "function_call_output", "call_id": asked["tool_calls"][0]["id"], "output": "R9"}
    steps = [(user("Hi"), says("Yes?")), (user("Refund"), asked), (output, says("Done."))]
    for number, (given, reply) in enumerate(steps):
        for name, history in histories.items():
            history.append(given | {"content": f"Hi, I am {name}"} if not number else given)
            body = {"model": "m", "input": history, "tools": [{"type": "function", "name": "refund"}]}
            traffic.send("/responses", body, reply, output=[{"relive.item": 0, "id": f"{name}{number}"}])
            history.append(kind | {"id": f"{name}{number}"})
    assert traffic.outline() == [
        [(f"Hi, I am {name}", "Yes?"), ("Refund", "refund", "Done.")] for name in "ab"
    ]
    assert traffic.recordings()[0].tool_calls()[0].output == "R9"


@pytest.mark.parametrize("link", ["previous_response_id", "conversation"])
def test_the_provider_may_hold_the_history(traffic, link):
    def ask(name, number, given, reply):
        held = {"previous_response_id": f"{name}{number - 1}" if number else None, "conversation": name}
        body = {
            "model": "m",
            "input": given,
            link: held[link],
            "tools": [{"type": "function", "name": "refund"}],
        }
        traffic.send("/responses", body, reply, id=f"{name}{number}")

    asked = calls(("refund", {}))
    output = {"type": "function_call_output", "call_id": asked["tool_calls"][0]["id"], "output": "R9"}
    for number, (given, reply) in enumerate(
        [("Hi", says("Yes?")), ("Refund", asked), ([output], says("Done."))]
    ):
        for name in "ab":
            ask(name, number, given, reply)
    assert traffic.outline() == [[("Hi", "Yes?"), ("Refund", "refund", "Done.")]] * 2
    assert traffic.recordings()[0].tool_calls()[0].output == "R9"


def test_a_response_in_the_background_is_read_when_it_is_fetched(traffic):
    traffic.send("/responses", {"input": "Hi", "background": True}, says(""), id="r", status="queued")
    for text, status in (("", "in_progress"), ("Yes?", "completed"), ("Yes?", "completed")):
        traffic.send("/responses/r", {}, says(text), method="GET", id="r", status=status)
    assert traffic.outline() == [[("Hi", "Yes?")]]


@pytest.mark.parametrize("told", ["whole", "filtered", "in words"])
def test_a_hand_off_stays_in_its_turn(traffic, told):
    handed = traffic.ask(
        first := [user("I left L7")], calls(("transfer_to_desk", {})), "Route.", ["transfer_to_desk"]
    )
    sent = (
        first
        + {
            "whole": [handed, answer(handed)],
            "filtered": [],
            "in words": [user("For context: [router] called transfer_to_desk")],
        }[told]
    )
    sent += [asked := traffic.ask(sent, calls(("find_locker", {}))), answer(asked)]
    sent += [traffic.ask(sent, says("Found.")), user("Thanks")]
    traffic.ask(sent, says("Bye."), "Route.", ["transfer_to_desk"])
    (recording,) = traffic.recordings()
    turns = [(turn.input, len(turn.generations), turn.output) for turn in recording.traces]
    assert turns == [("I left L7", 3, "Found."), ("Thanks", 1, "Bye.")]


def test_a_retry_or_a_regeneration_replaces_the_earlier_try(traffic):
    sent = [user("Hello")]
    traffic.ask(sent, 500)
    sent += [traffic.ask(sent, says("Yes?")), user("Refund")]
    traffic.send("/chat/completions", {"messages": sent, "stream": True}, calls(("refund", {})), cut=400)
    traffic.ask(sent, 429)
    traffic.ask(sent, calls(("refund", {"amount": "wrong"})))
    picked, _ = traffic.ask(sent, says("Which?")), traffic.ask(sent, says("Which one?"))
    traffic.ask([*sent, picked, user("None")], says("Fine."))
    assert traffic.outline() == [[("Hello", "Yes?"), ("Refund", "Which?"), ("None", "Fine.")]]


@pytest.mark.parametrize("again", ["Refund", "Refund, please"])
def test_a_turn_that_is_taken_again_after_its_tools_ran_is_a_branch(traffic, again):
    start = [user("Hello"), traffic.ask([user("Hello")], says("Yes?"))]
    for said in ("Refund", again):
        asked = traffic.ask([*start, user(said)], calls(("refund", {})))
        traffic.ask([*start, user(said), asked, answer(asked)], says("Done."))
    assert traffic.outline() == [[("Hello", "Yes?"), (said, "refund", "Done.")] for said in ("Refund", again)]


SIDE_CALLS = {
    "the message": lambda sent, reply: sent[-1:],
    "the message in a prompt": lambda sent, reply: [user(f"Is this safe? {sent[-1]['content']}")],
    "the history": lambda sent, reply: sent,
    "the history and a question": lambda sent, reply: [*sent, *reply, user("Give it a title.")],
    "the reply": lambda sent, reply: [user(f"Is this polite? {(reply or sent)[-1]['content']}")],
}


@pytest.mark.parametrize("is_after", [False, True])
@pytest.mark.parametrize("shown", SIDE_CALLS)
def test_a_side_call_is_part_of_its_turn(traffic, shown, is_after):
    def check(sent, reply):
        traffic.ask(SIDE_CALLS[shown](sent, reply), says("fine"), "Judge what follows.", ())

    for _ in range(2):
        sent = []
        for said, reply in (("I left L7", "Shall I refund it?"), ("Yes", "Done.")):
            sent.append(user(said))
            if not is_after:
                check(sent, [])
            traffic.ask(sent, says(reply))
            if is_after:
                check(sent, [says(reply)])
            sent.append(says(reply))
    assert traffic.outline() == [[("I left L7", "Shall I refund it?"), ("Yes", "Done.")]] * 2
    assert [len(turn.generations) for each in traffic.recordings() for turn in each.traces] == [2] * 4


def test_a_chat_with_no_tools_keeps_its_turns_when_its_prompt_changes(traffic):
    sent = []
    for said, system in (("One", "Be brief."), ("Two", "Use these notes."), ("Three", "Say goodbye.")):
        sent += [user(said), traffic.ask([*sent, user(said)], says(f"{said}!"), system, ())]
    traffic.ask([user("Four")], says("Four!"), "Translate.", ())
    assert traffic.outline() == [[("One", "One!"), ("Two", "Two!"), ("Three", "Three!")], [("Four", "Four!")]]


def test_a_sub_agent_is_inside_its_tool_and_another_user_is_not(traffic):
    asked = traffic.ask(sent := [user("What is the rule?")], calls(("find_locker", {"topic": "late fees"})))
    own = [user("Look up late fees")]
    own += [search := traffic.ask(own, calls(("search", {})), "Research.", ["search"]), answer(search)]
    traffic.ask([user("Are there late fees?")], says("Some."))
    traffic.ask(own, says("Two a day."), "Research.", ["search"])
    traffic.ask([*sent, asked, answer(asked, "Two a day.")], says("It is two."))
    assert sorted(traffic.outline()) == [
        [("Are there late fees?", "Some.")],
        [("What is the rule?", "search", "It is two.")],
    ]


@pytest.mark.parametrize(
    "added", ["Analyze the tool result.", [{"type": "image_url", "image_url": {"url": "data:,"}}]]
)
def test_what_a_framework_adds_to_an_answer_starts_no_turn(traffic, added):
    asked = traffic.ask(sent := [user("I left L7")], calls(("find_locker", {})))
    traffic.ask([*sent, asked, answer(asked), user(added)], says("Found."))
    assert traffic.outline() == [[("I left L7", "find_locker", "Found.")]]


@pytest.mark.parametrize(("name", "choice"), [("Verdict", "required"), ("final_answer", "auto")])
def test_a_final_answer_is_the_turns_output(traffic, name, choice):
    sent, offer = [], {"tools": [*TOOLS, name], "tool_choice": choice}
    for said in ("One", "Two"):
        sent += [
            user(said),
            asked := traffic.ask([*sent, user(said)], calls(("refund", {})), **offer),
            answer(asked),
        ]
        sent += [final := traffic.ask(sent, calls((name, {"about": said})), **offer), answer(final)]
    assert traffic.outline() == [[(said, "refund", {"about": said}) for said in ("One", "Two")]]


@pytest.mark.parametrize("choice", ["auto", "required"])
def test_a_tool_that_ends_a_turn_is_not_taken_for_a_final_answer(traffic, choice):
    asked = traffic.ask(sent := [user("Refund")], calls(("refund", {"amount": 40})), tool_choice=choice)
    traffic.ask([*sent, asked, answer(asked), user("Again")], calls(("refund", {})), tool_choice=choice)
    assert traffic.outline() == [[("Refund", "refund", None), ("Again", "refund", None)]]
    assert [call.captured for call in traffic.recordings()[0].tool_calls()] == [True, False]


def test_odd_values_are_kept(traffic):
    asked = traffic.ask(
        sent := [user("Half \ud83d")], calls(("refund", "{oops")), seed=2**70, top_p=float("nan")
    )
    traffic.ask([*sent, asked, answer(asked, None)], says(""))
    assert traffic.outline() == [[("Half \ud83d", "refund", "")]]


def test_a_failed_save_is_tried_again(tmp_path):
    traffic, warnings = Traffic(tmp_path / "out"), []
    traffic.fixtures = Fixtures(traffic.folder, (), warnings.append)
    traffic.folder.touch()
    list(refund_talk(traffic))
    traffic.folder.unlink()
    assert (traffic.outline(), len(warnings)) == ([refund_outline()], 1)


def test_real_conversations_are_told_apart_from_their_last_words_alone(traffic, shared_data):
    def talk(messages):
        for at, message in enumerate(messages):
            if message["role"] == "user":
                said = at
            elif message["role"] == "assistant":
                yield traffic.ask([*spoken(messages[1:said])[-4:], *messages[said:at]], message)

    logs = [each["messages"] for each in read_trials(shared_data)[:24]]
    traffic.fixtures.save_due = lambda: None
    list(zip_longest(*map(talk, logs)))
    said = [[each["content"] for each in log[:-1] if each["role"] == "user"] for log in logs]
    assert sorted(each.user_messages() for each in traffic.recordings()) == sorted(said)


@pytest.mark.parametrize("stop", ["in a tool", "in a forced tool", "error", "cut stream"])
def test_a_turn_that_did_not_finish_is_left_out(traffic, stop):
    sent = [user("Hello"), traffic.ask([user("Hello")], says("Yes?")), user("Refund L7")]
    choice = "required" if stop == "in a forced tool" else "auto"
    sent += [asked := traffic.ask(sent, calls(("find_locker", {})), tool_choice=choice), answer(asked)]
    if stop == "error":
        traffic.ask(sent, 500)
    elif stop == "cut stream":
        traffic.send("/chat/completions", {"messages": sent, "stream": True}, says("I will " * 20), cut=600)
    traffic.ask([user("Another")], 500)
    assert traffic.outline(has_ended="tool" not in stop) == [[("Hello", "Yes?")]]
    assert traffic.fixtures.unfinished == 2
    assert traffic.recordings(has_ended=False)[0].warnings == ["turn 2 did not finish, and is left out"]


def test_a_lone_forced_call_is_no_reply_unless_it_is_named_like_one(traffic):
    for name in ("refund", "Refund"):
        traffic.ask([user(f"To {name}")], calls((name, {"amount": 4})), tools=[name], tool_choice="required")
    assert sorted(traffic.outline()) == [[("To Refund", {"amount": 4})], [("To refund", "refund", None)]]


@pytest.mark.parametrize("made", [lambda text: f"It is {json.loads(text)['queue']}.", lambda text: [text]])
def test_an_application_may_make_another_reply_of_its_models_output(traffic, made):
    traffic.ask([user("Twice charged")], says('{"queue": "billing"}'), tools=())
    case = relive.ReplayCase.from_recording(*traffic.recordings(), decisions="same")

    def status_for(queue):
        with ScriptedModel() as model:
            model.script = lambda sent: says(json.dumps({"queue": queue}))
            client = openai.OpenAI(base_url=model.env["OPENAI_BASE_URL"], api_key="none")

            def agent(prompt):
                [choice] = client.chat.completions.create(model="m", messages=[user(prompt)]).choices
                return made(choice.message.content)

            return case.run(agent).status

    assert [status_for("billing"), status_for("tech")] == ["PASS", "FAIL"]


def test_a_final_answer_that_was_turned_down_is_given_again(traffic):
    offer, sent = {"tools": [*TOOLS, "final_result"]}, [user("Which?")]
    sent += [first := traffic.ask(sent, calls(("final_result", {})), **offer), answer(first, "Fix it.")]
    traffic.ask(sent, calls(("final_result", {"locker": "L7"})), **offer)
    assert traffic.outline() == [[("Which?", {"locker": "L7"})]]


def test_a_tool_whose_name_only_begins_like_a_final_answer_is_a_tool(traffic):
    traffic.ask([user("Send it")], calls(("final_response_mail", {})), tools=["final_response_mail"])
    assert traffic.outline() == [[("Send it", "final_response_mail", None)]]


@pytest.mark.parametrize(
    ("said", "words"),
    [
        ("Where's my locker? It was L7, I think", "wheres-my-locker-it-was"),
        ("Mail ada@example.com my password: Zebrafish7!x ../..", "mail-my-password"),
        ("我的柜子在哪里?", "我的柜子在哪里"),
        ("a" * 500, "a" * 40),
        ("1042", "conversation"),
    ],
)
def test_a_session_is_named_after_its_first_words(traffic, said, words):
    for _ in range(2):
        traffic.ask([user(said)], says("Here."))
    names = {each.session_id for each in traffic.recordings()}
    assert [name.rpartition("-")[0] for name in names] == [words] * 2
    assert {path.name for path in traffic.folder.iterdir()} == {f"{name}.recording.json" for name in names}


def test_each_branch_keeps_its_file(traffic):
    def names():
        return {each.user_messages()[1]: each.session_id for each in traffic.recordings(has_ended=False)}

    start = [user("Hello"), traffic.ask([user("Hello")], says("Yes?"))]
    [first] = traffic.recordings(has_ended=False)
    reply = traffic.ask([*start, user("Refund")], says("Which?"))
    traffic.ask([*start, user("Extend")], says("How long?"))
    before = names()
    traffic.ask([*start, user("Refund"), reply, user("L7")], says("Done."))
    assert names() == before
    assert before["Refund"] == first.session_id != before["Extend"]


def test_a_word_that_proves_to_be_a_secret_leaves_the_name(traffic):
    sent = [user("Open it with zebrafinches")]
    sent += [traffic.ask(sent, says("Now?")), user("Yes")]
    sent += [asked := traffic.ask(sent, calls(("refund", {"password": "zebrafinches"}))), answer(asked)]
    traffic.ask(sent, says("Open."))
    traffic.recordings()
    [path] = traffic.folder.iterdir()
    assert "zebra" not in path.name + path.read_text()
