import { type Observations, timestamp, toJson } from "./observations.js";
import { currentReplay, describe, refuseIfUntied, ReliveError, type Replay, shared } from "./scope.js";

export interface ToolOptions {
  /** True if it changes something, and false if it only reads. */
  writes?: boolean;
  description?: string;
  /** The JSON Schema of its arguments. Its defaults count when calls are matched. */
  parameters?: Record<string, unknown>;
}

interface StubReply {
  output?: unknown;
  error?: { type: string; message: string };
}

/**
 * Wraps a function so that it runs normally, is captured inside `record`, and is stubbed in a replay.
 *
 * Its first parameter is the object of arguments. Any others are passed on, and are not recorded.
 */
export function tool<Parameters extends [object?] | [object, ...unknown[]], Result>(
  name: string,
  run: (...parameters: Parameters) => Result,
  options: ToolOptions = {},
): (...parameters: Parameters) => Promise<Awaited<Result>> {
  shared.tools.add(name);
  return async (...parameters): Promise<Awaited<Result>> => {
    const args: unknown = parameters[0] ?? {};
    const replay = currentReplay();
    if (replay) return (await askStubs(replay, name, args)) as Awaited<Result>;
    refuseIfUntied(name, () => true);
    const observations = shared.scopes.getStore()?.observations;
    if (!observations) return await run(...parameters);
    const { writes, description, parameters: schema } = options;
    const info = observations.notes.keep(
      { writes, description, parameters: schema },
      `the schema of ${name}`,
    );
    observations.notes.tools.set(name, info);
    return await capture(observations, name, args, () => run(...parameters));
  };
}

/** Relive answers a model's call itself, unless it knows that the agent has a stub for that tool. */
export async function declareTools(replay: Replay): Promise<void> {
  const names = [...shared.tools];
  if (names.length === (replay.declared ?? 0)) return;
  await post(replay, replay.toolsUrl, names, "the tools' names");
  replay.declared = names.length;
}

async function askStubs(replay: Replay, name: string, args: unknown): Promise<unknown> {
  const reply = await post(replay, `${replay.toolsUrl}/${encodeURIComponent(name)}`, args, name);
  if (reply.error) throw Object.assign(new Error(reply.error.message), { name: reply.error.type });
  return reply.output;
}

async function post(replay: Replay, url: string, body: unknown, what: string): Promise<StubReply> {
  try {
    const response = await fetch(url, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: toJson(body),
    });
    const reply = (await response.json()) as StubReply;
    if (!response.ok || !(reply.error ?? "output" in reply)) {
      throw new Error(reply.error?.message ?? `HTTP ${response.status}, with no answer`);
    }
    return reply;
  } catch (cause) {
    // Node's fetch keeps the reason one level down.
    const reason = describe((cause as Error).cause ?? cause).message;
    const error = new ReliveError(`${what} could not be put to the replay's stubs: ${reason}`, { cause });
    replay.lostCall ??= error;
    throw error;
  }
}

async function capture<Result>(
  observations: Observations,
  name: string,
  args: unknown,
  run: () => Result,
): Promise<Awaited<Result>> {
  const { notes } = observations;
  const isObject = typeof args === "object" && !Array.isArray(args);
  if (!isObject) notes.warnings.add(`${name} must take one object of arguments, so they were not recorded`);
  const call = observations.begin("TOOL", {
    name,
    parentId: shared.scopes.getStore()?.parentId,
    input: isObject ? notes.keep(args, `an argument of ${name}`) : undefined,
  });
  try {
    const result = await shared.scopes.run({ observations, parentId: call.id }, run);
    call.output = notes.keep(result, `an answer of ${name}`);
    call.captured = call.output !== undefined;
    return result;
  } catch (error) {
    const { type, message } = describe(error);
    Object.assign(call, { level: "ERROR", error: message, raised: { type }, captured: true });
    throw error;
  } finally {
    call.endTime = timestamp();
  }
}
