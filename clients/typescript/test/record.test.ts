import assert from "node:assert/strict";
import { test } from "node:test";

import { modelFetch, record, tool } from "../src/index.js";
import { listener, recorded, server } from "./relive.js";

test("values are kept as they were at the call, with nested calls under their parent", async (t) => {
  const order = { paid: true };
  const load = tool("load", () => order, { writes: false });
  const refund = tool("refund", async (args: { ids: string[] }) => {
    args.ids.pop();
    (await Promise.resolve(load())).paid = false;
  });
  const { turns, tools } = await recorded(t, (session) => session.turn("Hi", () => refund({ ids: ["1"] })));
  const calls = turns[0]?.observations.map((each) => [each.input, each.output, each.parentId, each.captured]);
  assert.deepEqual(calls, [
    [{ ids: ["1"] }, null, undefined, true],
    [{}, { paid: true }, "tool-1", true],
  ]);
  assert.deepEqual(tools, { refund: {}, load: { writes: false, metadata: { "relive.sync": true } } });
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
  const { turns, warnings } = await recorded(t, () => {
    for (const answer of answers) assert.equal(tool("odd", () => answer)(), answer);
  });
  assert.deepEqual(
    turns[0]?.observations.map((each) => each.captured),
    answers.map(() => false),
  );
  assert.match(warnings[0] ?? "", /an answer of odd was not recorded/);
});

test("sessions that overlap keep their calls apart", async (t) => {
  const uploads = await server(t);
  const echo = tool("echo", (args: { id: string }) => Promise.resolve(args.id));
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
