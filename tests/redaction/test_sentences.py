"""Credentials in prose, in printed lists and tables, and for a second factor."""

import json

import pytest

from relive.redaction.bindings import Bindings
from relive.redaction.redactor import Redactor

SECRET, MASK = "Qz7-fake-91Lm", "[REDACTED-secret-1]"
STATED = [
    "Reset done. Temporary password for bob: {}",
    "Password for user bob is {}. Order A1042 is open.",
    "Password has been changed to '{}'",
    "Password reset to {}",
    'The password for "bob@shop.invalid" is now "{}", so log in.',
    "I changed the password of Bob's account to `{}`.",
    "API key for project web: {}",
    "Bob's temporary password is **{}**.",
    "Your password is _{}_",
    "Your password is **{}**!",
    "**Password for bob:** {}",
    "Your **password** is “{}”",
    "DB_PASSWORD is set to {}",
]
PRINTED = [
    "{{'db': 'shop', 'auth': ('admin', '{}'), 'port': '5432ab'}}",
    'Config: {{"auth": ["admin", "{}"]}}',
    'get(url, auth=(os.environ["USER1_NAME"], "{}"))',
    'get(url, auth=httpx.BasicAuth("admin", "{}"))',
    "{{ cookies: [ {{ name: 'connect.sid', value: '{}', domain: 'shop24.invalid', secure: true }} ] }}",
    "cookies: [\n  {{\n    name: 'sid2024',\n    expires: -1,\n    value: '{}'\n  }}\n]",
    "cookies=[Cookie(name='sid', value='{}')]",
    "{{'cookies': {{'sid': '{}'}}, 'order': 'ZFA04Y'}}",
    "{{'credentials': {{'user': 'bob1984', 'pin': '{}', 'cut off",
    "{{'otp_seed': '{}'}}",
]


def assert_masks(layout, secret):
    for encode in (str, json.dumps, lambda text: f"Output: {json.dumps([text])}"):
        assert Redactor().text(encode(layout.format(secret))) == encode(layout.format(MASK))
    assert Redactor().text(layout.format(MASK)) == layout.format(MASK)
    assert Bindings().bind(layout.format(MASK), layout.format(secret))


@pytest.mark.parametrize("layout", [*STATED, *PRINTED])
@pytest.mark.parametrize("secret", [SECRET, "hunter22", "k9Xfake7Lq2Zr8Tw4Yb6Nc1I"])
def test_the_credential_is_masked_and_nothing_else(layout, secret):
    assert_masks(layout, secret)


@pytest.mark.parametrize(
    ("layout", "secret"),
    [
        ("Password reset for bob, and the new one is {}", SECRET),
        ("API key created for web: {}", "9f8a7b6c5d4e3f2a9f8a7b6c"),
        ("Access token for bob: {}", "9f8a7b6c5d4e3f2a"),
        ("Passcode for the door is {}.", "482913"),
        ("Password for bob: {}", "blue!Horse"),
        ("Password for bob: {}", "P@ssw0rd!"),
        ("My password is {}", "summer-2024"),
        ("My password is {}", "123abc"),
        ("Incorrect API key provided: {}.", "abc123def"),
        ("login(auth=('admin', '{}'))", "marmalade"),
    ],
)
def test_other_kinds_of_value_are_masked(layout, secret):
    assert_masks(layout, secret)


@pytest.mark.parametrize(
    "text",
    [
        "Password reset link sent for order A1042",
        "Password reset link sent to bob1984",
        "Password reset for reservation: ZFA04Y",
        "Password for bob was sent to bob.lee2@shop.invalid",
        "Password for bob was reset, ticket: INC0012345",
        "Reset the password for user: jsmith42",
        "Forgot the password of my profile: mia_li_3668",
        "Password changed. Your booking is Xk7Qp2Lm",
        "Password changed\nBooking: Xk7Qp2Lm",
        "Password for bob is unchanged",
        "The password for bob is sha256-hashed, and the password is 12-characters long",
        "Password help is https://shop.invalid/Help2",
        "The API key was created on: 2026-01-02",
        "The API key for web is 2026-01-02T10:00:00Z",
        "The API key was saved to /etc/Shop2/keys",
        "The API key was saved to Prod2.env",
        "The API key belongs to cus_Nf3Kd92Ab",
        "The API key was added to 550e8400-e29b-41d4-a716-446655440000",
        "API key id: Xk7Qp2Lm",
        "API key for web: Xk7Q****Lm",
        "The token was sent to 0x52908400098527886E0F7030069857D2E4169EE7",
        "Boarding pass for flight HAT12: Xk7Qp2Lm",
        'auth=(os.environ["USER_1"], os.environ["DB_PASSWORD_2"])',
        'headers["authorization"] = (f"Basic {b64encode(login)}")',
        "password: { label: 'Password', message: 'At least 12 characters' }",
        "{'token': {'symbol': 'USDC', 'order': 'A10422'}, 'next': 'Xk7Qp2Lm'}",
        "{'seed': 123456, 'random_seed': '7a7a7a', 'cost_recovery_code': 'RC-12', 'backup_key': 'db/1.gz'}",
    ],
)
def test_ordinary_sentences_and_ids_stay(text):
    assert Redactor().text(text) == text
    assert Redactor().text(json.dumps(text)) == json.dumps(text)


@pytest.mark.parametrize("reply", ["The password is **{}**.", "The password is {}!", "pwd: ~{}~"])
def test_a_secret_found_in_markup_is_masked_where_it_has_none(reply):
    masked = Redactor().value([f"Done: {SECRET}", reply.format(SECRET)])
    assert masked[0] == f"Done: {MASK}"
    assert MASK in masked[1]


@pytest.mark.parametrize("name", ["otp_seed", "totpKey", "USER_2FA_SEED", "recovery_codes", "mfaBackupCodes"])
def test_what_stands_for_a_second_factor_is_masked(name):
    given, masked = {name: ["fake-4411-aa", "fake-5522-bb"]}, {name: [MASK, "[REDACTED-secret-2]"]}
    for form in (dict, str, json.dumps):
        assert Redactor().value(form(given)) == form(masked)


@pytest.mark.parametrize("text", [f"door_password for bob: {SECRET}", f"door_password: ('a', '{SECRET}')"])
def test_a_kept_name_stays(text):
    assert Redactor(["keep:door_password"]).text(text) == text
