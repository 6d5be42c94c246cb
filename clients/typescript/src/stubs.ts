/** Putting a call to a replay's stubs, and giving the answer in the form that the real tool would. */

import { fetchNow } from "./blocking.js";
import { describe, ReliveError, type Replay, shared, type ToolCall } from "./scope.js";
import { spellArguments } from "./values.js";

interface StubReply {
  output?: unknown;
  error?: { type: string; message: string };
  /** Then `output` lists what a generator yielded. */
  stream?: { async?: boolean; returned?: unknown };
}

const HEADERS = { "content-type": "application/json" };

export function stubbed(replay: Replay, call: ToolCall): unknown {
  const url = urlOf(replay, call);
  const ask = () => {
    const asked = request(replay, "POST", url, spellArguments(call.parameters), call.name);
    replay.leftovers?.calls.add(asked);
    return asked.finally(() => replay.leftovers?.calls.delete(asked));
  };
  const askNow = () => postNow(replay, url, spellArguments(call.parameters), call.name);
  const steps = (reply: StubReply) => yielding(replay, call, reply);
  const result = (reply: StubReply) => {
    if (!reply.stream) return outcome(reply);
    return reply.stream.async ? asAsync(() => steps(reply)) : steps(reply);
  };
  // A generator that nobody reads does nothing, so it makes no call.
  if (call.kind === "AsyncGeneratorFunction") return asAsync(async () => steps(await ask()));
  if (call.kind === "GeneratorFunction") return lazily(() => steps(askNow()));
  const isSync = call.kind !== "AsyncFunction" && replay.syncTools?.includes(call.name);
  return isSync ? result(askNow()) : ask().then(result);
}

/** Relive answers a model's call itself, unless it knows that the agent has a stub for that tool. */
export async function declareTools(replay: Replay): Promise<void> {
  const names = [...shared.tools];
  if (names.length === (replay.declared ?? 0)) return;
  await request(replay, "POST", replay.toolsUrl, names, "the tools' names");
  replay.declared = names.length;
}

/** The real tool would have been left half-way. */
export async function reportUnfinished(replay: Replay): Promise<void> {
  for (const call of replay.unfinished ?? [])
    await request(replay, "DELETE", urlOf(replay, call), {}, call.name);
}

function urlOf(replay: Replay, { name }: ToolCall): string {
  return `${replay.toolsUrl}/${encodeURIComponent(name)}`;
}

function outcome({ error, output }: StubReply): unknown {
  if (error) throw Object.assign(new Error(error.message), { name: error.type });
  return output;
}

/** An answer that no generator gave, such as one from a log, is the only item. */
function yielding(replay: Replay, call: ToolCall, reply: StubReply): Generator {
  const { stream, error } = reply;
  if (stream) (replay.unfinished ??= new Set()).add(call);
  return (function* () {
    for (const item of stream ? (reply.output as unknown[]) : [outcome(reply)]) {
      if (((yield item) as unknown) !== undefined) {
        throw (replay.lostCall ??= new ReliveError(
          `${call.name} was sent a value, which no recording answers`,
        ));
      }
    }
    replay.unfinished?.delete(call);
    return outcome({ error, output: stream?.returned });
  })();
}

function* lazily(start: () => Generator): Generator {
  return (yield* start()) as unknown;
}

async function* asAsync(start: () => Generator | Promise<Generator>): AsyncGenerator {
  return (yield* await start()) as unknown;
}

async function request(replay: Replay, method: string, url: string, body: unknown, what: string) {
  try {
    const response = await fetch(url, { method, headers: HEADERS, body: JSON.stringify(body) });
    return read(response.status, await response.text());
  } catch (cause) {
    throw lost(replay, what, cause);
  }
}

function postNow(replay: Replay, url: string, body: unknown, what: string): StubReply {
  try {
    const { status, text } = fetchNow(url, { method: "POST", headers: HEADERS, body: JSON.stringify(body) });
    return read(status, text);
  } catch (cause) {
    throw lost(replay, what, cause);
  }
}

function read(status: number, text: string): StubReply {
  const reply = JSON.parse(text) as StubReply;
  if (status !== 200 || !(reply.error ?? "output" in reply)) {
    throw new Error(reply.error?.message ?? `HTTP ${status}, with no answer`);
  }
  return reply;
}

function lost(replay: Replay, what: string, cause: unknown): ReliveError {
  // Node's fetch keeps the reason one level down.
  const reason = describe((cause as Error).cause ?? cause).message;
  const error = new ReliveError(`${what} could not be put to the replay's stubs: ${reason}`, { cause });
  replay.lostCall ??= error;
  return error;
}
