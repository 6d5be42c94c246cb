import { capture } from "./capture.js";
import { currentReplay, shared } from "./scope.js";
import { refusal } from "./serving.js";
import { stubbed } from "./stubs.js";

export interface ToolOptions {
  /** True if it changes something, and false if it only reads. */
  writes?: boolean;
  description?: string;
  /** The JSON Schema of its arguments. Its defaults count when calls are matched. */
  parameters?: Record<string, unknown>;
}

/**
 * Wraps a function so that it runs as it did, is captured inside `record`, and is stubbed in a replay.
 *
 * Its first parameter is the object of arguments. Of the others, only primitives are recorded.
 */
export function tool<This, Parameters extends [object?] | [object, ...unknown[]], Result>(
  name: string,
  run: (this: This, ...parameters: Parameters) => Result,
  options: ToolOptions = {},
): (this: This, ...parameters: Parameters) => Result {
  shared.tools.add(name);
  const kind = Object.prototype.toString.call(run).slice("[object ".length, -1);
  // A proxy has the function's name, length, kind and properties.
  return new Proxy(run, {
    apply(_, self: This, parameters: Parameters) {
      const call = { name, kind, parameters };
      const replay = currentReplay();
      if (replay) return stubbed(replay, call);
      const refused = refusal(name);
      if (refused) {
        // The caller's `catch` must get it, as it would get the real tool's error.
        const isAsync = kind === "AsyncFunction" || (kind === "Function" && !shared.syncTools.has(name));
        if (isAsync) return Promise.reject(refused);
        throw refused;
      }
      const scope = shared.scopes.getStore();
      const real = () => Reflect.apply(run, self, parameters);
      return scope?.observations ? capture(scope.observations, scope.parentId, call, options, real) : real();
    },
  });
}
