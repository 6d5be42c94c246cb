import { type Observations, timestamp } from "./observations.js";
import { currentReplay, describe, refuseIfUntied, ReliveError, type Replay, shared } from "./scope.js";

/** A request and its response as they went over the wire. Relive reads them, so this client need not. */
interface Exchange {
  path: string;
  request: string;
  status?: number;
  response?: string;
}

// No others, so that the provider's key never reaches Relive.
const PASSED_HEADERS = ["content-type", "anthropic-version"];

/**
 * A `fetch` to give to an OpenAI, Anthropic or AI SDK client.
 *
 * Its calls are captured inside `record`, and under `--model recorded` Relive answers them.
 */
export async function modelFetch(input: string | URL | Request, init?: RequestInit): Promise<Response> {
  const replay = currentReplay();
  if (replay?.modelUrl) return askRecordedModel(replay, replay.modelUrl, new Request(input, init));
  if (!replay && shared.running.size) refuseIfUntied("the model", (each) => Boolean(each.modelUrl));
  const observations = shared.scopes.getStore()?.observations;
  const body = init?.body ?? (input instanceof Request && input.body ? await input.clone().text() : null);
  if (!observations || typeof body !== "string") return fetch(input, init);
  const path = new URL(input instanceof Request ? input.url : input).pathname;
  return capture(observations, { path, request: body }, () => fetch(input, init));
}

async function askRecordedModel(replay: Replay, modelUrl: string, request: Request): Promise<Response> {
  const { pathname, search } = new URL(request.url);
  const url = request.url.startsWith(modelUrl) ? request.url : modelUrl + pathname + search;
  try {
    return await fetch(url, {
      method: request.method,
      headers: [...request.headers].filter(([name]) => PASSED_HEADERS.includes(name)),
      body: request.body && (await request.arrayBuffer()),
      signal: request.signal,
    });
  } catch (cause) {
    if (request.signal.aborted) throw cause;
    const error = new ReliveError("the recorded model could not be reached", { cause });
    replay.lostCall ??= error;
    throw error;
  }
}

async function capture(
  observations: Observations,
  exchange: Exchange,
  send: () => Promise<Response>,
): Promise<Response> {
  const parentId = shared.scopes.getStore()?.parentId;
  const call = observations.begin("GENERATION", { parentId, metadata: { "relive.http": exchange } });
  const fail = (error: unknown) => {
    const { type, message } = describe(error);
    Object.assign(call, { level: "ERROR", error: `${type}: ${message}`, endTime: timestamp() });
  };
  let response: Response;
  try {
    response = await send();
  } catch (error) {
    fail(error);
    throw error;
  }
  // The agent reads its own copy meanwhile, so a stream is not held up.
  const copy = response.clone().text();
  observations.arriving.push(
    copy.then((text) => {
      Object.assign(exchange, { status: response.status, response: text });
      call.endTime = timestamp();
    }, fail),
  );
  return response;
}
