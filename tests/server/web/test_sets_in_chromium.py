"""A team's work on one scenario set, on a phone's screen and by keyboard."""

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

import relive
from relive.cli import main
from relive.run.replay_case import case_behind
from tests.remote.shop import agent, session
from tests.support.browser import sign_in

ON_SQLITE = pytest.mark.parametrize("site", ["sqlite"], indirect=True)


@pytest.fixture
def phone(browser, visitor, tmp_path):
    visitor.upload(session("bug", "look B2", "refund A1"))
    session("s").to_fixture(tmp_path / "a.recording.json")
    (tmp_path / "a.case.toml").write_text('says = ["40"]\n')
    (tmp_path / "suite.toml").write_text('never_says = ["sorry"]\n[tools.refund]\nwrites = true\n')
    push(visitor, tmp_path)
    with browser.new_context(viewport={"width": 390, "height": 800}) as context:
        page = context.new_page()
        sign_in(page, visitor.project)
        yield page


def push(visitor, folder):
    result = CliRunner().invoke(main, ["push", str(folder), "--name", "shop"], env=visitor.project.env)
    assert result.exit_code == 0, result.output


def keys(visitor, name):
    return case_behind(relive.suite("shop", **visitor.project.connection)[name]).keys


def press(page, name, role="button"):
    """By keyboard, after making sure that the page needs no scrolling sideways."""
    page.wait_for_load_state()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390, page.url
    with page.expect_navigation():
        page.get_by_role(role, name=name).first.press("Enter")


@ON_SQLITE
def test_adding_archiving_and_restoring_a_case(phone, visitor):
    phone.goto(f"{visitor.project.url}/session/add?id=bug&set=other")
    phone.get_by_label("Scenario set, old or new").fill("shop")
    phone.get_by_label("No reply may say").fill("oops")
    phone.get_by_text("What it inherits").press("Enter")
    press(phone, "show what")
    expect(phone.get_by_text('never_says = ["sorry"]')).to_be_visible()
    phone.get_by_label("Rule for refund").get_by_label("Must not call").press("Space")
    with phone.expect_navigation():
        phone.get_by_role("button", name="Add case").dblclick()
    expect(phone.get_by_role("status")).to_contain_text("Added to shop")
    assert (keys(visitor, "bug").never_says, keys(visitor, "bug").bad) == (["sorry", "oops"], True)

    press(phone, "Archive")
    press(phone, "shop", "link")
    press(phone, "Archived (1)", "link")
    press(phone, "Restore bug")
    press(phone, "set's settings", "link")
    phone.get_by_label("Settings", exact=True).fill("[tools.refund]\nwrites = false  # a dry run")
    press(phone, "Save")
    expect(phone.get_by_label("Settings", exact=True)).to_have_value(
        "[tools.refund]\nwrites = false  # a dry run"
    )
    assert keys(visitor, "bug").tools["refund"].writes is False
    press(phone, "Scenario sets", "link")
    press(phone, "shop", "link")


@ON_SQLITE
def test_a_save_outlives_a_colleagues_push_and_an_expired_cookie(phone, visitor, tmp_path):
    task = relive.suite("shop", **visitor.project.connection)["a"].task
    phone.goto(f"{visitor.project.url}/case?id={task.id}")
    phone.get_by_label("Contract").fill('# Ticket 12\nsays = ["A1"]\n')
    (tmp_path / "a.case.toml").write_text('says = ["refund"]\nmax_calls = 7\n')
    push(visitor, tmp_path)
    phone.context.clear_cookies()
    press(phone, "Save")
    phone.get_by_label("Public key").fill(visitor.project.keys[0])
    phone.get_by_label("Secret key").fill(visitor.project.keys[1])
    press(phone, "Sign in")
    press(phone, "Send it again")
    expect(phone.locator(".sides td")).to_have_text(["says", '["A1"]', '["refund"]'])
    press(phone, "Save")
    expect(phone.get_by_label("Contract")).to_have_value(
        '# Ticket 12\nsays = ["A1"]\nname = "a"\nmax_calls = 7\n'
    )
    push(visitor, tmp_path)
    assert (keys(visitor, "a").says, keys(visitor, "a").max_calls) == (["A1"], 7)


def save(page, address, label, text):
    page.goto(address)
    page.get_by_label(label, exact=True).fill(text)
    press(page, "Save")


def test_a_cases_own_rule_outlives_the_same_rule_in_the_settings(phone, visitor):
    phone.goto(f"{visitor.project.url}/session/add?id=bug&set=shop")
    phone.get_by_label("No reply may say").fill("Oops")
    press(phone, "Add case")
    expect(phone.get_by_label("Contract")).to_contain_text('never_says = ["Oops"]')
    for bans, failing in (('"sorry", "Oops"', {"Oops", "sorry"}), ('"alas"', {"Oops", "alas"})):
        save(phone, f"{visitor.project.url}/set/settings?name=shop", "Settings", f"never_says = [{bans}]")
        expect(phone.get_by_role("status")).to_contain_text("Saved")
        case = relive.suite("shop", **visitor.project.connection)["bug"]
        for word in ("Oops", "sorry", "alas"):
            assert case.run(lambda prompt: f"{agent(prompt)} {word}").passed != (word in failing)  # noqa: B023
    assert visitor.project.api.get(f"/dataset-items/{case.task.id}").json()["version"] == 1


def test_a_case_that_the_settings_now_contradict_is_not_restored(phone, visitor):
    address = (
        f"{visitor.project.url}/case?id={relive.suite('shop', **visitor.project.connection)['a'].task.id}"
    )
    phone.goto(address)
    press(phone, "Archive")
    save(phone, f"{visitor.project.url}/set/settings?name=shop", "Settings", 'never_says = ["40"]')
    phone.goto(address)
    press(phone, "Restore")
    expect(phone.get_by_role("alert")).to_contain_text("which never_says forbids")
    assert len(relive.suite("shop", **visitor.project.connection)) == 0
    save(phone, address, "Contract", 'says = ["A1"]')
    press(phone, "Restore")
    assert keys(visitor, "a").says == ["A1"]


def test_two_people_who_rename_one_case_get_a_conflict(phone, visitor):
    address = f"/case?id={relive.suite('shop', **visitor.project.connection)['a'].task.id}"
    phone.goto(visitor.project.url + address)
    visitor.edit(address, '# Ticket 12\nname = "first"\nsays = ["40"]')
    phone.get_by_label("Contract").fill('name = "second"\nsays = ["40"]')
    press(phone, "Save")
    expect(phone.locator(".sides td")).to_have_text(["name", '"second"', '"first"'])
    expect(phone.get_by_label("Contract")).to_contain_text("# Ticket 12")
    assert keys(visitor, "first").says == ["40"]
