import { type Observations, timestamp } from "./observations.js";
import { currentReplay, describe, ReliveError, type Replay, shared } from "./scope.js";
import { refuseUntied } from "./serving.js";
import { declareTools } from "./stubs.js";

/** A request and its response as they went over the wire. Relive reads them, so this client need not. */
interface Exchange {
  path: string;
  request: string;
  status?: number;
  response?: string;
}

// No others go to the recorded model, so that the provider's key stays here.
const PASSED_HEADERS = ["content-type", "anthropic-version"];
const SEND_IT_YOURSELF = 421;

/**
 * A `fetch` to give to an OpenAI, Anthropic or AI SDK client.
 *
 * Its calls are captured inside `record`, and in a replay they go through Relive.
 */
export async function modelFetch(input: string | URL | Request, init?: RequestInit): Promise<Response> {
  const replay = currentReplay();
  if (replay?.modelUrl) return askRelive(replay, replay.modelUrl, input, init);
  if (!replay && !shared.scopes.getStore() && shared.running.size) throw refuseUntied("the model");
  const observations = shared.scopes.getStore()?.observations;
  const body = init?.body ?? (input instanceof Request && input.body ? await input.clone().text() : null);
  if (!observations || typeof body !== "string") return fetch(input, init);
  const path = new URL(input instanceof Request ? input.url : input).pathname;
  return capture(observations, { path, request: body }, () => fetch(input, init));
}

async function askRelive(
  replay: Replay,
  modelUrl: string,
  input: string | URL | Request,
  init?: RequestInit,
): Promise<Response> {
  const request = new Request(input, init);
  const { method, signal, url } = request;
  const { origin, pathname, search } = new URL(url);
  const body = request.body && (await request.arrayBuffer());
  const isAimed = url.startsWith(modelUrl);
  const headers = modelUrl.endsWith("/live-model")
    ? { ...Object.fromEntries(request.headers), ...(isAimed ? {} : { "relive-provider": origin }) }
    : [...request.headers].filter(([name]) => PASSED_HEADERS.includes(name));
  await declareTools(replay);
  let response: Response;
  try {
    response = await fetch(isAimed ? url : modelUrl + pathname + search, { method, headers, body, signal });
  } catch (cause) {
    if (signal.aborted) throw cause;
    const error = new ReliveError("Relive could not be reached for a model call", { cause });
    replay.lostCall ??= error;
    throw error;
  }
  if (response.status !== SEND_IT_YOURSELF) return response;
  return fetch(url, { ...init, method, headers: request.headers, body, signal });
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
