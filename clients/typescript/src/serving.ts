/** Keeping tools from running for real in a process that serves replays, its threads and its children. */

import { randomUUID } from "node:crypto";
import { appendFileSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { getEnvironmentData, setEnvironmentData } from "node:worker_threads";

import { ReliveError, shared } from "./scope.js";

/** As in Python: `0:FILE`, where a child adds a line to the file for each call that it refuses. */
const REPLAY_VARIABLE = "RELIVE_REPLAYING_PID";
const THREADS_KEY = "relive.threads";
const [IS_SERVING, REFUSALS] = [0, 1];

// Handed on at once, since a pool may start its threads before the first turn.
const memory = (getEnvironmentData(THREADS_KEY) as SharedArrayBuffer | undefined) ?? new SharedArrayBuffer(8);
setEnvironmentData(THREADS_KEY, memory);
const threads = new Int32Array(memory);

export function beginServing(): void {
  if (shared.refusalsFile) return;
  Atomics.store(threads, IS_SERVING, 1);
  const file = (shared.refusalsFile = join(tmpdir(), `relive-${randomUUID()}`));
  process.env[REPLAY_VARIABLE] = `0:${file}`;
  process.on("exit", () => {
    rmSync(file, { force: true });
  });
  process.on("unhandledRejection", outliveOurErrors);
}

/** Why a call that belongs to no turn and no recording must not run, if it may have come from a replay. */
export function refusal(called: string): ReliveError | undefined {
  const ticket = process.env[REPLAY_VARIABLE];
  const isRecording = shared.scopes.getStore()?.observations?.notes.isOver === false;
  if (isRecording || !(Atomics.load(threads, IS_SERVING) || ticket)) return undefined;
  if (shared.running.size) return refuseUntied(called);
  if (shared.refusalsFile) {
    return new ReliveError(
      `${called} was called outside any turn, so it was refused; ` +
        "once a process serves replays, no wrapped tool runs for real in it outside record",
    );
  }
  Atomics.add(threads, REFUSALS, 1);
  try {
    const [, lease, file] = /^(\d+):(.+)/.exec(ticket ?? "") ?? [];
    const line = `${JSON.stringify({ lease: Number(lease), tool: called })}\n`;
    if (file) appendFileSync(file, line, { mode: 0o600 });
  } catch {
    // It is refused all the same.
  }
  return refusedElsewhere(called);
}

/** Any running turn may have made the call, so all of them fail. */
export function refuseUntied(called: string): ReliveError {
  const error = new ReliveError(
    `${called} was called outside the async context of any turn, so it was refused; ` +
      "bind callbacks that a pool or queue runs with AsyncResource.bind",
  );
  for (const replay of shared.running) replay.lostCall ??= error;
  return error;
}

/** The function that it returns throws if another thread or a child has refused a call since. */
export function watchRefusals(): () => void {
  const total = () =>
    Atomics.load(threads, REFUSALS) +
    (statSync(shared.refusalsFile ?? "", { throwIfNoEntry: false })?.size ?? 0);
  const before = total();
  return () => {
    if (total() !== before) throw refusedElsewhere("a tool");
  };
}

function refusedElsewhere(called: string): ReliveError {
  return new ReliveError(
    `${called} was called in a worker thread or child process of a replay, so it was refused; ` +
      "call it in the thread that answers the turn",
  );
}

/** A refused call that nobody awaits must not end the other cases. Any other error does what it did. */
function outliveOurErrors(reason: unknown): void {
  const options = [...process.execArgv, process.env.NODE_OPTIONS].join(" ");
  const isLenient = /--unhandled-rejections[= ](warn|none)/.test(options);
  if (reason instanceof Error && ["ReliveError", "StubMissError"].includes(reason.name)) {
    process.emitWarning(reason);
  } else if (process.listenerCount("unhandledRejection") === 1 && !isLenient) throw reason;
}
