"""The TypeScript client and the Node examples, as a user installs them. Only the model is scripted."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import relive
from tests.clients.conftest import run
from tests.connect.external.stage import cli
from tests.support.commands import ROOT
from tests.support.scripted_model import ScriptedModel, calls, says
from tests.support.server import Server

KEY = "sk-" + "proj-4fJ9xQ2mL7vB1nR8tW3yZ6cD0hK5pS9a"
TSX = ("node", "--import", "tsx")


def clerk(id_argument):
    """Looks the order up in the first turn, and refunds it in the second."""

    def script(messages):
        last = messages[-1]
        if last["role"] == "tool":
            return says("Refunded." if "efunded" in str(last["content"]) else "You paid 40.")
        if "refund" in str(last["content"]):
            return calls(("refund", {id_argument: "1042", "amount": 40}))
        return calls(("get_order", {id_argument: "1042"}))

    return script


def verdict(folder, *flags):
    cli("run", "replay", *flags, "--json", "verdict.json")
    return json.loads((folder / "verdict.json").read_text())["results"]["refund"]


@contextmanager
def inside(folder, model):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for name, value in model.env.items():
            patch.setenv(name, value)
        yield


def test_the_clients_own_tests_pass(client):
    assert re.search(r"fail 0\b", run("npm", "test", cwd=client))


def test_the_package_depends_on_nothing(project):
    assert "dependencies" not in json.loads((project / "node_modules/relive-client/package.json").read_text())


@pytest.fixture(scope="module")
def vercel(client, project):
    """The example, recorded and pinned, with changed copies of its agent."""
    folder = project / "vercel_ai"
    # This checks the package's types as a user gets them, and JavaScript starts sooner.
    strict = ("--strict", "--skipLibCheck", "--module", "nodenext", "--types", "node", "--outDir", "built")
    run(client / "node_modules/.bin/tsc", *strict, "record.ts", "replay.ts", cwd=folder)
    agent, replay = ((folder / "built" / name).read_text() for name in ("agent.js", "replay.js"))
    changes = {
        "same": ("execute: refund", "execute: refund"),
        "overpays": ("execute: refund", "execute: (args) => refund({ ...args, amount: args.amount * 100 })"),
        "reworded": ("You help", "You politely help"),
        "curious": ("execute: getOrder", 'execute: () => getOrder({ orderId: "7" })'),
        "unwrapped": ("execute: refund", "execute: () => process.exit(9)"),
    }
    for name, (old, new) in changes.items():
        assert old in agent
        changed = agent.replace(old, new)
        changed = changed.replace('tool("refund"', 'tool("unused"') if name == "unwrapped" else changed
        (folder / f"{name}-agent.js").write_text(changed)
        (folder / f"{name}.js").write_text(replay.replace("./agent.js", f"./{name}-agent.js"))
    with ScriptedModel(clerk("orderId")) as model:
        assert run(*TSX, "record.ts", cwd=folder, env=model.env) == "You paid 40.\nRefunded.\n"
        with inside(folder, model):
            assert cli("pin", "refund.recording.json", "--to", "replay").exit_code == 0
        yield folder, model


def three_versions(vercel, source):
    folder, model = vercel
    with inside(folder, model):
        return [
            verdict(folder, "--agent-command", f"node {name}.js", "--model", source)["status"]
            for name in ("same", "overpays", "curious")
        ]


def test_three_versions_pass_fail_and_drift_with_the_scripted_model(vercel):
    assert three_versions(vercel, "live") == ["PASS", "FAIL", "DRIFT"]


def test_three_versions_pass_fail_and_drift_with_the_recorded_model(vercel):
    asked = len(vercel[1].requests)
    assert three_versions(vercel, "recorded") == ["PASS", "FAIL", "DRIFT"]
    assert len(vercel[1].requests) == asked


def test_a_tool_that_is_not_wrapped_is_answered_at_the_model(vercel):
    folder, model = vercel
    with inside(folder, model):
        assert verdict(folder, "--agent-command", "node unwrapped.js")["status"] == "PASS"


FORMS = """
import { record, serve, tool } from "relive-client";

const real = (value) => (process.env.RELIVE_TOOLS_URL ? process.exit(9) : value);
const price = tool("price", () => real({ total: 40 }), { writes: false });
const rows = tool("rows", function* () { yield* real([1, 2]); return "end"; }, { writes: false });
async function* paying() { yield real("working"); yield "paid"; throw new RangeError("no receipt"); }
const pay = tool("pay", () => paying(), { writes: true });
const ship = tool("ship", async function* () { yield* real(["packed", "sent"]); }, { writes: true });

async function agent() {
  const seen = [price().total], steps = rows();
  seen.push(steps.next().value, steps.next().value, steps.next().value);
  try { for await (const step of pay()) seen.push(step); } catch (error) { seen.push(String(error)); }
  const shipping = ship();
  if (process.argv[2] !== "unread") {
    for await (const step of shipping) if (seen.push(step) && process.argv[2] === "stops") break;
  }
  return seen.join();
}
const file = "forms.recording.json";
await (process.argv[2] ? serve(agent) : record("forms", { file }, (session) => session.turn("Go", agent)));
"""


def test_a_replay_answers_in_the_form_of_the_real_tool(project, monkeypatch):
    monkeypatch.chdir(project)
    (project / "forms.js").write_text(FORMS)
    run("node", "forms.js", cwd=project)
    case = relive.ReplayCase.from_recording(relive.load_fixture("forms.recording.json"), effects="same")
    same, stops, unread = (
        case.run(relive.CommandAgent(f"node forms.js {mode}")) for mode in ("same", "stops", "unread")
    )
    assert (same.status, same.output) == (
        "PASS",
        "40,1,2,end,working,paid,RangeError: no receipt,packed,sent",
    )
    assert (stops.status, [each.code for each in stops.findings]) == ("DRIFT", ["unfinished_stream"])
    assert (unread.status, [each.code for each in unread.findings]) == ("FAIL", ["missing_write"])


CARELESS = """
import { execFileSync } from "node:child_process";
import { handler, record, serve, tool } from "relive-client";

const [, , scene, mode] = process.argv, amount = mode === "changed" ? 4000 : 40;
const pay = tool("pay", async () => (mode ? process.exit(9) : "paid"), { writes: true });
class Sealed { #cents = amount; read() { return this.#cents; } }
class Money extends Sealed { get cents() { return this.read(); } }
const PYTHON = "import relive\\n@relive.tool\\ndef pay(): pass\\ntry: pay()\\nexcept Exception: pass";
const scenes = {
  unawaited: () => void pay({ amount }),
  timer() {
    setTimeout(String, 60_000);
    setTimeout(() => pay({ id: 1 }), 20);
    if (mode === "changed") setTimeout(() => pay({ id: 1 }), 200);
  },
  getter: () => pay({ amount: new Money() }),
  collections: () => pay({ ids: new Set([1n]), by: new Map([["ann", amount]]), limit: Infinity }),
  positional: () => pay({ to: "ann" }, amount, { context: Math.random() }),
  sealed: () => pay({ amount: new Sealed() }),
  python: () => (mode === "changed" && execFileSync("python", ["-c", PYTHON]), pay({})),
};
const agent = async () => (await scenes[scene](), "Done.");
if (mode) await serve(agent, { port: 0 });
else {
  // The command that writes the file is then the child of a process that serves.
  const turn = { method: "POST", headers: { "content-type": "application/json" } };
  await handler(String)(new Request("http://localhost/", { ...turn, body: '{"toolsUrl": "none:"}' }));
  await record(scene, { file: `${scene}.recording.json` }, (session) => session.turn("Go", agent));
  process.exit();
}
"""


@contextmanager
def serving(project, *words):
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    env["TMPDIR"] = str(project)
    with subprocess.Popen(
        ["node", *words], cwd=project, env=env, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            yield relive.UrlAgent(server.stderr.readline().split()[-1])
            assert server.poll() is None
        finally:
            server.kill()


def careless(project, scene, mode, **keys):
    fixture = project / f"{scene}.recording.json"
    if not fixture.exists():
        (project / "careless.js").write_text(CARELESS)
        run("node", "careless.js", scene, cwd=project)
    case = relive.ReplayCase.from_recording(relive.load_fixture(fixture), effects="same", **keys)
    with serving(project, "careless.js", scene, mode) as agent:
        return case.run(agent)


@pytest.mark.parametrize("scene", ["unawaited", "timer", "getter", "collections", "positional", "python"])
def test_a_server_passes_unchanged_and_fails_with_another_write(project, scene):
    assert [careless(project, scene, mode).status for mode in ("same", "changed")] == ["PASS", "FAIL"]


def test_an_argument_that_shows_no_content_is_drift_unless_it_is_ignored(project):
    result = careless(project, "sealed", "changed")
    assert (result.status, [each.code for each in result.findings]) == ("DRIFT", ["opaque_argument"])
    assert careless(project, "sealed", "same", tools={"pay": {"ignore": ["amount"]}}).status == "PASS"


def test_one_server_takes_attempts_at_once_and_reports_its_tokens(vercel):
    folder, model = vercel
    start = dict(cwd=folder, env=os.environ | model.env, stderr=subprocess.PIPE, text=True)  # noqa: C408
    with subprocess.Popen([*TSX, "replay.ts", "0"], **start) as server:
        try:
            agent = relive.UrlAgent(server.stderr.readline().split()[-1])
            case = relive.suite(folder / "replay")[0]
            live = case.run(agent)
            recorded = case.run(agent, model="recorded", repeat=4, concurrency=4)
        finally:
            server.kill()
    assert (live.status, live.findings, live.tokens) == ("PASS", [], 60)
    assert (recorded.status, recorded.findings, recorded.flakiness) == ("PASS", [], 0)


def test_accept_renews_the_recorded_model_after_a_prompt_change(vercel, tmp_path):
    folder, model = vercel
    suite = shutil.copytree(folder / "replay", tmp_path / "replay")
    flags = ("--agent-command", "node reworded.js")
    with inside(folder, model):
        assert cli("run", suite, *flags, "--model", "recorded", "--fail-on-drift").exit_code == 3
        assert cli("accept", suite, *flags, "--yes").exit_code == 0
        assert cli("run", suite, *flags, "--model", "recorded", "--fail-on-drift").exit_code == 0


RECORDS_SECRETS = f"""
import OpenAI from "openai";
import {{ modelFetch, record, tool }} from "relive-client";

const openai = new OpenAI({{ fetch: modelFetch }});
const look = tool("look", () => ({{ owner: "ann@example.com", when: {{ $date: "soon" }} }}));
await record("a/b ✓", JSON.parse(process.argv[1]), (session) =>
  session.turn("My key is {KEY}", async () => {{
    await look({{ token: "{KEY}" }});
    const messages = [{{ role: "user", content: "My key is {KEY}" }}];
    return openai.chat.completions.stream({{ model: "m", messages }}).finalContent();
  }}),
);
"""


def record_secrets(project, options, env=None):
    with ScriptedModel(lambda _: says(f"I have noted {KEY} for you.")) as model:
        command = ("node", "--input-type=module", "-e", RECORDS_SECRETS, json.dumps(options))
        run(*command, cwd=project, env=model.env | (env or {}))


def holds_no_piece_of_the_key(recording):
    text = json.dumps(recording.to_dict())
    return not any(KEY[start : start + 8] in text for start in range(8, len(KEY) - 8))


def test_relive_masks_a_file_also_where_a_stream_split_the_secret(project, tmp_path):
    record_secrets(project, {"file": str(tmp_path / "s.recording.json"), "redact": ["email"]})
    recording = relive.load_fixture(tmp_path / "s.recording.json")
    assert holds_no_piece_of_the_key(recording)
    assert "ann@" not in recording.tool_calls()[0].output["owner"]
    assert recording.tool_calls()[0].output["when"] == {"$date": "soon"}
    assert recording.generations()[0].output["content"] == recording.final_output()


def test_the_server_masks_an_upload(project, tmp_path):
    with Server(tmp_path, "sqlite") as server:
        record_secrets(project, {"upload": True}, server.env)
        recording = relive.load_session("a/b ✓", **server.connection)
    assert holds_no_piece_of_the_key(recording)
    assert recording.generations()[0].output["content"] == recording.final_output()


def test_an_agent_with_no_relive_code_replays_offline_from_its_chat_log(project):
    folder = project / "plain_node"
    with ScriptedModel(clerk("order_id")) as model, inside(folder, model):
        log = run("node", "chat.js", sys.executable, ROOT / "examples/mcp/shop_server.py", cwd=folder)
        (folder / "refund.jsonl").write_text(log)
        assert cli("pin", "refund.jsonl", "--to", "replay").exit_code == 0
        assert verdict(folder, "--agent-command", "node replay.js")["status"] == "PASS"
        model.script = None
        result = verdict(folder, "--agent-command", "node replay.js", "--model", "recorded")
    assert (result["status"], result.get("findings")) == ("PASS", None)
