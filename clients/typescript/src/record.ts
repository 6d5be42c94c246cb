import { Notes, type Observation, Observations, timestamp, wholeReply } from "./observations.js";
import { type Destination, saver } from "./saving.js";
import { currentReplay, describe, shared } from "./scope.js";
import { refusal } from "./serving.js";

export interface RecordOptions extends Destination {
  environment?: string;
  metadata?: Record<string, unknown>;
  /** Is told when the session cannot be saved. By default `record` throws. */
  onError?: (error: unknown) => void;
}

/** What `Session.turn` returns: a streamed reply is read to its end. */
type Whole<Reply> =
  Reply extends AsyncIterable<infer Piece> ? (Piece extends string ? string : Piece[]) : Reply;

export interface Session {
  /** Runs `answer` as the agent's turn for one user message, and returns its reply. */
  turn<Reply>(prompt: unknown, answer: () => Reply): Promise<Whole<Awaited<Reply>>>;
}

interface StoredTurn {
  id: string;
  input?: unknown;
  output?: unknown;
  error?: string;
  startTime: string;
  endTime?: string;
  observations: Observation[];
}

/**
 * Records the tool calls and model calls that `body` makes, and then saves the session, also if it throws.
 *
 * Inside a replay it only runs `body`, since what happens there is not real.
 */
export async function record<Result>(
  sessionId: string,
  options: RecordOptions,
  body: (session: Session) => Result,
): Promise<Awaited<Result>> {
  if (currentReplay()) {
    return await body({ turn: async (_, answer) => (await wholeReply(await answer())) as never });
  }
  const isBetweenTurns = shared.hasHandler && shared.refusalsFile && !shared.running.size;
  const refused = isBetweenTurns ? undefined : refusal("record");
  if (refused) throw refused;
  const save = saver(sessionId, options);
  const recorder = new Recorder();
  const finish = async () => save(await recorder.fixture(sessionId, options)).catch(options.onError);
  let result: Awaited<Result>;
  try {
    // A replay waits for the same calls, so they must be in the recording.
    result = await recorder.notes.leftovers.after(() =>
      shared.scopes.run({ observations: recorder.loose }, body, recorder),
    );
  } catch (error) {
    // The agent's own error matters more.
    await finish().catch((problem: unknown) => {
      process.emitWarning(describe(problem).message);
    });
    throw error;
  }
  await finish();
  return result;
}

class Recorder implements Session {
  readonly notes = new Notes();
  private readonly turns: StoredTurn[] = [];
  private readonly arriving: Promise<unknown>[][] = [];
  /** Calls that are made outside any turn. */
  readonly loose = new Observations(this.notes);

  async turn<Reply>(prompt: unknown, answer: () => Reply): Promise<Whole<Awaited<Reply>>> {
    this.keepLooseCalls();
    const observations = new Observations(this.notes);
    const turn = this.add(observations.all, timestamp());
    turn.input = this.notes.keep(prompt, "a user message");
    this.arriving.push(observations.arriving);
    try {
      const reply = await shared.scopes.run({ observations }, async () => wholeReply(await answer()));
      turn.output = this.notes.keep(reply, "a reply");
      return reply as Whole<Awaited<Reply>>;
    } catch (error) {
      const { type, message } = describe(error);
      turn.error = `${type}: ${message}`;
      throw error;
    } finally {
      turn.endTime = timestamp();
    }
  }

  async fixture(sessionId: string, { environment, metadata }: RecordOptions): Promise<string> {
    this.notes.isOver = true;
    await Promise.all([...this.arriving, this.loose.arriving].flat());
    this.keepLooseCalls();
    const calls = this.turns.flatMap((turn) => turn.observations);
    return JSON.stringify({
      formatVersion: 1,
      // An older Relive, which could not mask them, refuses a session with this key.
      hasHttpCalls: calls.some(({ type }) => type === "GENERATION") || undefined,
      sessionId,
      environment,
      metadata: this.notes.keep(metadata ?? {}, "the metadata"),
      warnings: [...this.notes.warnings],
      tools: Object.fromEntries(this.notes.tools),
      turns: this.turns,
    });
  }

  /** They make a turn with no user message, as in Python. */
  private keepLooseCalls(): void {
    const calls = this.loose.all.splice(0);
    if (calls[0]) this.add(calls, calls[0].startTime);
  }

  private add(observations: Observation[], startTime: string): StoredTurn {
    const turn = { id: `turn-${this.turns.length}`, startTime, observations };
    this.turns.push(turn);
    return turn;
  }
}
