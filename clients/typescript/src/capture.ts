/** Noting how a tool call ends, while its caller gets what it would have got. */

import { type Observation, type Observations, timestamp } from "./observations.js";
import { describe, shared, type ToolCall } from "./scope.js";
import type { ToolOptions } from "./tool.js";
import { isLostInAnswer, spellArguments } from "./values.js";

type Method = (...parameters: unknown[]) => unknown;
type Step = IteratorResult<unknown, unknown>;

export function capture(
  observations: Observations,
  parentId: string | undefined,
  call: ToolCall,
  options: ToolOptions,
  run: () => unknown,
): unknown {
  let begun: Capture | undefined;
  const capture = () => (begun ??= new Capture(observations, parentId, call, options));
  if (call.kind === "GeneratorFunction" || call.kind === "AsyncGeneratorFunction") {
    // None of its code runs until it is read.
    return follow(run() as object, call.kind === "AsyncGeneratorFunction", capture);
  }
  const result = capture().inside(run);
  if (!has(result, "then")) return capture().returned(result);
  return capture().promised(result);
}

class Capture {
  private readonly observation: Observation;
  private readonly items: unknown[] = [];
  /** Its reader stopped it, or sent something in on which the rest may depend. */
  isSteered = false;

  constructor(
    private readonly observations: Observations,
    parentId: string | undefined,
    private readonly call: ToolCall,
    { writes, description, parameters }: ToolOptions,
  ) {
    const [{ notes }, { name }] = [observations, call];
    const input = notes.keep(spellArguments(call.parameters), `an argument of ${name}`);
    this.observation = observations.begin("TOOL", { name, parentId, input });
    const info = { writes, description, parameters, metadata: { "relive.sync": true } };
    if (!notes.tools.has(name)) notes.tools.set(name, notes.keep(info, `the schema of ${name}`) ?? {});
  }

  /** Runs some of the tool's code. */
  inside(code: () => unknown, failed = this.failed): unknown {
    try {
      return shared.scopes.run({ observations: this.observations, parentId: this.observation.id }, code);
    } catch (error) {
      return failed(error);
    }
  }

  promised(result: { then: Method }): unknown {
    delete this.observations.notes.tools.get(this.call.name)?.metadata;
    if (Object.getPrototypeOf(result) === Promise.prototype) {
      this.observations.notes.leftovers.calls.add(this);
      // A handler on the promise itself would hide a rejection that the application does not handle.
      const passedOn = result.then(this.returned, this.failed) as object;
      return Object.assign(passedOn, Object.fromEntries(Object.entries(result)));
    }
    // A query builder runs each time that its `then` is called, so only the application may call it.
    const undo = replace(result, "then", (then, ...handlers) => {
      undo();
      const settled = new Promise((...settle) => this.inside(() => then(...settle)));
      return settled.then(this.returned, this.failed).then(...(handlers as [Method, Method]));
    });
    return result;
  }

  readonly returned = (result: unknown): unknown => {
    this.observations.notes.leftovers.calls.delete(this);
    const isAsync = has(result, Symbol.asyncIterator);
    if (has(result, "next") && (isAsync || has(result, Symbol.iterator))) {
      return follow(result, isAsync, () => this);
    }
    if (isAsync) {
      const undo = replace(result, Symbol.asyncIterator, (open, ...options) => {
        // It may be shared, and then its next reader is no part of this call.
        undo();
        return follow(open(...options) as object, true, () => this);
      });
      return result;
    }
    const output = this.keep(result);
    this.end({ output, captured: output !== undefined });
    return result;
  };

  readonly failed = (error: unknown): never => {
    this.observations.notes.leftovers.calls.delete(this);
    const { type, message } = describe(error);
    this.end({ level: "ERROR", error: message, raised: { type }, captured: true });
    throw error;
  };

  stepped(step: Step, isAsync: boolean): Step {
    if (step.done) this.endStream(isAsync, step.value);
    else this.items.push(this.keep(step.value));
    return step;
  }

  stepFailed(error: unknown, isAsync: boolean): never {
    if (this.endStream(isAsync, undefined)) this.failed(error);
    throw error;
  }

  /** Whether it has a whole answer. */
  private endStream(isAsync: boolean, result: unknown): boolean {
    const returned = this.keep(result);
    if (this.isSteered || this.observation.endTime || [returned, ...this.items].includes(undefined))
      return false;
    const stream = { async: isAsync, returned: returned ?? undefined };
    this.end({ output: this.items, captured: true, metadata: { "relive.stream": stream } });
    return true;
  }

  private keep(value: unknown): unknown {
    return this.observations.notes.keep(value, `an answer of ${this.call.name}`, isLostInAnswer);
  }

  private end(fields: Partial<Observation>): void {
    Object.assign(this.observation, fields, { endTime: timestamp() });
  }
}

function follow(steps: object, isAsync: boolean, capture: () => Capture): object {
  let isStarted = false;
  for (const method of ["next", "return", "throw"]) {
    replace(steps, method, (step, ...given) => {
      if (!isStarted && method !== "next") return step(...given);
      const call = capture();
      call.isSteered ||= method !== "next" || (isStarted && given[0] !== undefined);
      isStarted = true;
      const stepped = (result: unknown) => call.stepped(result as Step, isAsync);
      const failed = (error: unknown) => call.stepFailed(error, isAsync);
      const result = call.inside(() => step(...given), failed);
      return isAsync ? Promise.resolve(result).then(stepped, failed) : stepped(result);
    });
  }
  return steps;
}

function has<Key extends PropertyKey>(value: unknown, key: Key): value is Record<Key, Method> {
  const canHave = (typeof value === "object" && value !== null) || typeof value === "function";
  return canHave && key in value && typeof Reflect.get(value, key) === "function";
}

/** In place, so that the object keeps its identity and class. A frozen one stays uncaptured. */
function replace(owner: object, key: PropertyKey, by: (old: Method, ...given: unknown[]) => unknown) {
  const [old, own] = [Reflect.get(owner, key) as unknown, Reflect.getOwnPropertyDescriptor(owner, key)];
  if (typeof old === "function") {
    const value: Method = (...given) => by((old as Method).bind(owner), ...given);
    Reflect.defineProperty(owner, key, { value, configurable: true, writable: true });
  }
  return () => (own ? Reflect.defineProperty(owner, key, own) : Reflect.deleteProperty(owner, key));
}
