"""The form that adds a case, and the editors of cases and settings."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import relive
from relive.data.recording import Observation, Turn
from relive.formats.recording import Recording
from relive.run.replay_case import case_behind
from tests.remote.shop import session
from tests.support.agents import repeating
from tests.support.pages import Document, Visitor

ADD, SETTINGS = "/session/add?id=s", "/set/settings?name=bugs"
FORM = {"set": "bugs", "name": "refund", "effects": "same"}
SECRET = "sk-" + "MADEup4567abcdefgh" * 2
ON_SQLITE = pytest.mark.parametrize("site", ["sqlite"], indirect=True)


@pytest.fixture
def shop(visitor):
    visitor.upload(session("s", "look B2", "refund A1"))
    return visitor


def add(visitor, **fields):
    """The address of the new case's page."""
    reply = visitor.submit(ADD, FORM | fields)
    assert reply.status_code == 303, Document(reply.text).text
    return reply.headers["location"]


def case(visitor):
    return relive.suite("bugs", **visitor.project.connection)["refund"]


def keys(visitor):
    return case_behind(case(visitor)).keys


def test_a_tool_setting_has_one_home(shop):
    add(shop, **{"kind:get_order": "reads"})
    assert "tools" not in case(shop).task.metadata and keys(shop).tools["refund"].writes
    shop.edit(SETTINGS, "[tools.refund]\nwrites = false")
    assert keys(shop).tools["refund"].writes is False


@ON_SQLITE
def test_the_form_adds_to_what_it_inherits_and_follows_the_set_later(shop):
    settings = {"neverSays": ["sorry"], "effects": "state", "tools": {"refund": {"errorWhen": "^Error"}}}
    shop.file("/v2/datasets", name="bugs", metadata=settings)
    assert 'never_says = ["sorry"]' in shop.read(ADD).text
    more = '# Ticket 12\nmust_not_call = ["wipe"]'
    address = add(shop, never_says="oops", toml=more, **{"rule:get_order": "forbid"})
    found = keys(shop)
    assert (found.never_says, found.must_not_call) == (["sorry", "oops"], ["get_order", "wipe"])
    assert (found.effects, found.tools["refund"].writes, found.tools["refund"].error_when) == (
        "state",
        True,
        "^Error",
    )
    assert "# Ticket 12" in shop.read(address).text

    shop.edit(SETTINGS, 'never_says = ["alas"]')
    assert keys(shop).never_says == ["alas", "oops"]
    shop.edit(address, 'never_says = ["oops"]')
    assert 'goes without these settings of the set: never_says = ["alas"]' in shop.read(address).text
    assert "Cases that differ" in shop.read(SETTINGS).text


@ON_SQLITE
def test_a_later_start_requires_no_call_of_the_skipped_turns(visitor):
    turns = [
        Turn(
            tool,
            input="Tell me",
            output=f"It is {code}.",
            observations=[Observation(tool, "TOOL", tool, input={}, output=code)],
        )
        for tool, code in (("get_user", "U4471"), ("get_order", "A9082"))
    ]
    visitor.upload(Recording("s", traces=turns))
    address = add(visitor, turn="2", **{"rule:get_user": "expect", "rule:get_order": "expect"})
    assert keys(visitor).expect_tools == ["get_order"] and "skipped turns" in visitor.read(address).text
    assert relive.suite("bugs", **visitor.project.connection).run(repeating(), record=False).passed == 1


@ON_SQLITE
def test_nothing_unsound_is_saved_by_the_form_or_either_editor(shop):
    address = add(shop, says="40")
    before = keys(shop)
    unsound = {
        "start_at = 9": "the recording has turns 0 to 1",
        'redact = ["("]': "pattern",
        'also = ["nowhere"]': "which is no session",
        'says = ["40"]\nnever_says = ["40"]': "which never_says forbids",
        f'never_says = ["{SECRET}"]': "holds a credential",
    }
    for text, message in unsound.items():
        for reply in (
            shop.submit(ADD, FORM | {"name": "b", "toml": text}),
            shop.edit(address, text),
            shop.edit(SETTINGS, text),
        ):
            assert reply.status_code == 400 and message in Document(reply.text).text
            assert " ".join(text.split()) in Document(reply.text).text
    assert "contract is empty" in shop.edit(address, "").text
    assert "contract is empty" in shop.submit(ADD, {"set": "bugs", "name": "b"}).text
    assert "In the case &#39;refund&#39;" in shop.edit(SETTINGS, 'never_says = ["40"]').text
    add(shop, name="other")
    assert "a case of that name already" in shop.edit(address, 'name = "other"\nsays = ["40"]').text
    assert keys(shop) == before


@ON_SQLITE
def test_the_api_refuses_a_ban_that_masking_would_empty(shop):
    reply = shop.project.api.post("/v2/datasets", json={"name": "bugs", "metadata": {"neverSays": [SECRET]}})
    assert reply.status_code == 400 and SECRET not in reply.text


def test_a_stale_page_keeps_the_other_save_and_a_conflict_loses_neither(shop):
    address = add(shop, says="40")
    stale = shop.open_editor(address)
    shop.edit(address, f'# Ask Kim, {SECRET}\neffects = "same"\nsays = ["A1"]')
    assert shop.submit(address, stale | {"toml": stale["toml"] + "max_calls = 8  # mine"}).status_code == 303
    text = shop.open_editor(address)["toml"]
    assert "# Ask Kim" in text and "8  # mine" in text and SECRET not in text and keys(shop).says == ["A1"]

    refused = shop.submit(address, stale | {"toml": stale["toml"].replace("40", "B2")})
    assert refused.status_code == 409 and 'says ["B2"] ["A1"]' in Document(refused.text).text
    assert keys(shop).says == ["A1"]


def test_saves_at_the_same_moment_all_land_and_equal_forms_make_one_case(shop):
    with ThreadPoolExecutor(4) as pool:
        (address,) = set(pool.map(lambda _: add(shop), range(4)))
        stale, names = shop.open_editor(address), ("max_calls", "max_turns", "max_repeats", "max_tokens")
        list(pool.map(lambda key: shop.submit(address, stale | {"toml": f"{stale['toml']}{key} = 9"}), names))
    assert [getattr(keys(shop), key) for key in names] == [9] * 4


def test_a_write_can_be_tied_to_a_version(shop):
    def post(version):
        body = {"datasetName": "bugs", "id": "c", "input": "hi"}
        return shop.project.api.post("/dataset-items", json=body, headers={"If-Match": version}).status_code

    shop.file("/v2/datasets", name="bugs")
    assert list(map(post, ['"1"', '"0"', '"0"', '"1"', '"1"', "soon"])) == [412, 200, 412, 200, 412, 400]


@ON_SQLITE
def test_an_archived_case_is_listed_keeps_its_name_and_comes_back(shop):
    add(shop)
    archive = f"/case/archive?id={case(shop).task.id}"
    shop.submit(archive, {})
    (listing,) = shop.read("/set", name="bugs").links("/set/archived")
    assert "refund" in shop.read(listing).text
    assert "an archived case of that name" in shop.submit(ADD, FORM | {"says": "40"}).text
    shop.submit(archive, {"restore": "yes"})
    assert keys(shop).says == []


@ON_SQLITE
def test_a_case_whose_session_was_deleted_says_so_and_can_be_edited(shop):
    address = add(shop)
    shop.project.api.delete("/sessions/s").raise_for_status()
    document = shop.read(address)
    assert "is not on the server" in document.text and document.links("/session?") == []
    assert shop.edit(address, 'effects = "same"  # kept').status_code == 303


@ON_SQLITE
def test_a_form_from_before_the_last_sign_in_is_offered_again(shop):
    with Visitor(shop.project) as other_tab:
        reply = other_tab.post(ADD, data=FORM | {"token": "old", "says": "typed with care"})
    fields = [each for _, each in Document(reply.text).elements if each.get("name") == "says"]
    assert reply.status_code == 403 and fields[0]["value"] == "typed with care"
