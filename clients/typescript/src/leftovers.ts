/** Waiting for the calls that an agent did not await, and for its timers that are about to fire. */

import { createHook } from "node:async_hooks";
import { setImmediate as tick, setTimeout as sleep } from "node:timers/promises";

import { shared } from "./scope.js";

/** Node has no public way to read a timer. If it drops these fields, every timer is waited for. */
interface Timer {
  hasRef(): boolean;
  _idleTimeout?: number;
  _destroyed?: boolean;
}

const MOST_MILLISECONDS = 1000;
const POLL_MILLISECONDS = 5;

let watchers = 0;
const hook = createHook({
  init(_, type, __, resource) {
    if (type !== "Timeout" && type !== "Immediate") return;
    const { replay, observations, parentId } = shared.scopes.getStore() ?? {};
    // A real tool's own timers are not set in a replay.
    if (parentId) return;
    const timer = resource as Timer;
    const leftovers = replay?.leftovers ?? observations?.notes.leftovers;
    leftovers?.timers.set(timer, performance.now() + (timer._idleTimeout ?? 0));
  },
});

export class Leftovers {
  /** Each with the time at which it is due. */
  readonly timers = new Map<Timer, number>();
  /** The calls that have no answer yet. */
  readonly calls = new Set<unknown>();

  /** Runs `work`, and then waits up to a second for what it left. */
  async after<Result>(work: () => Result): Promise<Awaited<Result>> {
    if (!watchers++) hook.enable();
    try {
      return await work();
    } finally {
      const deadline = performance.now() + MOST_MILLISECONDS;
      await tick();
      while (performance.now() < deadline && this.isBusy(deadline)) await sleep(POLL_MILLISECONDS);
      if (!--watchers) hook.disable();
    }
  }

  isBusy(deadline: number): boolean {
    // A keep-alive timer is unreferenced, and a time-out is due much later.
    const isNear = ([timer, due]: [Timer, number]) => !timer._destroyed && timer.hasRef() && due <= deadline;
    return this.calls.size > 0 || [...this.timers].some(isNear);
  }
}
