"""Which renames are taken unnamed, and suites that hold recordings from before and after one."""

import tomllib
from contextlib import contextmanager

import pytest

import relive
from tests.accept.test_laundering import ORDER, doing, naming, offered, status, suite  # noqa: F401
from tests.support.accepting import command, contents

pytestmark = pytest.mark.usefixtures("suite")


@pytest.fixture
def having(request):
    """A suite of these cases, with more lines for the tables of `tools`, which are writes."""

    def write(tools, keys="", **cases):
        folder = request.getfixturevalue("suite")(keys, **cases)
        with (folder / "suite.toml").open("a") as file:
            file.writelines(f'[tools."{name}"]\nwrites = true\n{lines}\n' for name, lines in tools.items())
        return folder

    return write


def pay(**arguments):
    return "pay", {"order": "AB-1042", **arguments}, "paid"


@pytest.mark.parametrize("mend", ["accept", "update"])
@pytest.mark.parametrize(
    "names", [("amount", "value"), ("amount", "value", "sum"), ("amount", "sum", "amount")]
)
def test_a_case_checks_as_much_after_each_rename(having, mend, names):
    folder = having({"pay": ""}, ann=[pay(amount=40)], bob=[pay(amount=40)])
    for name in names[1:]:
        command(mend, folder, "-y", "-k", "ann", agent=doing(pay(**{name: 40})))
        for case in ("ann", "bob"):
            assert [status(folder, doing(pay(**{name: each})), case) for each in (40, 4000)] == [
                "PASS",
                "FAIL",
            ]


@pytest.mark.parametrize("pair", ['amount = "value"', 'value = "amount"'])
@pytest.mark.parametrize("recorded", ["amount", "value"])
def test_settings_and_bans_hold_for_either_name(having, pair, recorded):
    settings = (
        f'renamed_args = {{ {pair}, note = "memo", nonce = "token" }}\ntext = ["note"]\nignore = ["nonce"]'
    )
    old = (
        {"note": "We paid you $40.", "nonce": 1}
        if recorded == "amount"
        else {"memo": "We paid you $40.", "token": 1}
    )
    folder = having({"pay": settings + '\nafter = ["get_order"]'}, ann=[ORDER, pay(**{recorded: 40}, **old)])
    good, bad = (pay(value=40, memo=f"You were paid ${each}.", token=2) for each in (40, 400))
    agents = doing(ORDER, good), doing(ORDER, bad), doing(good, ORDER)
    assert [status(folder, agent) for agent in agents] == ["PASS", "FAIL", "FAIL"]
    (folder / "ann.case.toml").write_text('must_not_call = [{ name = "pay", args = { value = 40 } }]\n')
    assert status(folder, agents[0]) != "PASS"


@pytest.mark.parametrize(("own", "other"), [("sku", "id"), ("id", "sku")])
@pytest.mark.parametrize("lent", ["also", "shared"])
def test_answers_are_borrowed_across_a_rename(having, own, other, lent):
    folder = having({}, ann=[("stock", {own: "A1"}, 1)], bob=[("stock", {other: "B2"}, 2)])
    with (folder / "suite.toml").open("a") as file:
        file.write('[tools.stock]\nwrites = false\nrenamed_args = { sku = "id" }\n')
        file.write("shared = true\n" if lent == "shared" else "")
    (folder / "ann.case.toml").write_text('also = ["bob"]\n' if lent == "also" else "")
    assert status(folder, doing(("stock", {"id": "A1"}, 1), ("stock", {"id": "B2"}, 2))) == "PASS"


@pytest.mark.parametrize("recorded", ["amount", "value"])
def test_a_sandbox_gets_todays_names(having, recorded):
    @contextmanager
    def sandbox(case):
        paid = []
        yield relive.Sandbox(
            tools={"pay": lambda order, value: paid.append(value) or "paid"}, state=lambda: paid
        )

    folder = having({"pay": 'renamed_args = { amount = "value" }'}, ann=[pay(**{recorded: 40})])
    (folder / "ann.case.toml").write_text('effects = "state"\n')
    case = relive.suite(folder)["ann"]
    assert [case.run(doing(pay(value=each)), sandbox=sandbox).status for each in (40, 41)] == ["PASS", "FAIL"]


def test_two_arguments_never_become_one(having):
    folder = having({"pay": 'renamed_args = { amount = "value" }'}, ann=[pay(amount=40)])
    assert status(folder, doing(pay(amount=4000, value=40))) != "PASS"


def test_a_recording_that_the_settings_would_misread_is_refused(having):
    folder = having({"pay": 'renamed_args = { a = "b", b = "a" }'}, ann=[pay(a=1, b=2)])
    before, agent = contents(folder), doing(pay(a=2, b=1))
    done = command("accept", folder, "-y", agent=agent)
    assert ("would not pass its case" in done.output, contents(folder)) == (True, before)
    assert status(folder, agent) == "PASS"


def is_taken(folder, agent):
    done = command("update", folder, "-y", agent=agent)
    taken = status(folder, agent) == "PASS"
    assert taken != ("if it is a rename, pass --accept ann" in done.output)
    command("update", folder, "-y", "--accept", "ann", agent=agent)
    assert status(folder, agent) == "PASS"
    return taken


SAME_TOOLS = """refund issue_refund, send_mail send_email, send_mail sendMail, refund shop.refund,
refund refund_v2,
issue_refund create_refund, delete_user remove_user, cancel_ticket ticket_cancel, send_msg send_message,
mcp__shop__refund refund, set_cfg update_configuration, refund refund_order, refund send_refund"""
OTHER_TOOLS = """deploy_staging deploy_production, set_private set_public, soft_delete_user hard_delete_user,
preview_refund refund, delete_file delete_all_files, add_user add_admin_user, send_draft send_email,
staging.deploy production.deploy, create_order submit_order, charge chargeback, refund refund_twice,
move_a_to_b move_b_to_a, get_token get_new_token, set_tier_1 set_tier_2, cancel cancel_account"""


@pytest.mark.parametrize("pair", [each.strip() for each in f"{SAME_TOOLS},{OTHER_TOOLS}".split(",")])
def test_a_write_is_renamed_unnamed_only_if_the_names_say_the_same(having, pair):
    old, new = pair.split()
    folder = having({old: ""}, ann=[(old, {"order": "AB-1042"}, "ok")])
    assert is_taken(folder, doing((new, {"order": "AB-1042"}, "ok"))) == (pair in SAME_TOOLS)


@pytest.mark.parametrize(
    ("old", "new", "is_plain"),
    [
        ({"amount": 40}, {"value": 40}, True),
        ({"order_id": "A101", "amount": 40}, {"id": "A101", "value": 40}, True),
        ({"dry_run": True, "qty": 2}, {"dryRun": True, "quantity": 2}, True),
        ({"to": "a@b.co", "cc": "c@b.co"}, {"recipient": "a@b.co", "cc": "c@b.co"}, True),
        ({"amount": 40, "fee": 2}, {"value": 40, "fee": 2}, False),
        ({"force": True}, {"value": True}, False),
        ({"enabled": True}, {"disabled": True}, False),
        ({"include": ["a"]}, {"exclude": ["a"]}, False),
        ({"amount": 40}, {"amount_cents": 40}, False),
        ({"min_price": 40}, {"max_price": 40}, False),
        ({"cc": "a@b.co"}, {"bcc": "a@b.co"}, False),
        ({"source": "A-11", "destination": "A-22"}, {"from_account": "A-22", "to_account": "A-11"}, False),
        ({"from_id": "A-11", "to_id": "A-22"}, {"fromId": "A-22", "toId": "A-11"}, False),
    ],
)
def test_the_same_goes_for_its_arguments(having, old, new, is_plain):
    assert is_taken(having({"pay": ""}, ann=[("pay", old, "ok")]), doing(("pay", new, "ok"))) == is_plain


def test_no_argument_rides_along_with_a_renamed_tool(having):
    folder, agent = having({"pay": ""}, ann=[pay(dry_run=True)]), doing(("do_pay", *pay(force=True)[1:]))
    done = command("accept", folder, "-y", agent=agent)
    assert tomllib.loads((folder / "suite.toml").read_text())["tools"]["do_pay"] == {"renamed_from": "pay"}
    assert status(folder, agent) == "DRIFT"
    command("accept", folder, "-y", *naming(offered(done)), agent=agent)
    assert status(folder, agent) == "PASS"
