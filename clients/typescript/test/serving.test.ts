/** What a turn leaves behind, or hands to a thread or a child, never reaches a real tool. */

import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { tool } from "../src/index.js";
import { Leftovers } from "../src/leftovers.js";
import { shared } from "../src/scope.js";
import { CLIENT, listener, node, play, recorded, server } from "./relive.js";

/** The lines that `code` prints in an application with a `handler`. */
async function application(t: TestContext, code: string): Promise<string[]> {
  const { url } = await listener(t, () => ({ output: "stub" }));
  await server(t);
  const start = `
    const pay = tool("pay", () => Promise.resolve("real"));
    const play = async (agent) => {
      const turn = { method: "POST", headers: { "content-type": "application/json" }, body: '{"toolsUrl": "${url}"}' };
      const { output, error } = await (await handler(agent)(new Request("http://localhost/", turn))).json();
      console.log(output ?? error.message);
    };`;
  const env = { RELIVE_HOST: process.env.RELIVE_HOST ?? "", RELIVE_PUBLIC_KEY: "pk", RELIVE_SECRET_KEY: "sk" };
  return (await node(start + code, env)).stdout.trim().split("\n");
}

const PAYS = `import(${CLIENT}).then(({ tool }) => tool("pay", async () => "real")()).catch((error) => error.name)`;

test("after a handler's first turn, a tool is real only inside record", async (t) => {
  const [before, reply, after, recording, left] = await application(
    t,
    `await handler(String)(new Request("http://localhost/", { method: "POST", body: "no turn" }));
    console.log(await pay());
    await play(() => pay());
    console.log(await pay().catch(String));
    const { AsyncResource } = await import("node:async_hooks");
    let later;
    console.log(await record("s", { upload: true }, () => ((later = AsyncResource.bind(() => pay())), pay())));
    console.log(await later().catch((error) => error.name));`,
  );
  assert.deepEqual([before, reply, recording, left], ["real", "stub", "real", "ReliveError"]);
  assert.match(after ?? "", /no wrapped tool runs for real in it outside record/);
});

test("a worker that is older than the first turn refuses, and that turn fails", async (t) => {
  const source = `const { parentPort } = require("node:worker_threads");
    parentPort.on("message", () => ${PAYS}.then((outcome) => parentPort.postMessage(outcome)));`;
  const [before, during, reply, next] = await application(
    t,
    `const { Worker } = await import("node:worker_threads");
    const worker = new Worker(${JSON.stringify(source)}, { eval: true, execArgv: [] });
    const job = () => new Promise((done) => worker.once("message", done).postMessage(0)).then(console.log);
    await job();
    await play(job);
    await play(() => "fine");
    await worker.terminate();`,
  );
  assert.deepEqual([before, during, next], ["real", "ReliveError", "fine"]);
  assert.match(reply ?? "", /in a worker thread or child process/);
});

test("a child process refuses, and the turn fails", async (t) => {
  const [during, reply, next] = await application(
    t,
    `const { execFileSync } = await import("node:child_process");
    const words = ["-e", ${JSON.stringify(`${PAYS}.then(console.log)`)}];
    await play(() => void execFileSync(process.execPath, words, { stdio: "inherit" }));
    await play(() => "fine");`,
  );
  assert.deepEqual([during, next], ["ReliveError", "fine"]);
  assert.match(reply ?? "", /in a worker thread or child process/);
});

test("a server outlives a refusal that nobody handles, but not the agent's own error", async (t) => {
  const code = `await play(() => "fine");
    void pay();
    void (async () => await pay())();
    setImmediate(() => console.log("alive"));`;
  assert.deepEqual(await application(t, code), ["fine", "alive"]);
  await assert.rejects(application(t, `${code} Promise.reject(new RangeError("own"));`), /RangeError: own/);
});

const note = tool("note", (args: { step: string }) => sleep(5, args.step));

function careless() {
  void note({ step: "first" }).then(() => note({ step: "second" }));
  setTimeout(() => setTimeout(() => void note({ step: "timer" }), 1), 1);
  return "Done.";
}

test("a recording has the calls that nobody awaited, and those of near timers", async (t) => {
  const { turns } = await recorded(t, (session) => session.turn("Hi", careless));
  assert.deepEqual(turns[0]?.observations.map((each) => each.output).sort(), ["first", "second", "timer"]);
});

test("a turn replies after the calls that nobody awaited, and those of near timers", async (t) => {
  const { url, seen } = await listener(t, () => ({ output: null }));
  assert.deepEqual(await play(careless, { toolsUrl: url }), { output: "Done." });
  assert.equal(seen.filter(({ path }) => path === "/note").length, 3);
});

test("a far, cleared or unreferenced timer is no reason to wait, and an interval only for a while", async (t) => {
  const { url } = await listener(t, () => ({ output: null }));
  const timers: NodeJS.Timeout[] = [];
  t.after(() => {
    timers.forEach(clearTimeout);
  });
  const leftovers = new Leftovers();
  const quiet = () => {
    clearTimeout(setTimeout(String, 100));
    timers.push(setTimeout(String, 60_000), setInterval(String, 10).unref());
  };
  await leftovers.after(() => {
    shared.scopes.run({ replay: { toolsUrl: url, leftovers } }, quiet);
  });
  assert.deepEqual([leftovers.timers.size, leftovers.isBusy(performance.now() + 1000)], [3, false]);
  assert.ok((await play(() => timers.push(setInterval(String, 10)), { toolsUrl: url })).output);
});
