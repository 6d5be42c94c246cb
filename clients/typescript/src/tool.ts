import { capture } from "./capture.js";
import { currentReplay, refuseIfUntied, shared } from "./scope.js";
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
 * Its first parameter is the object of arguments. Any others are passed on, and are not recorded.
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
      const call = { name, kind, args: parameters[0] ?? {} };
      const replay = currentReplay();
      if (replay) return stubbed(replay, call);
      refuseIfUntied(name, () => true);
      const scope = shared.scopes.getStore();
      const real = () => Reflect.apply(run, self, parameters);
      return scope?.observations ? capture(scope.observations, scope.parentId, call, options, real) : real();
    },
  });
}
