import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { modelFetch, now, record, tool } from "../src/index.js";
import { listener, node, play } from "./relive.js";

function counted() {
  const real = { calls: 0 };
  const refund = tool("refund/all", (args: { id: string }) => Promise.resolve(`${++real.calls} ${args.id}`));
  return { real, refund };
}

test("turns that overlap each reach their own stubs and clock", async (t) => {
  const { url } = await listener(t, ({ path, body }) => ({ output: `${path} ${body.toString()}` }));
  const { real, refund } = counted();
  const agent = async ({ prompt }: { prompt: string }) => {
    await sleep(prompt === "a" ? 20 : 0);
    return `${await refund({ id: prompt })} ${now().getUTCFullYear()}`;
  };
  const replies = await Promise.all([
    play(agent, { prompt: "a", toolsUrl: `${url}/1`, now: "2020-06-01T00:00:00.000Z" }),
    play(agent, { prompt: "b", toolsUrl: `${url}/2`, now: "2021-06-01T00:00:00.000Z" }),
  ]);
  assert.deepEqual(replies, [
    { output: '/1/refund%2Fall {"id":"a"} 2020' },
    { output: '/2/refund%2Fall {"id":"b"} 2021' },
  ]);
  assert.equal(real.calls, 0);
});

test("a recorded error is thrown with its name, and the agent may handle it", async (t) => {
  const { url } = await listener(t, () => ({ error: { type: "RangeError", message: "no order" } }));
  const reply = await play(() => counted().refund({ id: "1" }).catch(String), { toolsUrl: url });
  assert.deepEqual(reply, { output: "RangeError: no order" });
});

test("stubs that are out of reach fail the turn, even if the agent swallows the error", async (t) => {
  const gone = await listener(t, () => ({ error: { type: "ReliveError", message: "over" } }), 410);
  const strange = await listener(t, () => ({ hello: "world" }));
  const closed = await listener(t, () => null);
  closed.server.close();
  const { real, refund } = counted();
  for (const { url } of [gone, strange, closed]) {
    const reply = await play(() => refund({ id: "1" }).catch(() => "fine"), { toolsUrl: url });
    assert.match(reply.error?.message ?? "", /could not be put to the replay's stubs/);
  }
  assert.equal(real.calls, 0);
});

test("a call that has lost its async context is refused, and fails the turn", async (t) => {
  const { url } = await listener(t, () => ({ output: 1 }));
  const { real, refund } = counted();
  let start!: (value: null) => void;
  const pool = new Promise((resolve) => (start = resolve)).then(() => refund({ id: "1" })).catch(String);
  const agent = () => {
    start(null);
    return pool;
  };
  assert.match((await play(agent, { toolsUrl: url })).error?.message ?? "", /outside the async context/);
  assert.equal(real.calls, 0);
});

test("record saves nothing inside a replay, and its tools stay stubbed", async (t) => {
  const { url } = await listener(t, () => ({ output: "stub" }));
  const agent = () => record("s", {}, (session) => session.turn("Hi", () => counted().refund({ id: "1" })));
  assert.deepEqual(await play(agent, { toolsUrl: url }), { output: "stub" });
});

test("a model request goes to Relive after the tools' names, with its key only if it is live", async (t) => {
  const relive = await listener(t, () => ({ output: null }));
  const request = { method: "POST", headers: { authorization: "Bearer key" }, body: "{}" };
  const agent = async ({ prompt }: { prompt: string }) => {
    tool(prompt, () => "real");
    return (await modelFetch("http://localhost:1/v1/responses", request)).status;
  };
  for (const prompt of ["model", "live-model"]) {
    const turn = { prompt, toolsUrl: `${relive.url}/tools`, modelUrl: `${relive.url}/${prompt}` };
    assert.deepEqual(await play(agent, turn), { output: 200 });
    assert.match(relive.seen.at(-2)?.body.toString() ?? "", new RegExp(`"${prompt}"]$`));
  }
  assert.deepEqual(
    relive.seen
      .filter(({ path }) => path !== "/tools")
      .map(({ path, headers }) => [path, headers.authorization, headers["relive-provider"]]),
    [
      ["/model/v1/responses", undefined, undefined],
      ["/live-model/v1/responses", "Bearer key", "http://localhost:1"],
    ],
  );
});

test("a request that Relive does not carry goes straight to the provider", async (t) => {
  const stubs = await listener(t, () => ({ output: null }));
  const relive = await listener(t, () => null, 421);
  const provider = await listener(t, ({ body }) => body.toString());
  const request = { method: "POST", body: "text" };
  const agent = async () => (await modelFetch(`${provider.url}/v1/embeddings`, request)).json();
  const reply = await play(agent, { toolsUrl: stubs.url, modelUrl: `${relive.url}/live-model` });
  assert.deepEqual(reply, { output: "text" });
});

test("on standard output there are only replies, one for each turn", async () => {
  const code = `await serve(async function* ({ prompt }) {
    console.log("noise");
    if (prompt === "bad") throw new TypeError("no");
    yield* ["a\\u2028", prompt];
  });`;
  const turns = ["b", "bad"].map((prompt) => JSON.stringify({ prompt, toolsUrl: "http://localhost/" }));
  const { stdout, stderr } = await node(code, {}, `${turns.join("\n")}\n`);
  assert.equal(stdout, '{"output":"a\u2028b"}\n{"error":{"type":"TypeError","message":"no"}}\n');
  assert.equal(stderr, "noise\nnoise\n");
});

test("in a process that Relive started, a tool is stubbed before any turn", async (t) => {
  const { url } = await listener(t, () => ({ output: "stub" }));
  const { stdout } = await node('console.log(await tool("t", () => "real")());', { RELIVE_TOOLS_URL: url });
  assert.equal(stdout, "stub\n");
});

test("a server takes only turns as JSON, and never runs a real tool", async () => {
  const { stdout } = await node(`
    const server = await serve(() => "Hi", { port: 0 });
    const { address, port } = server.address();
    const post = async (type, body) =>
      (await fetch("http://127.0.0.1:" + port, { method: "POST", headers: { "content-type": type }, body })).status;
    const turn = '{"toolsUrl": "http://localhost/"}';
    console.log(address, await post("application/json", turn), await post("text/plain", turn),
      await post("application/json", "null"), await Promise.resolve().then(tool("t", () => "real")).catch((error) => error.name));
    process.exit();`);
  assert.equal(stdout, "127.0.0.1 200 415 400 ReliveError\n");
});
