/** A request that a function with no promise can wait for. Another thread sends it. */

import { MessageChannel, receiveMessageOnPort, Worker } from "node:worker_threads";

interface Outcome {
  status: number;
  text: string;
  problem?: string;
}

// As text, so that a bundler has no file to leave behind.
const SENDER = `
require("node:worker_threads").parentPort.on("message", async ({ url, init, port, done }) => {
  try {
    const response = await fetch(url, init);
    port.postMessage({ status: response.status, text: await response.text() });
  } catch (error) {
    port.postMessage({ problem: String((error.cause ?? error).message) });
  }
  Atomics.store(done, 0, 1);
  Atomics.notify(done, 0);
});`;
// Longer than fetch itself waits.
const MOST_MILLISECONDS = 600_000;

let sender: Worker | undefined;

export function fetchNow(url: string, init: RequestInit): Outcome {
  sender ??= new Worker(SENDER, { eval: true, execArgv: [], env: {} });
  sender.unref();
  const { port1: inbox, port2: port } = new MessageChannel();
  const done = new Int32Array(new SharedArrayBuffer(4));
  sender.postMessage({ url, init, port, done }, [port]);
  Atomics.wait(done, 0, 0, MOST_MILLISECONDS);
  const outcome = receiveMessageOnPort(inbox)?.message as Outcome | undefined;
  inbox.close();
  if (!outcome || outcome.problem) throw new Error(outcome?.problem ?? "no answer came");
  return outcome;
}
