/** The async context that says whether a call is live, being recorded or being replayed. */

import { AsyncLocalStorage } from "node:async_hooks";
import { inspect } from "node:util";

import type { Leftovers } from "./leftovers.js";
import type { Observations } from "./observations.js";

/** Relive could not do its part: the stubs or the server are out of reach, or a setting is wrong. */
export class ReliveError extends Error {
  override name = "ReliveError";
}

/** A message in the shape of OpenAI's chat API. */
export interface Message {
  role: "user" | "assistant" | "tool";
  content: unknown;
  tool_calls?: { id: string; type: "function"; function: { name: string; arguments: string } }[];
  tool_call_id?: string;
}

/** What Relive sends for each user message. `Prompt` is whatever was recorded as one, usually text. */
export interface Turn<Prompt = string> {
  /** The case's name. */
  case: string;
  /** New for each attempt at the case. Keep any memory of the conversation under it. */
  session: string;
  /** Counts from 0. */
  turn: number;
  prompt: Prompt;
  /** The earlier user messages and replies. */
  history: { role: "user" | "assistant"; content: string }[];
  /** The same with the tool calls and their answers. */
  messages: Message[];
  /** When the turn was recorded, in ISO 8601. */
  now: string;
  toolsUrl: string;
  /** The tools whose recorded results came without a promise. */
  syncTools: string[];
  mcpUrl: string;
  /** The base URL for a model's client: the recorded model, or the way to the live one. */
  modelUrl: string;
}

export interface Replay {
  toolsUrl: string;
  modelUrl?: string;
  now?: string;
  syncTools?: string[];
  leftovers?: Leftovers;
  /** The streamed answers that the agent has not simply read to their end. */
  unfinished?: Set<ToolCall>;
  /** How many of the wrapped tools Relive has been told of. */
  declared?: number;
  /** A call that Relive never saw. It fails the turn, since frameworks swallow what a tool throws. */
  lostCall?: ReliveError;
}

export interface ToolCall {
  name: string;
  /** The function's kind, such as `AsyncFunction`. */
  kind: string;
  parameters: unknown[];
}

export interface Scope {
  replay?: Replay;
  /** Where calls are noted. */
  observations?: Observations;
  /** The tool whose real code is running. */
  parentId?: string;
}

interface Shared {
  scopes: AsyncLocalStorage<Scope>;
  running: Set<Replay>;
  /** The names of the wrapped tools. */
  tools: Set<string>;
  /** Those that a turn has said give no promise. */
  syncTools: Set<string>;
  /** Set once this thread serves replays. Child processes note their refused calls there. */
  refusalsFile?: string;
  /** It serves from within an application, which may also record between turns. */
  hasHandler?: boolean;
}

// A bundler may load this package twice, and both copies must see the same replay.
const globals = globalThis as { [key: symbol]: Shared | undefined };
export const shared = (globals[Symbol.for("relive.scope")] ??= {
  scopes: new AsyncLocalStorage<Scope>(),
  running: new Set<Replay>(),
  tools: new Set<string>(),
  syncTools: new Set<string>(),
});

/** The replay of this async context, or else the one that started this process. */
export function currentReplay(): Replay | undefined {
  const tied = shared.scopes.getStore()?.replay;
  const { RELIVE_TOOLS_URL: toolsUrl, RELIVE_MODEL_URL: modelUrl } = process.env;
  if (tied ?? !toolsUrl) return tied;
  return [...shared.running].find((replay) => replay.toolsUrl === toolsUrl) ?? { toolsUrl, modelUrl };
}

/** The real time, and inside a replay the time at which the running turn was recorded. */
export function now(): Date {
  return new Date(currentReplay()?.now ?? Date.now());
}

export function describe(error: unknown): { type: string; message: string } {
  return error instanceof Error
    ? { type: error.name, message: error.message }
    : { type: "Error", message: typeof error === "string" ? error : inspect(error) };
}
