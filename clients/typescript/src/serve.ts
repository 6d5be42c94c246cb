/** Answering the turns that Relive sends, on standard input and output or over HTTP. */

import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";

import { Leftovers } from "./leftovers.js";
import { toJson, wholeReply } from "./observations.js";
import { describe, type Replay, shared, type Turn } from "./scope.js";
import { beginServing, watchRefusals } from "./serving.js";
import { declareTools, reportUnfinished } from "./stubs.js";

/** It returns its reply: text, any JSON value, or a stream of text. */
export type Agent<Prompt = string> = (turn: Turn<Prompt>) => unknown;

export interface ServeOptions {
  /** 0 takes a free one. */
  port: number;
  /** The default is 127.0.0.1. Whoever can reach it can run the agent. */
  host?: string;
}

const JSON_TYPE = { "content-type": "application/json" };

/** For `--agent-command`: answers on standard input and output, and sends `console.log` to standard error. */
export function serve<Prompt = string>(agent: Agent<Prompt>): Promise<void>;
/** For `--agent-url`: answers a POST to any path, and resolves once it listens. */
export function serve<Prompt = string>(agent: Agent<Prompt>, options: ServeOptions): Promise<Server>;
export async function serve<Prompt>(agent: Agent<Prompt>, options?: ServeOptions): Promise<unknown> {
  beginServing();
  return options ? serveHttp(agent, options) : serveLines(agent);
}

/** For `--agent-url`, as a route of a server that you already have, such as Next.js or Hono. */
export function handler<Prompt = string>(agent: Agent<Prompt>): (request: Request) => Promise<Response> {
  shared.hasHandler = true;
  return async (request) => {
    const { status, body } = await post(agent, request.headers.get("content-type"), await request.text());
    return new Response(body, { status, headers: JSON_TYPE });
  };
}

async function serveLines<Prompt>(agent: Agent<Prompt>): Promise<void> {
  const reply = process.stdout.write.bind(process.stdout);
  process.stdout.write = process.stderr.write.bind(process.stderr);
  if (process.stdin.isTTY) console.error("Waiting for turns as JSON lines. Start this with relive run.");
  for await (const line of createInterface({ input: process.stdin })) {
    if (line.trim()) reply(`${(await answer(agent, line)).body}\n`);
  }
}

async function serveHttp<Prompt>(agent: Agent<Prompt>, options: ServeOptions): Promise<Server> {
  const { port, host = "127.0.0.1" } = options;
  const server = createServer((request, response) => {
    text(request)
      .then((turn) => post(agent, request.headers["content-type"], turn))
      .then(({ status, body }) => response.writeHead(status, JSON_TYPE).end(body))
      .catch(() => response.destroy());
  });
  await once(server.listen(port, host), "listening");
  console.error(`Serving the agent at http://${host}:${(server.address() as AddressInfo).port}`);
  return server;
}

interface Reply {
  status: number;
  body: string;
}

async function post<Prompt>(agent: Agent<Prompt>, type: string | null | undefined, turn: string) {
  // A web page can post to localhost too, but not as JSON.
  return type?.startsWith("application/json")
    ? answer(agent, turn)
    : failure(415, "post a turn as application/json");
}

async function answer<Prompt>(agent: Agent<Prompt>, json: string): Promise<Reply> {
  const turn = readTurn<Prompt>(json);
  if (!turn) return failure(400, "this is not a turn from Relive: a JSON object with toolsUrl");
  const { toolsUrl, modelUrl, now, syncTools } = turn;
  const leftovers = new Leftovers();
  const replay: Replay = { toolsUrl, modelUrl, now, syncTools, leftovers };
  const reply = async () => toJson(await wholeReply(await agent(turn)));
  beginServing();
  shared.running.add(replay);
  try {
    const checkRefusals = watchRefusals();
    for (const name of replay.syncTools ?? []) shared.syncTools.add(name);
    await declareTools(replay);
    const output = await leftovers
      .after(() => shared.scopes.run({ replay }, reply))
      // A stub's answer is sure to come, however long a sandbox takes.
      .finally(() => Promise.allSettled(leftovers.calls));
    await reportUnfinished(replay);
    if (replay.lostCall) throw replay.lostCall;
    checkRefusals();
    return { status: 200, body: `{"output":${output}}` };
  } catch (error) {
    return failure(500, replay.lostCall ?? error);
  } finally {
    shared.running.delete(replay);
  }
}

function readTurn<Prompt>(json: string): Turn<Prompt> | undefined {
  try {
    const turn = JSON.parse(json) as Turn<Prompt>;
    return URL.canParse(turn.toolsUrl) ? turn : undefined;
  } catch {
    return undefined;
  }
}

function failure(status: number, error: unknown): Reply {
  return { status, body: JSON.stringify({ error: describe(error) }) };
}
