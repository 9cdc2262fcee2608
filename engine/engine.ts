import type * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as ManagedRuntime from "effect/ManagedRuntime";
import type { Fault } from "./fault.ts";
import { homeFolder, openHome } from "./home.ts";
import { directStore, type Store, threadedStore } from "./lineage/store.ts";
import { directPool, type Pool, threadedPool } from "./pool/pool.ts";

export type Services = Store | Pool;

/** Something that the engine can run. */
export type Operation<Value> = Effect.Effect<Value, Fault, Services>;

export type Engine = ManagedRuntime.ManagedRuntime<Services, never>;

/** An engine that never blocks its caller's thread. Threads start on first use; `dispose()` waits for their work. */
export function openEngine(home: string = homeFolder()): Engine {
  return ManagedRuntime.make(Layer.mergeAll(threadedStore(openHome(home)), threadedPool));
}

/** An engine for a process that runs one operation and exits, and so may do the work on its own thread. */
export function openCommandEngine(
  home: string = homeFolder(),
): ManagedRuntime.ManagedRuntime<Services, Fault> {
  return ManagedRuntime.make(Layer.mergeAll(directStore(openHome(home)), directPool));
}
