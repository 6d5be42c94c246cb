"""A secret that one request names is masked in all of its session."""

import itertools
import json
import random
import re
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from relive.data.recording import Turn
from relive.formats.recording import Recording
from relive.server.store.codec import encode
from relive.server.store.fingerprints import Fingerprinter, from_bytes, to_bytes
from relive.server.store.projects import Project
from tests.support.otlp_requests import ids, ok, send, span, stored_text
from tests.support.server import Project as Client
from tests.support.server import Server

COUNT = itertools.count(1)


def new_secret():
    return f"plum{next(COUNT)}x{random.randrange(10**8, 10**9)}"


def naming(trace, secret, **place):
    return span(trace, 2, 1, at=trace, name="sign_in", type="tool", input={"password": secret}, **place)


def telling(trace, secret, **place):
    said = [{"role": "user", "content": f"Try {secret} today"}]
    return span(trace, 3, 1, at=trace, type="generation", input=said, output=f"I tried {secret}", **place)


def masks_in(api, session="s"):
    shown = json.dumps(ok(api.get(f"/sessions/{session}?includeIO=true"))["traces"])
    return shown, set(re.findall(r"\[REDACTED-secret-\d+\]", shown))


def assert_masked(server, api, secret, session="s"):
    shown, masks = masks_in(api, session)
    [mask] = masks
    assert f"I tried {mask}" in shown and secret not in shown
    assert secret not in stored_text(server)
    assert ids(api, "/sessions", search=secret) == []


@pytest.mark.parametrize("order", list(itertools.permutations(range(4)))[::2])
def test_in_any_order_and_however_late_the_sessions_id_comes(server, api, order):
    secret = new_secret()
    spans = [naming(1, secret), span(1, 1, session="s"), telling(2, secret), span(2, 1, session="s")]
    for at in order:
        send(api, spans[at])
    assert_masked(server, api, secret)


@pytest.mark.parametrize("is_named_first", [True, False])
@pytest.mark.parametrize("secret", ['a "b" \\ c/7', "pässwört 密码 1", "73019462"])
def test_in_any_spelling(api, secret, is_named_first):
    spelled = [secret, json.dumps([secret]), quote(secret), int(secret) if secret.isdigit() else secret]
    spans = [naming(1, secret, session="s"), span(2, 1, at=2, session="s", type="tool", output=spelled)]
    for each in spans if is_named_first else reversed(spans):
        send(api, each)
    [mask] = masks_in(api)[1]
    [call] = ok(api.get("/sessions/s?includeIO=true"))["traces"][1]["observations"]
    assert call["output"] == [mask, f'["{mask}"]', mask, mask]


def test_other_sessions_and_other_words_are_left_alone(api):
    secret = new_secret()
    send(api, naming(1, secret, session="s"), span(2, 1, session="other"))
    send(api, telling(3, secret, session="other"), telling(4, secret[:-1], session="s"))
    assert secret in masks_in(api, "other")[0] and f"I tried {secret[:-1]}" in masks_in(api)[0]


def test_an_upload_to_the_session_is_masked_too(server, api):
    secret = new_secret()
    send(api, naming(1, secret, session="s"))
    upload = Recording("s", traces=[Turn("t", input="Hi", output=f"I tried {secret}")])
    ok(api.put("/sessions/s/recording", json=upload.to_dict()))
    assert_masked(server, api, secret)


def test_across_processes_even_in_a_race(server, project, tmp_path):
    other = Server(tmp_path, server.db or f"sqlite:///{server.data / 'relive.db'}")
    with other, Client(other.url, project.keys).api as far, ThreadPoolExecutor(2) as pool:
        secrets = {f"s{number}": new_secret() for number in range(8)}
        for number, (name, secret) in enumerate(secrets.items(), 1):
            spans = naming(number, secret, session=name), telling(100 + number, secret, session=name)
            list(pool.map(send, (project.api, far), spans))
    for name, secret in secrets.items():
        assert_masked(server, project.api, secret, name)


def test_sqlites_files_keep_nothing_of_it(tmp_path):
    secret = new_secret()
    with Server(tmp_path) as server:
        send(server.api, telling(1, secret, session="s"))
        assert any(secret.encode() in file.read_bytes() for file in server.data.iterdir())
        send(server.api, naming(2, secret, session="s"))
        assert not any(secret.encode() in file.read_bytes() for file in server.data.iterdir())


@pytest.mark.parametrize("count", [3, 200])
def test_fingerprints_find_their_secrets_and_no_others(count):
    chance, printer = random.Random(count), Fingerprinter(Project(1, "p", "p", b"key"))
    secrets = ["".join(chance.choices('ab12-é"', k=chance.randint(12, 60))) for _ in range(count)]
    kept = to_bytes({each for at, secret in enumerate(secrets) for each in printer.of(secret, str(at))})
    written = encode(
        {"text": "x".join(secrets[::2]), "near": [secret[:-1] + "z" for secret in secrets[1::2]]}
    )
    found = printer.find(from_bytes(kept), written)
    assert found == {secret: str(at) for at, secret in enumerate(secrets) if at % 2 == 0}


@pytest.mark.parametrize("target", ["sessionId", "traceId"])
def test_a_score_that_quotes_it_is_masked_too(server, api, target):
    secret = new_secret()
    send(api, naming(1, secret, session="s"))
    [trace] = ids(api, "/traces")
    score = {"name": "leak", "value": 0, "comment": f"It said {secret}", "metadata": {"saw": secret}}
    made = ok(api.post("/scores", json=score | {target: trace if target == "traceId" else "s"}))
    assert ok(api.get(f"/v2/scores/{made['id']}"))["comment"] == f"It said {masks_in(api)[1].pop()}"
    assert secret not in stored_text(server)
