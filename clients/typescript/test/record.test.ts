import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";
import { gunzipSync } from "node:zlib";

import { modelFetch, record, type Session, tool } from "../src/index.js";
import type { Observation } from "../src/observations.js";
import { listener } from "./relive.js";

interface Fixture {
  warnings: string[];
  tools: Record<string, unknown>;
  turns: { input?: unknown; output?: unknown; error?: string; observations: Observation[] }[];
}

async function server(t: TestContext, status = 200) {
  const { url, seen } = await listener(t, () => ({}), status);
  Object.assign(process.env, { RELIVE_HOST: url, RELIVE_PUBLIC_KEY: "pk", RELIVE_SECRET_KEY: "sk" });
  t.after(() => delete process.env.RELIVE_HOST);
  return () => seen.map(({ body }) => JSON.parse(gunzipSync(body).toString()) as Fixture);
}

async function recorded(t: TestContext, body: (session: Session) => unknown): Promise<Fixture> {
  const uploads = await server(t);
  await record("s", { upload: true }, body).catch(() => undefined);
  return uploads()[0] ?? assert.fail("nothing was uploaded");
}

test("values are kept as they were at the call, with nested calls under their parent", async (t) => {
  const order = { paid: true };
  const load = tool("load", () => order, { writes: false });
  const refund = tool("refund", async (args: { ids: string[] }) => {
    args.ids.pop();
    (await load()).paid = false;
  });
  const { turns, tools } = await recorded(t, (session) => session.turn("Hi", () => refund({ ids: ["1"] })));
  const calls = turns[0]?.observations.map((each) => [each.input, each.output, each.parentId, each.captured]);
  assert.deepEqual(calls, [
    [{ ids: ["1"] }, null, undefined, true],
    [{}, { paid: true }, "tool-1", true],
  ]);
  assert.deepEqual(tools, { refund: {}, load: { writes: false } });
});

test("an error reaches the agent, and the session is saved all the same", async (t) => {
  const uploads = await server(t);
  const fail = tool("fail", () => Promise.reject(new RangeError("no")));
  await assert.rejects(
    record("s", { upload: true }, (session) => session.turn("Hi", fail)),
    RangeError,
  );
  const turn = uploads()[0]?.turns[0];
  assert.deepEqual([turn?.error, turn?.observations[0]?.raised], ["RangeError: no", { type: "RangeError" }]);
});

test("an answer that JSON cannot hold is passed on, and is not captured", async (t) => {
  const cycle: unknown[] = [];
  cycle.push(cycle);
  const answers = [new Map([[1, 2]]), { big: 1n }, cycle, { inner: new Set() }];
  const { turns, warnings } = await recorded(t, async () => {
    for (const answer of answers) assert.equal(await tool("odd", () => answer)(), answer);
  });
  assert.deepEqual(
    turns[0]?.observations.map((each) => each.captured),
    answers.map(() => false),
  );
  assert.match(warnings[0] ?? "", /an answer of odd was not recorded/);
});

test("sessions that overlap keep their calls apart", async (t) => {
  const uploads = await server(t);
  const echo = tool("echo", (args: { id: string }) => args.id);
  const talk = (id: string) =>
    record(id, { upload: true }, (session) =>
      session.turn(id, async () => (await echo({ id })) + (await echo({ id }))),
    );
  assert.deepEqual(await Promise.all([talk("a"), talk("b")]), ["aa", "bb"]);
  const outputs = uploads().map(({ turns }) => turns[0]?.observations.map((each) => each.output).join(""));
  assert.deepEqual(outputs.sort(), ["aa", "bb"]);
});

test("a model call is kept without its headers or query", async (t) => {
  const { url } = await listener(t, () => "reply");
  const request = { method: "POST", headers: { authorization: "key" }, body: "{}" };
  const { turns } = await recorded(t, async () => {
    assert.equal(await (await modelFetch(new Request(`${url}/v1/messages?key=1`, request))).json(), "reply");
  });
  assert.deepEqual(turns[0]?.observations[0]?.metadata, {
    "relive.http": { path: "/v1/messages", request: "{}", status: 200, response: '"reply"' },
  });
});

test("a wrong setting is reported before the agent runs", async () => {
  const never = () => assert.fail("the agent ran");
  await assert.rejects(record("s", {}, never), /nowhere to save/);
  await assert.rejects(record("s", { upload: true }, never), /set RELIVE_HOST/);
  await assert.rejects(record("s", { upload: true, redact: ["email"] }, never), /pass file/);
});

test("a session that cannot be saved throws, unless onError takes the error", async (t) => {
  await server(t, 412);
  await assert.rejects(record("s", { upload: true }, String), /has a session with this id/);
  const errors: unknown[] = [];
  const onError = (error: unknown) => errors.push(error);
  assert.equal(await record("s", { file: "s.json", command: ["./absent"], onError }, () => 1), 1);
  assert.match(String(errors), /put relive on the PATH/);
});
