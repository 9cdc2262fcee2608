import { watch } from "node:fs";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { type Fault, toFault } from "../fault.ts";
import type { Call } from "../pool/remote.ts";
import { openThreads, receive } from "../pool/threads.ts";
import { bellFile } from "./store-files.ts";
import type { Transactions } from "./transactions.ts";

/** The durable record of every child, shared by all of a user's processes. */
export class Store extends Context.Service<
  Store,
  {
    /** The state folder's real path. */
    readonly home: string;
    /** Runs one transaction. A command is on disk when this succeeds. */
    run<Name extends keyof Transactions>(
      name: Name,
      input: Parameters<Transactions[Name]>[1],
    ): Effect.Effect<ReturnType<Transactions[Name]>, Fault>;
    /**
     * Calls `listener` after commits by any process, until the returned function is called. Calls
     * may be merged or spurious. The store must have run a transaction. It keeps no process alive.
     */
    watch(listener: () => void): () => void;
  }
>()("pi-replicate/Store") {}

function makeStore(home: string, send: (call: Call) => Effect.Effect<never, Fault>): Store["Service"] {
  return {
    home,
    run: (name, input) => send({ name, input }),
    watch(listener) {
      const watcher = watch(bellFile(home), { persistent: false }, listener).on("error", listener);
      return () => watcher.close();
    },
  };
}

/** The store on a thread of its own, for a process that must never wait on another's lock. */
export function threadedStore(home: string): Layer.Layer<Store> {
  return Layer.effect(
    Store,
    Effect.map(openThreads({ worker: "store-worker.js", count: 1, workerData: home }), (post) =>
      makeStore(home, (call) => receive(() => post(call))),
    ),
  );
}

/** The store on the caller's thread, which saves a short-lived command the start of another. */
export function directStore(home: string): Layer.Layer<Store, Fault> {
  return Layer.effect(
    Store,
    Effect.tryPromise({
      async try() {
        const run = (await import("./database.ts")).openDatabase(home);
        return makeStore(home, (call) => Effect.try({ try: () => run(call) as never, catch: toFault }));
      },
      catch: toFault,
    }),
  );
}
