/** Stand-ins for Relive's side. The tests in `tests/clients` use the real one. */

import { once } from "node:events";
import { createServer, type IncomingHttpHeaders } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import type { TestContext } from "node:test";

import { type Agent, handler } from "../src/index.js";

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
