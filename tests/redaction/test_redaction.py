import copy
import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relive.data.errors import SuiteError
from relive.data.history import History
from relive.data.recording import Observation, Raised, ToolInfo, Turn
from relive.formats.fixture import from_bytes
from relive.formats.fixture_writer import to_bytes
from relive.formats.recording import Recording
from relive.redaction.notes import masked_counts
from relive.redaction.redactor import Redactor, redact_recording
from relive.values.plain import Opaque

ONE, TWO = "[REDACTED-secret-1]", "[REDACTED-secret-2]"
# Built from parts, so that scanners do not take this file for a leak.
KEY = "sk-" + "proj-Ab3dEf6hIj9kLm2nOp5q"
PEM = "-----BEGIN RSA " + "PRIVATE KEY-----\nMIIBOgIBAAJBAKj34GkxFhD9\n-----END RSA PRIVATE KEY-----"
PERSONAL = ["email", "phone", "card"]


def session(*observations, **fields):
    return Recording("s", traces=[Turn("t", observations=list(observations))], **fields)


def call(arguments, **fields):
    return Observation("c", "TOOL", "login", input=arguments, **fields)


@pytest.mark.parametrize(
    "name",
    ["password", "DB_PASSWORD", "apiKey", "X-API-Key", "client_secret", "accessToken", "token", "password2"],
)
@pytest.mark.parametrize("value", ["x y", 1234])
def test_a_credential_is_masked_by_its_name(name, value):
    assert Redactor().value([{"a": {name: value}}]) == [{"a": {name: ONE}}]
    assert Redactor().text(json.dumps({name: value})) == json.dumps({name: ONE})
    assert Redactor().text(repr({name: value})) == repr({name: ONE})


@pytest.mark.parametrize(
    "build",
    [
        lambda s: {"headers": [["Accept", "*/*"], ["X-Api-Key", s]]},
        lambda s: {"headers": [{"name": "Authorization", "value": f"Bearer {s}"}]},
        lambda s: {"credentials": {"username": "bob", "openai": s}},
        lambda s: {"api_keys": [s]},
        lambda s: {"Set-Cookie": f"sid={s}; Path=/; HttpOnly"},
        lambda s: ["mysql", "--password", s],
        lambda s: {"properties": {"password": {"type": "string", "default": s}}},
        *(
            template.format
            for template in (
                "cannot open db://app:{}@db.invalid",
                "redis://:{}@cache:6379/0",
                "https://x.invalid/v1?api_key={}&q=1",
                "Server=db;Pwd={};Database=x",
                "export API_TOKEN={}\nls",
                "user: bob\npassword: {}\n",
                "-H 'Authorization: Bearer {}'",
                "Cookie: sid={}",
                "Login(user='bob', password='{}')",
                "[('x-api-key', '{}')]",
                'HTTP 401: {{"secret": "{}"}}',
                "<password>{}</password>",
                "run --token {} now",
                "curl -u bob:{} https://x.invalid",
                "My password is {}.",
            )
        ),
    ],
)
@pytest.mark.parametrize("encodings", [0, 1, 2])
def test_only_the_secret_changes(build, encodings):
    real, masked = build("fakepw9"), build(ONE)
    for _ in range(encodings):
        real, masked = json.dumps(real), json.dumps(masked)
    assert Redactor().value(real) == masked
    assert Redactor().value(masked) == masked


@pytest.mark.parametrize(
    "secret",
    [
        KEY,
        PEM,
        "ghp_" + "a1" * 18,
        "AKIA" + "A2" * 8,
        "AIza" + "b3" * 18,
        "eyJhbGciOiJIUzI1NiJ9.eyJhIjoxfQ.c2ln",
    ],
)
def test_a_credential_is_masked_by_its_shape(secret):
    def places(s):
        return [f"İ use {s}.", {s: 1}, json.dumps([f"a\n{s}"]), s.encode(), Opaque(f"Client({s})")]

    assert Redactor().value(places(secret)) == places(ONE)


@pytest.mark.parametrize(
    "value",
    [
        {"max_tokens": 5, "token_count": 7, "next_page_token": "abc123def", "idempotency_key": "k-12345678"},
        {"key": "colour", "password": "", "secret": True, "api_key": None, "token": "ETH"},
        {
            "properties": {"password": {"type": "string", "title": "Password"}},
            "required": ["password", "user"],
        },
        {"token": "Hello", "logprob": -0.1},
        "Reset your password: it must be long. Basic economy is cheap; the bearer responsible pays.",
        "sk-learn-style-pipeline at http://localhost:8000/a@b, task-1234567890abcdef",
        'password = input("Password: ")\ntoken = os.environ["T"]\napi_key=${API_KEY}',
        '{"prompt": "Your password:", "next": "token="}',
        "bob@example.com, +1 415 555 0132, 4111 1111 1111 1111",
        b"\xff\x00",
    ],
)
def test_ordinary_values_are_untouched(value):
    assert Redactor().value(value) == value
    if not isinstance(value, bytes):
        assert Redactor().text(json.dumps(value)) == json.dumps(value)


def test_real_conversations_are_untouched(shared_data):
    for name in ("airline/conversations.jsonl", "prompty/journal.jsonl"):
        for line in (shared_data / name).read_text().splitlines():
            assert Redactor().value(json.loads(line)) == json.loads(line)
    document = json.loads((shared_data / "prompty/session.json").read_text())
    assert Redactor().value(document) == document


def test_a_secret_found_once_is_masked_everywhere():
    def build(s, in_url):
        error = Raised("OSError", [f"bad {s}"], {"url": f"/login/{in_url}"})
        return session(call({"note": f"try {s}"}, raised=error), call({"password": s}))

    assert redact_recording(build('p@ss "w/9', quote('p@ss "w/9'))).traces == build(ONE, ONE).traces


def test_a_short_or_common_secret_does_not_wreck_prose():
    value = [{"password": "open"}, {"secret": "password"}, "open a password page; my password is open"]
    assert Redactor().value(value)[2] == f"open a password page; my password is {ONE}"


def test_numbering_continues_after_later_placeholders():
    assert Redactor().value([KEY, ONE]) == [TWO, ONE]


def test_a_caller_can_supply_numbers():
    assert Redactor(number=len).text(KEY) == f"[REDACTED-secret-{len(KEY)}]"


def test_personal_data_on_request():
    text = "a.b+c@example.co.uk, (415) 555-0132, +44 20 7946 0958, 4111 1111 1111 1111"
    masks = "[REDACTED-email-1], [REDACTED-phone-1], [REDACTED-phone-2], [REDACTED-card-1]"
    harmless = " on 2024-05-15 10:00:00, order 4111111111111112 from 192.168.100.200"
    assert Redactor(PERSONAL).text(text + harmless) == masks + harmless
    assert Redactor("card").text('{"n": 4111111111111111}') == '{"n": "[REDACTED-card-1]"}'
    assert Redactor("phone").value({"phone": "4155550132"}) == {"phone": "[REDACTED-phone-1]"}


def test_a_password_that_reads_like_an_address_is_still_masked_elsewhere():
    assert "fakepw9" not in str(Redactor(["email"]).value(["db://app:fakepw9@db.invalid", "try fakepw9"]))


@pytest.mark.parametrize("entry", ["emails", "E-mail", "email,phone"])
def test_a_misspelled_kind_is_not_taken_for_a_pattern(entry):
    with pytest.raises(SuiteError, match="one at a time"):
        Redactor([entry])


def test_a_bad_pattern_is_refused():
    with pytest.raises(SuiteError, match="not a regular expression"):
        Redactor(["("])


def test_own_patterns_spare_structure():
    reply = {"role": "assistant", "tool_calls": [{"id": "c1", "function": {"name": "f1"}}]}
    recording = session(
        Observation("c1", "TOOL", "f1", input={"id": "7"}, start_time="2024-01-01T00:00:00Z"),
        Observation("g1", "GENERATION", output=reply),
        tools={"f1": ToolInfo()},
        events=[{"id": "e1", "timestamp": "2024"}],
    )
    masked = redact_recording(recording, r"\d+")
    assert redact_recording(masked, r"\d+") == masked
    recording.traces[0].observations[0].input = {"id": "[REDACTED-custom-1]"}
    recording.redaction = {
        "sanitized": True,
        "fields": [
            {"path": "$.turns[0].observations[0].input.id", "mode": "redacted", "reason": "custom #1"}
        ],
        "policy": "relive: secret, custom",
    }
    assert masked == recording


def test_metadata_is_kept_if_nothing_is_masked():
    assert redact_recording(session(call({}), redaction={"sanitized": False})).redaction == {
        "sanitized": False
    }


def test_many_secrets_are_counted_and_the_list_is_bounded():
    secrets = [f"pw-{number}-x9z" for number in range(3000)]
    masked = redact_recording(session(*(call({"password": s}, output=f"no {s}") for s in secrets)))
    assert masked_counts(masked) == {"secret": 3000}
    assert len(masked.redaction["fields"]) == 201
    assert b"x9z" not in to_bytes(masked)


def test_history_stays_shared():
    table = [{"role": "user", "content": KEY}, {"role": "assistant", "content": "ok"}]
    calls = [Observation(f"g{n}", "GENERATION", input=History(table, ((0, n),))) for n in (1, 2)]
    first, second = redact_recording(session(*calls)).generations()
    assert first.stored_input.table is second.stored_input.table
    assert first.input == [{"role": "user", "content": ONE}]
    assert table[0]["content"] == KEY


@pytest.mark.parametrize(
    "unit", ["A", "1", "\\", "eyJ-", "token=", 'token:"', "://a:", "a@", "[", "key", "+1 "]
)
def test_long_runs_finish(unit):
    assert Redactor(PERSONAL).text("token=' " + unit * 30_000 + "\n" + KEY).endswith("]")


secrets = st.text("abXY019 \"'\\/@&é😀", min_size=4, max_size=12).map("Zq7{}x".format)
pieces = st.sampled_from(
    [KEY, ONE, "password", "token", "=", ": ", '"', "\\", " ", "\n", "é", "a1", "a@b.co"]
)
texts = st.lists(pieces, max_size=6).map(" ".join)
documents = st.recursive(
    texts | st.integers(-9, 10**7) | st.booleans() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(pieces, inner, max_size=3),
    max_leaves=8,
)


@given(st.lists(secrets, min_size=1, max_size=5))
def test_placeholders_are_equal_exactly_when_values_are(values):
    masked = Redactor().value([[f"got {s}!", json.dumps({"password": s})] for s in values])
    masks = [json.loads(document)["password"] for _, document in masked]
    assert [masks.index(mask) for mask in masks] == [values.index(value) for value in values]
    assert "Zq7" not in repr(masked)


@given(documents, st.booleans(), st.sampled_from([None, 1]))
def test_json_text_is_masked_as_its_value_is(document, ascii_only, indent):
    def dump(value):
        return json.dumps([value], ensure_ascii=ascii_only, indent=indent)

    assert Redactor(PERSONAL).text(dump(document)) == dump(Redactor(PERSONAL).value([document])[0])


@given(documents)
def test_redaction_is_pure_and_idempotent(document):
    recording = session(call({"a": document}, output=json.dumps(document)))
    before = copy.deepcopy(document)
    masked = redact_recording(recording, PERSONAL)
    assert document == before
    assert masked == redact_recording(recording, PERSONAL)
    assert redact_recording(from_bytes(to_bytes(masked)), PERSONAL) == masked
    assert KEY.encode() not in to_bytes(masked)
