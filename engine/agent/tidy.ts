import { once } from "node:events";
import { existsSync, readdirSync, rmSync, statSync } from "node:fs";
import { connect } from "node:net";
import { basename, join } from "node:path";
import * as Effect from "effect/Effect";
import type { Operation } from "../engine.ts";
import { hasCode } from "../fault.ts";
import { Store } from "../lineage/store.ts";
import { attempt } from "./attempt.ts";

/** Anything newer may belong to a launch that is under way. */
const MIN_AGE_MS = 60 * 60 * 1000;

function oldFiles(folder: string): string[] {
  return (existsSync(folder) ? readdirSync(folder) : [])
    .map((name) => join(folder, name))
    .filter(
      (path) => (statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Infinity) < Date.now() - MIN_AGE_MS,
    );
}

async function removeIfDead(path: string): Promise<void> {
  const socket = connect(path);
  await once(socket, "connect").catch(
    (error) => hasCode(error, "ECONNREFUSED") && rmSync(path, { force: true }),
  );
  socket.destroy();
}

/** Removes the ledgers of conversations that have no records left, and the sockets of killed processes. */
export const tidyAgentFiles: Operation<void> = Effect.gen(function* () {
  const store = yield* Store;
  for (const ledger of yield* attempt(() => oldFiles(join(store.home, "ledgers")))) {
    const children = yield* store.run("agents", ["root", decodeURIComponent(basename(ledger))]);
    if (children.length === 0) yield* attempt(() => rmSync(ledger, { force: true }));
  }
  yield* attempt(() => Promise.all(oldFiles(join(store.home, "sockets")).map(removeIfDead)));
});
