/** Stand-ins for Relive's side. The tests in `tests/clients` use the real one. */

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer, type IncomingHttpHeaders } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import type { TestContext } from "node:test";
import { promisify } from "node:util";
import { gunzipSync } from "node:zlib";

import { type Agent, handler, record, type Session } from "../src/index.js";
import type { Observation } from "../src/observations.js";

export const CLIENT = JSON.stringify(new URL("../src/index.js", import.meta.url).href);

/** Runs a module in a process of its own. */
export function node(code: string, env: Record<string, string> = {}, input = "") {
  const source = `import { handler, record, serve, tool } from ${CLIENT};\n${code}`;
  const running = promisify(execFile)(process.execPath, ["--input-type=module", "-e", source], { env });
  running.child.stdin?.end(input);
  return running;
}

export interface Seen {
  path: string;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

/** A server on loopback that answers each request with `reply`, and keeps it in `seen`. */
export async function listener(t: TestContext, reply: (seen: Seen) => unknown, status = 200) {
  const seen: Seen[] = [];
  const server = createServer((request, response) => {
    void buffer(request).then((body) => {
      const each = { path: request.url ?? "", headers: request.headers, body };
      seen.push(each);
      response.writeHead(status, { connection: "close" }).end(JSON.stringify(reply(each)));
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, seen, server };
}

export interface Reply {
  output?: unknown;
  error?: { type: string; message: string };
}

export async function play(agent: Agent, turn: object): Promise<Reply> {
  const headers = { "content-type": "application/json" };
  const request = new Request("http://localhost/", { method: "POST", headers, body: JSON.stringify(turn) });
  return (await (await handler(agent)(request)).json()) as Reply;
}

interface Fixture {
  warnings: string[];
  tools: Record<string, unknown>;
  turns: { input?: unknown; output?: unknown; error?: string; observations: Observation[] }[];
}

export async function server(t: TestContext, status = 200) {
  const { url, seen } = await listener(t, () => ({}), status);
  Object.assign(process.env, { RELIVE_HOST: url, RELIVE_PUBLIC_KEY: "pk", RELIVE_SECRET_KEY: "sk" });
  t.after(() => delete process.env.RELIVE_HOST);
  return () => seen.map(({ body }) => JSON.parse(gunzipSync(body).toString()) as Fixture);
}

export async function recorded(t: TestContext, body: (session: Session) => unknown): Promise<Fixture> {
  const uploads = await server(t);
  await record("s", { upload: true }, body).catch(() => undefined);
  return uploads()[0] ?? assert.fail("nothing was uploaded");
}
