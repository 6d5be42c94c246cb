"""Backtick literals, flat lists of headers, and JSON Web Keys."""

import json

import pytest

from relive.redaction.bindings import Bindings
from relive.redaction.redactor import Redactor

SECRET, MASK = "Tr0ub4dor9xKq2mv81Zp", "[REDACTED-secret-1]"
LITERALS = [
    "const dbPassword = `{}`;",
    "const apiKey: string = `{}`",
    "dbPassword := `{}`",
    "var dbPassword string = `{}`",
    "let a=1,dbPassword=`{}`;",
    '{{"password": `{}`}}',
    'headers["x-api-key"] = `{}`',
    'headers.set("authorization", `Token {}`)',
]
LAYOUTS = [
    *(text.format for text in LITERALS),
    lambda s: {"rawHeaders": ["Host", "x", "X-Api-Key", s, "Cookie", f"connect.sid={s}"]},
    lambda s: ["authorization", f"Token {s}", "accept", "*/*"],
    lambda s: [":path", "/", "set-cookie", f"sid={s}; Path=/"],
    lambda s: [["Host", "x", "X-Api-Key", s], ["Host", "y", "Accept", "json"]],
    lambda s: f"rawHeaders: [\n  'Host', 'x',\n  'X-Api-Key', '{s}',\n  'Cookie', 'sid={s}'\n]",
    lambda s: {
        "kty": "RSA",
        "n": "0vx7agoebGcQSuuPiLJX",
        **dict.fromkeys(["d", "p", "q", "dp", "dq", "qi"], s),
    },
    lambda s: {"keys": [{"k": s, "kid": "a81Kx02mq", "kty": "oct"}]},
    lambda s: (
        f'Loaded {{"d":"{s}","kty":"EC","x":"f83OJ3D2xF1Bg8vub9tL"}} and {{"d":"0vx7agoebGcQSuuPiLJX"}}'
    ),
    lambda s: f"{{\n  kty: 'EC',\n  key_ops: [ 'sign' ],\n  d: '{s}'\n}}",
]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_credential_is_masked_and_nothing_else(layout):
    assert Redactor().value(layout(SECRET)) == layout(MASK)
    assert Redactor().text(json.dumps(layout(SECRET))) == json.dumps(layout(MASK))
    assert Redactor().value(layout(MASK)) == layout(MASK)
    assert Bindings().bind(layout(MASK), layout(SECRET))


def test_a_literal_of_several_words_is_masked_and_binds():
    given, masked = (LITERALS[0].format(each) for each in ("open the gate", MASK))
    assert Redactor().text(given) == masked
    assert Bindings().bind(masked, given)


@pytest.mark.parametrize(
    "value",
    [
        "const dbPassword = `${prefix}-a81Kx02mq`;",
        "{ password: `a81Kx${suffix}` }",
        "const greeting = `a81Kx02mq`;",
        "API_TOKEN=`cat /run/token` SECRET=`uuidgen`",
        "Set `password=` or `api_key=`/`secret=`, and see `<password>` in `a.xml`.",
        'Password string `json:"password"`',
        ["id", "password", "email", "name"],
        ["password", "email", "api_key", "created at"],
        ["Authorization", "Content-Type", "X-Api-Key", "X-Amz-Content-Sha256"],
        "allowed: ['authorization', 'x-b3-traceid', 'cookie', 'host']",
        ["Host", "shop.invalid", "Vary", "Cookie", "X-Request-Id", "a81Kx02mq"],
        {"d": "0vx7agoebGcQSuuPiLJX", "q": "boots", "k": 5, "p": 0.9},
        {"kty": "EC", "crv": "P-256", "x": "f83OJ3D2xF1Bg8vub9tL", "kid": "0vx7agoebGcQSuuPiLJX"},
        {"properties": {"kty": {"type": "string"}, "d": {"title": "Exponent"}}},
    ],
)
def test_ordinary_data_of_a_like_shape_stays(value):
    assert Redactor().value(value) == value
    assert Redactor().text(json.dumps(value)) == json.dumps(value)


@pytest.mark.parametrize("form", [list, "headers: {}".format])
def test_a_kept_header_stays(form):
    headers = form(["Host", "x", "X-Seat-Token", SECRET])
    assert Redactor(["keep:x-seat-token"]).value(headers) == headers
