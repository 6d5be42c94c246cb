import assert from "node:assert/strict";
import { Readable } from "node:stream";
import { test } from "node:test";

import { tool } from "../src/index.js";
import { spellArguments } from "../src/values.js";
import { listener, play, recorded } from "./relive.js";

class Sealed {
  readonly #cents = 40;
  read() {
    return this.#cents;
  }
}

class Money extends Sealed {
  get cents() {
    return this.read();
  }
}

class Price extends Money {
  currency = "EUR";
}

class Point {
  x = 1;
}

class Endless {
  get next() {
    return new Endless();
  }
}

const cycle: unknown[] = [];
cycle.push(cycle, cycle);

const SPELLINGS: [unknown, unknown][] = [
  [new Set([1, NaN]), { Set: [1, { Number: "NaN" }] }],
  [new Map([["a", -Infinity]]), { Map: { a: { Number: "-Infinity" } } }],
  [new Map([[1, 2]]), { Map: [[1, 2]] }],
  [new URLSearchParams("a=1&b=2&b=3"), { URLSearchParams: { a: "1", b: ["2", "3"] } }],
  [9007199254740993n, { BigInt: "9007199254740993" }],
  [new Uint8Array([0, 1, 2]).subarray(1), { Uint8Array: "AQI=" }],
  [new RangeError("no"), { name: "RangeError", message: "no" }],
  [new Price(), { currency: "EUR", cents: 40 }],
  [Object.assign(new Money(), { toJSON: () => "40c" }), "40c"],
  [[new Sealed()], [{ "relive.unseen": "Sealed" }]],
  [Readable.from([]), { "relive.unseen": "Readable" }],
  [new Blob(["a"]), { "relive.unseen": "Blob" }],
  [new Endless(), { "relive.unseen": "Endless" }],
  [cycle, { "relive.unseen": "Array" }],
];

test("an argument has one faithful spelling, in a recording and in a replay", async (t) => {
  const pay = tool("pay", (args: object) => Promise.resolve(Object.keys(args)));
  const agent = async () => {
    for (const [value] of SPELLINGS) await pay({ to: "ann", value });
  };
  const expected = SPELLINGS.map(([, value]) => ({ to: "ann", value }));
  const { turns } = await recorded(t, agent);
  assert.deepEqual(
    turns[0]?.observations.map((each) => each.input),
    expected,
  );
  const { url, seen } = await listener(t, () => ({ output: null }));
  await play(agent, { toolsUrl: url });
  assert.deepEqual(
    seen.slice(1).map(({ body }) => JSON.parse(body.toString()) as unknown),
    expected,
  );
});

test("what JSON holds is spelled as JSON spells it", () => {
  const list = [undefined, String, null, new Date(0), Buffer.from("a"), new Point(), Object("a"), {}];
  const args = { list, gone: undefined, callback: String, ...(JSON.parse('{"__proto__": 1}') as object) };
  assert.equal(JSON.stringify(spellArguments([args])), JSON.stringify(args));
});

test("further parameters count if they are primitives", () => {
  assert.deepEqual(spellArguments([{ to: "ann" }, 40, { context: 1 }, undefined, null]), {
    to: "ann",
    argument2: 40,
    argument5: null,
  });
  assert.deepEqual(spellArguments(["ann", 40]), { argument1: "ann", argument2: 40 });
  assert.deepEqual(spellArguments([{ argument2: 1 }, 2]), { argument1: { argument2: 1 }, argument2: 2 });
});

test("an answer that JSON would change is not recorded", async (t) => {
  const lost = [new Money(), new Price(), [new Sealed()], { total: NaN }, Infinity, new Error("no")];
  const kept = [new Point(), new Date(0), {}];
  const { turns, warnings } = await recorded(t, () => {
    for (const answer of [...lost, ...kept]) tool("odd", () => answer)();
  });
  assert.deepEqual(
    turns[0]?.observations.map((each) => each.captured),
    [...lost.map(() => false), ...kept.map(() => true)],
  );
  assert.ok(warnings.includes("an answer of odd was not recorded: JSON cannot hold Money"));
});
