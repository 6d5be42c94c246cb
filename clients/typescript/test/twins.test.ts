/** Outside a replay, a wrapped function does all that its bare twin does. */

import assert from "node:assert/strict";
import { Readable } from "node:stream";
import { test } from "node:test";
import { setImmediate as tick } from "node:timers/promises";

import { tool } from "../src/index.js";
import { recorded } from "./relive.js";

type Wrap = <Run extends (...parameters: never[]) => unknown>(run: Run) => Run;
type Note = (...seen: unknown[]) => void;

const bare: Wrap = (run) => run;
const wrapped: Wrap = (run) => tool("t", run as never) as never;

function counters(note: Note) {
  function* count(args: { to: number }): Generator<number, string, unknown> {
    note("began");
    try {
      for (let number = 1; number <= args.to; number++) note("got", yield number);
    } catch (error) {
      note("caught", error);
      yield -1;
    } finally {
      note("cleaned up");
    }
    if (args.to > 2) throw new RangeError("too far");
    return "done";
  }
  async function* countLater(args: { to: number }) {
    await tick();
    return yield* count(args);
  }
  return [
    count,
    countLater,
    (args: { to: number }) => count(args),
    (args: { to: number }) => countLater(args),
  ];
}

const STEPS = [
  "",
  "next next next next",
  "next send next",
  "next throw next",
  "next return next",
  "return",
  "throw",
];

const scenes: Record<string, (wrap: Wrap, note: Note) => unknown> = {
  "name, length, kind and properties"(wrap, note) {
    const tagged = Object.assign((a: object, b: number) => [a, b], { label: "x" });
    for (const run of [tagged, async () => tick(), ...counters(note)].map(wrap)) {
      note(run.name, run.length, run.constructor.name, Object.entries(run));
    }
  },
  "a method's this, parameters and sync result"(wrap, note) {
    const shop = {
      fee: 2,
      total: wrap(function (this: { fee: number }, args: { price: number }, times: number) {
        return args.price * times + this.fee;
      }),
    };
    note(shop.total({ price: 10 }, 3));
  },
  async errors(wrap, note) {
    const error = new RangeError("no");
    assert.throws(
      wrap(() => {
        throw error;
      }),
      (thrown) => thrown === error,
    );
    note(await wrap(() => Promise.reject(error))().catch((thrown: unknown) => thrown === error));
  },
  async "a promise's own properties, and a query that runs only when awaited"(wrap, note) {
    note(wrap(() => Object.assign(Promise.resolve(1), { id: 7 }))().id);
    const query = {
      then(resolve: (rows: number[]) => void) {
        note("ran");
        resolve([1]);
      },
    };
    const given = wrap(() => query)();
    await tick();
    note(given === query);
    note(await given, Object.keys(query));
  },
  async "streams of other classes"(wrap, note) {
    const stream = Readable.from(["a", "b"]);
    const given = await wrap(() => Promise.resolve(stream))();
    note(given === stream);
    for await (const piece of given) note(piece);
    note(await new Response(wrap(() => new Blob(["web"]).stream())()).text());
  },
  async generators(wrap, note) {
    for (const [run, steps, to] of counters(note).flatMap((run) =>
      STEPS.flatMap((steps) => [2, 3].map((to) => [wrap(run), steps, to] as const)),
    )) {
      const counter = run({ to });
      note("made", Object.prototype.toString.call(counter), Object.keys(counter));
      for (const step of steps.split(" ").filter(Boolean)) {
        try {
          const method = (step === "send" ? "next" : step) as "next";
          const result = counter[method](step === "next" ? undefined : step);
          note(result instanceof Promise, await result);
        } catch (error) {
          note("threw", String(error));
        }
      }
    }
  },
};

for (const [name, scene] of Object.entries(scenes)) {
  test(`as the bare twin: ${name}`, async (t) => {
    const watch = async (wrap: Wrap) => {
      const seen: unknown[] = [];
      await scene(wrap, (...each) => seen.push(each));
      return seen;
    };
    const expected = await watch(bare);
    assert.deepEqual(await watch(wrapped), expected);
    let whileRecording: unknown;
    await recorded(t, async () => (whileRecording = await watch(wrapped)));
    assert.deepEqual(whileRecording, expected);
  });
}

test("a generator has an answer only if it was simply read to its end", async (t) => {
  const { turns } = await recorded(t, async () => {
    const [count, countLater] = counters(() => undefined).map(wrapped);
    assert.ok(count && countLater);
    void count({ to: 1 });
    for await (const number of countLater({ to: 2 })) assert.ok(number);
    for await (const number of countLater({ to: 2 })) if (number) break;
    const steered = count({ to: 1 });
    for (const sent of [undefined, "sent"]) await steered.next(sent);
    for await (const number of count({ to: 3 })) assert.ok(number);
  });
  assert.deepEqual(
    turns[0]?.observations.map(({ captured, output, error, metadata }) => [
      captured,
      output,
      error,
      metadata,
    ]),
    [
      [true, [1, 2], undefined, { "relive.stream": { async: true, returned: "done" } }],
      [false, undefined, undefined, undefined],
      [false, undefined, undefined, undefined],
      [true, [1, 2, 3], "too far", { "relive.stream": { async: false } }],
    ],
  );
});
