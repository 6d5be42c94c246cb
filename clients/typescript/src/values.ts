/** A call's arguments as JSON, and what JSON would lose of an answer. */

import { types } from "node:util";

/** Relive lets no call pass that has this key in an argument that it compares. */
const UNSEEN = "relive.unseen";
// Relive's own limit. A cycle ends here too, as does a getter that makes a new instance each time.
const MOST_LEVELS = 200;

/** The one spelling for a recording and a replay. It is only compared, and never read back. */
export function spellArguments([first, ...rest]: unknown[]): Record<string, unknown> {
  const main = spellOrMark(first ?? {}, 0);
  // An object here is a framework's context.
  const others = rest.flatMap((each, index): [string, unknown][] =>
    each === undefined || Object(each) === each ? [] : [[`argument${index + 2}`, spell(each, 1)]],
  );
  const isTable = isObject(main) && !Array.isArray(main) && !others.some(([name]) => name in main);
  return { ...(isTable ? main : { argument1: main }), ...Object.fromEntries(others) };
}

/** Whether JSON would silently make something else of it. */
export function isLostInAnswer(value: unknown): boolean {
  if (isContainer(value) || types.isNativeError(value)) return true;
  if (typeof value === "number") return !Number.isFinite(value);
  if (!isObject(value) || Array.isArray(value) || isPlain(value) || types.isBoxedPrimitive(value))
    return false;
  return !Object.keys(value).length || getters(value).length > 0;
}

/** Such as a Map, a stream or a promise, whose content is in no field. */
export function isContainer(value: unknown): boolean {
  if (!isObject(value) || Array.isArray(value)) return false;
  const kinds = [Promise, Request, Response, Blob];
  return (
    Symbol.iterator in value || Symbol.asyncIterator in value || kinds.some((kind) => value instanceof kind)
  );
}

export function nameOf(value: unknown): string {
  if (!isObject(value)) return String(value);
  return (value.constructor as { name?: string } | undefined)?.name ?? "Object";
}

function spellOrMark(value: unknown, level: number): unknown {
  try {
    return spell(value, level);
  } catch {
    return { [UNSEEN]: nameOf(value) };
  }
}

function spell(given: unknown, level: number): unknown {
  if (level >= MOST_LEVELS - 2) throw new RangeError("nested too deeply");
  const toJSON = (given as { toJSON?: unknown } | null | undefined)?.toJSON;
  const shown: unknown = typeof toJSON === "function" ? toJSON.call(given, "") : given;
  const value = types.isBoxedPrimitive(shown) ? (shown as object).valueOf() : shown;
  if (typeof value === "bigint") return { BigInt: String(value) };
  if (typeof value === "symbol") return { Symbol: value.description ?? "" };
  if (typeof value === "number" && !Number.isFinite(value)) return { Number: String(value) };
  if (typeof value === "function") return undefined;
  if (!isObject(value)) return value;
  if (Array.isArray(value)) return Array.from(value, (item) => spell(item, level + 1) ?? null);
  const content = contentOf(value);
  if (!content) return { [UNSEEN]: nameOf(value) };
  // One argument that cannot be read must not hide the others.
  const each = level ? spell : spellOrMark;
  const fields = content.map(([name, item]) => [name, each(item, level + 1)] as const);
  const kept = fields.filter(([, item]) => item !== undefined);
  const isHidden = !isPlain(value) && content.every(([, item]) => typeof item === "function");
  return isHidden ? { [UNSEEN]: nameOf(value) } : Object.fromEntries(kept);
}

function contentOf(value: object): [string, unknown][] | undefined {
  if (types.isSet(value)) return [["Set", [...value]]];
  if (types.isMap(value)) {
    // Credentials are masked by their names, so names stay keys.
    const hasNames = [...value.keys()].every((key) => typeof key === "string");
    return [["Map", hasNames ? Object.fromEntries(value as Map<string, unknown>) : [...value]]];
  }
  if (value instanceof URLSearchParams || value instanceof FormData || value instanceof Headers) {
    const byName = new Map<string, unknown[]>();
    for (const [name, item] of value) byName.set(name, [...(byName.get(name) ?? []), item]);
    const fields = [...byName].map(([name, items]) => [name, items.length > 1 ? items : items[0]]);
    return [[nameOf(value), Object.fromEntries(fields)]];
  }
  if (types.isAnyArrayBuffer(value) || ArrayBuffer.isView(value)) {
    const bytes = ArrayBuffer.isView(value)
      ? Buffer.from(value.buffer, value.byteOffset, value.byteLength)
      : Buffer.from(value);
    return [[nameOf(value), bytes.toString("base64")]];
  }
  if (isContainer(value)) return undefined;
  if (isPlain(value)) return Object.entries(value);
  // An error's stack would differ with the caller.
  const more = types.isNativeError(value) ? ["name", "message", "cause"] : getters(value);
  return [...new Set([...Object.keys(value), ...more])].map((name) => [name, Reflect.get(value, name)]);
}

/** Those of its classes. */
function getters(value: object): string[] {
  const parent = Reflect.getPrototypeOf(value);
  if (!parent || isPlain(value)) return [];
  const described = Object.entries(Object.getOwnPropertyDescriptors(parent));
  return [...described.filter(([, each]) => "get" in each).map(([name]) => name), ...getters(parent)];
}

/** Not by `Object.prototype`, since a test runner's realm has its own. */
function isPlain(value: object): boolean {
  const parent = Reflect.getPrototypeOf(value);
  return !parent || !Reflect.getPrototypeOf(parent);
}

function isObject(value: unknown): value is object {
  return typeof value === "object" && value !== null;
}
