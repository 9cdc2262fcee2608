import * as Effect from "effect/Effect";
import { openCommandEngine, type Operation } from "../../engine/engine.ts";
import { recoverCrashes } from "../../engine/replica/recover.ts";

interface Execution {
  readonly signal: AbortSignal;
  /** If given, recovery runs first, and adds what it has to say. */
  readonly recovered: string[] | undefined;
}

/** Runs one operation on an engine of its own. */
export async function execute<Value>(
  operation: Operation<Value>,
  { signal, recovered }: Execution,
): Promise<Value> {
  const engine = openCommandEngine();
  const first = recovered
    ? Effect.map(recoverCrashes, ({ notes, failures }) => void recovered.push(...notes, ...failures))
    : Effect.void;
  try {
    return await engine.runPromise(Effect.andThen(first, operation), { signal });
  } catch (error) {
    throw signal.aborted ? signal.reason : error;
  } finally {
    await engine.dispose();
  }
}
