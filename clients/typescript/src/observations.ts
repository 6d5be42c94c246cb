/** The calls of one turn, spelled as in a Relive fixture. */

import { Leftovers } from "./leftovers.js";
import { isContainer, nameOf } from "./values.js";

export interface Observation {
  id: string;
  type: "TOOL" | "GENERATION";
  name?: string;
  parentId?: string | undefined;
  level?: "ERROR";
  input?: unknown;
  output?: unknown;
  /** False until the answer is known, and for one that JSON cannot hold. */
  captured: boolean;
  error?: string;
  raised?: { type: string };
  startTime: string;
  endTime?: string;
  metadata?: Record<string, unknown>;
}

/** What a session knows beside its turns. */
export class Notes {
  readonly tools = new Map<string, { metadata?: unknown }>();
  readonly warnings = new Set<string>();
  readonly leftovers = new Leftovers();
  calls = 0;
  /** A queue that was started inside `record` keeps its async context after that. */
  isOver = false;

  /** A copy of a value as it is now, or undefined, with a warning, if JSON cannot hold it. */
  keep(value: unknown, what: string, isLost = isContainer): unknown {
    try {
      return JSON.parse(toJson(value, isLost), escapeTags);
    } catch (error) {
      this.warnings.add(`${what} was not recorded: ${error instanceof Error ? error.message : "not JSON"}`);
      return undefined;
    }
  }
}

export class Observations {
  readonly all: Observation[] = [];
  /** Model replies that are still arriving. */
  readonly arriving: Promise<unknown>[] = [];

  constructor(readonly notes = new Notes()) {}

  begin(type: Observation["type"], fields: Partial<Observation>): Observation {
    const id = `${type.toLowerCase()}-${++this.notes.calls}`;
    const observation = { id, type, captured: false, startTime: timestamp(), ...fields };
    this.all.push(observation);
    return observation;
  }
}

/** With microseconds, since calls are put in order by it. */
export function timestamp(): string {
  const microseconds = Math.floor((performance.timeOrigin + performance.now()) * 1000);
  const rest = String(microseconds % 1000).padStart(3, "0");
  return new Date(Math.floor(microseconds / 1000)).toISOString().replace("Z", `${rest}Z`);
}

/** Throws where `JSON.stringify` would silently lose the content, as it does for a Map or a stream. */
export function toJson(value: unknown, isLost = isContainer): string {
  return JSON.stringify(value ?? null, (_, item: unknown) => {
    if (isLost(item)) throw new TypeError(`JSON cannot hold ${nameOf(item)}`);
    return item;
  });
}

/** A fixture reads an object such as `{"$date": ...}` as a typed value, unless it is spelled as pairs. */
function escapeTags(_: string, item: unknown): unknown {
  const entries = item instanceof Object ? Object.entries(item) : [];
  return entries.length === 1 && entries[0]?.[0].startsWith("$") ? { $dict: entries } : item;
}

/** An agent's reply. One that is streamed is read to its end, and pieces of text are joined. */
export async function wholeReply(reply: unknown): Promise<unknown> {
  if (!(reply instanceof Object && Symbol.asyncIterator in reply)) return reply;
  const pieces: unknown[] = [];
  for await (const piece of reply as AsyncIterable<unknown>) pieces.push(piece);
  return pieces.every((piece) => typeof piece === "string") ? pieces.join("") : pieces;
}
