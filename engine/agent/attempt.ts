import * as Effect from "effect/Effect";
import { type Fault, toFault } from "../fault.ts";

export function attempt<Value>(work: () => Promise<Value> | Value): Effect.Effect<Value, Fault> {
  return Effect.tryPromise({ try: async () => work(), catch: toFault });
}
