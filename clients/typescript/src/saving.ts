/** Handing a session to Relive, which masks it: to the `relive` command, or to the server. */

import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { promisify } from "node:util";
import { gzip } from "node:zlib";

import { describe, ReliveError } from "./scope.js";

export interface Destination {
  /** The fixture to write, such as `refund.recording.json`. The `relive` command masks and writes it. */
  file?: string;
  /** Send it to the server that RELIVE_HOST, RELIVE_PUBLIC_KEY and RELIVE_SECRET_KEY name. */
  upload?: boolean;
  /** With `file`: also mask `email`, `phone`, `card`, or a regular expression in Python's syntax. */
  redact?: string[];
  /** How to start Relive, such as `["uv", "run", "relive"]`. The default is `["relive"]`. */
  command?: [string, ...string[]];
}

const UPLOAD_MILLISECONDS = 60_000;
const TAKEN = 412;
const NOT_FOUND = 127;

/** A wrong setting is reported now, and not after the agent has done its work. */
export function saver(sessionId: string, destination: Destination): (fixture: string) => Promise<void> {
  const { file, upload, redact = [], command = ["relive"] } = destination;
  if (!file && !upload) throw new ReliveError("record has nowhere to save; pass file, upload or both");
  if (!file && redact.length) throw new ReliveError("redact needs the relive command; pass file as well");
  if (file && !file.endsWith(".json")) throw new ReliveError(`${file}: name it like refund.recording.json`);
  const send = upload ? uploader(sessionId) : undefined;
  return async (fixture) => {
    if (file) await write(fixture, file, redact, command);
    await send?.(file ? await readFile(file) : fixture);
  };
}

async function write(fixture: string, file: string, redact: string[], command: string[]): Promise<void> {
  const options = ["--to=relive", `--output=${file}`, ...redact.map((kind) => `--redact=${kind}`)];
  // Nothing unmasked touches the disk. Node gives a child a socket, which /dev/stdin cannot open, so cat
  // makes a pipe of it.
  const words = ["-c", 'cat | "$@"', "sh", ...command, "convert", "/dev/stdin", ...options];
  const running = promisify(execFile)("sh", words);
  // If it ends without reading, its own error says why.
  running.child.stdin?.on("error", () => undefined).end(fixture);
  try {
    await running;
  } catch (cause) {
    const { code, stderr = "" } = cause as { code?: unknown; stderr?: string };
    const cure = code === NOT_FOUND ? "; put relive on the PATH, or pass command" : "";
    throw new ReliveError(`${file} was not written: ${stderr.trim() || describe(cause).message}${cure}`, {
      cause,
    });
  }
}

function uploader(sessionId: string): (fixture: string | Buffer) => Promise<void> {
  const [host = "", ...keys] = ["RELIVE_HOST", "RELIVE_PUBLIC_KEY", "RELIVE_SECRET_KEY"].map((name) => {
    const value = process.env[name]?.trim();
    if (!value) throw new ReliveError(`upload needs the server's address and keys; set ${name}`);
    return value;
  });
  const base = host.replace(/\/+$/, "").replace(/\/api\/public$/, "");
  const failed = (reason: string, cause?: unknown) =>
    new ReliveError(`session ${sessionId} was not uploaded: ${reason}`, { cause });
  return async (fixture) => {
    const response = await fetch(`${base}/api/public/sessions/${encodeURIComponent(sessionId)}/recording`, {
      method: "PUT",
      headers: {
        authorization: `Basic ${Buffer.from(keys.join(":")).toString("base64")}`,
        "content-type": "application/json",
        "content-encoding": "gzip",
        // A case may point to the session that has this id.
        "if-none-match": "*",
      },
      body: await promisify(gzip)(fixture),
      redirect: "error",
      signal: AbortSignal.timeout(UPLOAD_MILLISECONDS),
    }).catch((cause: unknown) => {
      throw failed(describe((cause as Error).cause ?? cause).message, cause);
    });
    const text = await response.text();
    if (response.status === TAKEN) throw failed("the server has a session with this id; choose another");
    if (!response.ok) throw failed(`HTTP ${response.status}: ${text.slice(0, 300)}`);
  };
}
