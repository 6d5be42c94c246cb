import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import relive
from relive.data.errors import SuiteError
from relive.redaction.redactor import Redactor, redact_recording
from tests.support.sessions import call, session

MASK = "[REDACTED-secret-1]"
TEXTS = [
    "env:\n  - name: SMTP_PASSWORD\n    value: {}\n  - name: PORT\n    value: 25",
    '- name: API_TOKEN\r\n  value: "{}"',
    '<add key="DbPassword" value="{}" />',
    "[{{'field': 'password', 'value': '{}'}}]",
    "password: |\n  {}\nport: 25",
    "kind: Secret\ndata:\n  dsn: {}\n---\nkind: ConfigMap\ndata:\n  mode: fast",
    "- **API key**: `{}`",
    "**Password:** {} (change it soon)",
    "Your password: **{}**",
    "| Setting | Value |\n|---|---|\n| Host | db |\n| Password | {} |\n| Port | 25 |",
    "| user | password | role |\n|---|---|---|\n| kim | {} | admin |\n\nDone.",
    " login | api_key\n-------+--------\n kim   | {}\n(1 row)",
    'name,password,city\r\n"Lee, Kim",{},Oslo\r\n',
    "user\tpassword\nkim\t{}",
    "alter role kim with encrypted password '{}';",
    "CREATE USER 'kim'@'%' IDENTIFIED WITH caching_sha2_password BY '{}'",
    "INSERT INTO users (name, joined, password) VALUES ('O''Neil, K', now(), '{}')",
    'smtp_password: str = "{}"',
    'api_key: SecretStr | None = Field(default="{}")',
    "private apiKey?: string = '{}';",
    'var dbPassword string = "{}"',
    'const key = process.env.MAIL_API_KEY ?? "{}";',
    "const password = process.env.MAIL || '{}';",
    'os.environ.get("MAIL_SECRET") or "{}"',
    'os.getenv("MAIL_SECRET", default="{}")',
    'password: str = os.getenv("MAIL", "{}")',
    'ENV["MAIL_SECRET"] || "{}"',
    'env::var("MAIL_SECRET").unwrap_or("{}".into())',
    "run ${{MAIL_PASSWORD:-{}}} now",
    "podman login -u kim -p {} registry.invalid",
    "echo '{}' | docker login -u kim --password-stdin",
    "redis-cli -h cache -a {} ping",
    "mysqldump -u kim -p{} shop",
    "db:5432:shop:kim:{}",
    "echo '*:6432:*:kim:{}' > ~/.pgpass",
]
LAYOUTS = [
    lambda s: {"login": "kim", "pass": s},
    lambda s: {"auth": ["kim", s]},
    lambda s: {"ParameterKey": "DBPassword", "ParameterValue": s},
    lambda s: {"selector": "#password", "text": s},
    lambda s: {"element": "Password input field of the form", "ref": "e4", "text": s},
    lambda s: {"selector": "#api-key-input", "value": s},
    lambda s: {"rows": [[1, s, "admin"]], "columns": [{"name": n} for n in ("id", "api_key", "role")]},
    lambda s: [["name", "password", "city"], ["kim", s, "Oslo"]],
    lambda s: {"kind": "Secret", "metadata": {"name": "db"}, "stringData": {"dsn": s}},
    *(text.format for text in TEXTS),
]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("secret", ["Tr0ub4dor9", "marmalade"])
def test_a_credential_set_apart_from_its_name_is_masked_and_nothing_else(layout, secret):
    if secret.isalpha() and "change it soon" in str(layout(secret)):
        secret += "7!x"
    assert Redactor().value(layout(secret)) == layout(MASK)
    assert Redactor().text(json.dumps(layout(secret))) == json.dumps(layout(MASK))
    assert Redactor().value(layout(MASK)) == layout(MASK)


@pytest.mark.parametrize(
    "value",
    [
        {"role_key": "org:billing_admin", "accountKey": "ACME-2291", "app_key": 7},
        {"service_key": "shipping", "prompt": "is shipping up?", "path": "/srv/shipping"},
        {
            "authorization": {
                "code": "A77",
                "amount": 12.5,
                "shop": "Kim's Deli",
                "on": "2025-03-01T10:00:00Z",
            }
        },
        {"Authorization": {"amount": 900}, "auth": "oauth", "pass": "weekend", "cookie": "oatmeal"},
        {"token": {"symbol": "usdc", "amount": 250}},
        {"type": "token", "value": "Hello"},
        {"reset_password": "https://shop.invalid/reset"},
        "To reset your password: https://shop.invalid/reset?lang=en",
        "**Password:** must be twelve characters long",
        "role_key=editor&service_key=billing-v2",
        "Bring your name, password, and badge\nThen sit, wait, and relax",
        "SELECT name, password FROM users WHERE id = 7",
        "INSERT INTO users (name, password) VALUES (?, ?)",
        'print("Your password " + state + "!")',
        "=== RUN   TestKiln_Cone6Hold\n    --- PASS: TestKiln/cone6_hold#01 (0.00s)",
        "PASS: t1234-basic_io.sh",
        "PASS: Cone6Hold_v2x\nFAIL: Cone7Hold",
        "TestResetPassword: login_test.go:42: want 1",
        "test_api_key: PASSED\n",
        'Type "password" or "e-mail address"',
        "password: SecretStr = None",
        'password = os.getenv("MAIL", "")',
        "docker login -u kim -p $(cat file) && ssh login -p 2222",
        {"element": "Search textbox", "text": "password rules"},
        {"token_data": {"symbol": "X9f8a7b6c5"}},
    ],
)
def test_business_data_is_not_masked_for_its_name(value):
    assert Redactor().value(value) == value
    assert Redactor().text(json.dumps(value)) == json.dumps(value)


@pytest.mark.parametrize("name", ["role_key", "service_key", "authorization", "auth", "pass", "license_key"])
@pytest.mark.parametrize("value", ["9f8a7b6c5d4e3f2a", "Tr0ub4dor9", "AB12-CD34-EF56-GH78"])
def test_what_looks_generated_is_masked_under_a_doubtful_name(name, value):
    assert Redactor().value({name: value}) == {name: MASK}
    assert Redactor().text(f"{name}={value}") == f"{name}={MASK}"


@pytest.mark.parametrize("mark", ["{:6}→", "{:6}\t", "{}:", "k8s/app-1.yaml-{}-", "L{}: ", "{:3} | ", "+"])
@pytest.mark.parametrize("text", [TEXTS[0], TEXTS[4], TEXTS[5], TEXTS[12]])
def test_marks_before_the_lines_hide_no_credential(mark, text):
    def shown(secret):
        lines = text.format(secret).split("\n")
        return "\n".join(mark.format(number) + line for number, line in enumerate(lines, 8))

    assert Redactor().text(shown("Tr0ub4dor9")) == shown(MASK)
    assert Redactor().text(json.dumps([shown("Tr0ub4dor9")])) == json.dumps([shown(MASK)])


def test_a_private_key_is_masked_in_numbered_lines_and_in_a_kubeconfig():
    numbered = "1→-----BEGIN PRIVATE KEY-----\n2→bm90IGEgcmVhbCBrZXk5\n3→-----END PRIVATE KEY-----\n4→"
    assert Redactor().text(numbered) == f"1→{MASK}\n4→"
    assert Redactor().text("client-key-data: bm90IGEgcmVhbCBrZXk5") == f"client-key-data: {MASK}"


@pytest.mark.parametrize("text", ["PASS: {}", "USER: kim\nPASS: Test_{}", "user: kim\npass: {}\nFAIL"])
def test_a_password_is_not_taken_for_a_tests_name(text):
    assert "Tr0ub4dor9" not in Redactor().text(text.format("Tr0ub4dor9"))


@pytest.mark.parametrize(
    "text", [*TEXTS, "MAILER_SK={}", "export GH_PAT='{}'", "pg.invalid:25060:shop:kim:{}"]
)
@pytest.mark.parametrize(
    "encode",
    [json.dumps, lambda text: json.dumps({"body": json.dumps([text])}), lambda text: f"Output: {text!r}"],
)
def test_a_credential_on_a_later_line_of_encoded_text_is_masked(text, encode):
    lines = f"set -e\n{text}\nexit\n"
    assert Redactor().text(encode(lines.format("Tr0ub4dor9"))) == encode(lines.format(MASK))


@pytest.mark.parametrize(
    "text",
    [
        "user:1234:cart:items:a81Kx02mq",
        "app.py:1204:try:run:again",
        "2001:4860:a860:b:c:d:e:8888",
        "GSI1_SK=ORDER#2026-01 CUSTOMER_SK=88213 NAME_SK=Bratislava",
        r"C:\new\notes.txt",
    ],
)
def test_what_only_looks_like_a_login_is_kept(text):
    assert Redactor().text(text) == text


def test_a_link_keeps_all_but_its_token():
    text = "Reset your password: https://shop.invalid/reset?token={}"
    assert Redactor().text(text.format("a81Kx02mq")) == text.format(MASK)


@given(st.lists(st.sampled_from([*TEXTS, "\n", "|", ",", "'", "password"]), max_size=4), st.integers(0, 60))
def test_a_cut_layout_keeps_valid_json(parts, cut):
    text = "".join(parts).replace("{}", "Tr0ub4dor9")[cut:]
    assert json.loads(Redactor().text(json.dumps([text]))) == [Redactor().text(text)]


def test_a_kept_field_is_checked_and_stays_through_later_masking(tmp_path):
    book = relive.tool(name="book_seat", writes=True)(lambda **fields: "seatToken=S14C-window")
    with relive.record("s", redact=["keep:seat_token"]) as recorder, recorder.turn("S14C-window, please"):
        book(seat_token="S14C-window", password="Tr0ub4dor9")
    stored = relive.load_fixture(recorder.recording.to_fixture(tmp_path / "s.json"))
    assert redact_recording(stored) == stored == redact_recording(stored, ["keep:seat_token"])
    (made,) = stored.tool_calls()
    assert (made.input, made.output) == (
        {"seat_token": "S14C-window", "password": MASK},
        "seatToken=S14C-window",
    )
    case = relive.ReplayCase.from_recording(stored, effects="same")
    assert case.run(lambda prompt: book(seat_token="S14C-window", password="x")).passed
    assert case.run(lambda prompt: book(seat_token="S01A-aisle", password="x")).status == "FAIL"


def test_a_kept_value_is_kept_everywhere_but_a_credential_inside_a_kept_table_is_not():
    fields = {
        "desk": "help@shop.invalid",
        "note": "help@shop.invalid, kim@shop.invalid",
        "secret": {"pwd": "x1"},
    }
    masked = redact_recording(session([call("mail", **fields)]), ["email", "keep:desk", "keep:secret"])
    assert masked.tool_calls()[0].input == {
        "desk": "help@shop.invalid",
        "note": "help@shop.invalid, [REDACTED-email-1]",
        "secret": {"pwd": MASK},
    }


@pytest.mark.parametrize("entry", ["keep:", "keep:a,b", "keep:.*"])
def test_a_keep_entry_names_one_field(entry):
    with pytest.raises(SuiteError, match="one field's name"):
        relive.record("s", redact=[entry])
