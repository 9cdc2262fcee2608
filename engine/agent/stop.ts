// Stopping children and clearing up after them. Nothing here loads Pi.
import { rm } from "node:fs/promises";
import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import type { Operation } from "../engine.ts";
import { hostOf } from "../hosts/choose.ts";
import { keepsPane } from "../lineage/agent-run.ts";
import type { AgentChild } from "../lineage/agent-transactions.ts";
import { Store } from "../lineage/store.ts";
import { privateSocketPath } from "../platform/private-socket.ts";
import { terminateTree } from "../platform/process-tree.ts";
import { isAlive, type ProcessId } from "../platform/process.ts";
import { recoverCrashes } from "../replica/recover.ts";
import { retire } from "../replica/retire.ts";
import type { Settings } from "../settings/settings.ts";
import { attempt } from "./attempt.ts";
import { conclude } from "./conclude.ts";
import { killProcesses, processOf } from "./processes.ts";

type Spares = Pick<Settings, "spares">;

/** A child that has answered exits by itself, usually within a few of these steps. */
const EXIT_STEP_MS = 25;
const EXIT_STEPS = 400;
/** A launcher that dies rings no bell, so a waiter also looks again after this long. */
const RECHECK_MS = 500;

export const awaitExit = Effect.fnUntraced(function* (process: ProcessId | undefined) {
  if (!process) return true;
  for (let step = 0; step < EXIT_STEPS && isAlive(process); step++) yield* Effect.sleep(EXIT_STEP_MS);
  return !isAlive(process) || (yield* attempt(() => terminateTree(process)));
});

const awaitLaunch = Effect.fnUntraced(function* ({ id, creator }: AgentChild) {
  const store = yield* Store;
  const changed = Latch.makeUnsafe();
  yield* Effect.acquireRelease(
    Effect.sync(() => store.watch(() => changed.openUnsafe())),
    (stop) => Effect.sync(stop),
  );
  while (isAlive(creator) && (yield* store.run("agentChild", id)).agent.launching) {
    yield* Effect.timeoutOption(changed.await, RECHECK_MS);
    changed.closeUnsafe();
  }
}, Effect.scoped);

/** Makes sure that one ended child's processes are gone, closes its pane and saves its work. */
const closeOne = Effect.fnUntraced(function* (child: AgentChild, settings: Spares) {
  const store = yield* Store;
  const { id, agent } = child;
  if (agent.closed) return true;
  // What a successful child left running, such as a server, may be what it was asked for.
  const gone = yield* agent.ending?.outcome === "answered"
    ? Effect.flatMap(
        attempt(() => processOf(store.home, child)),
        awaitExit,
      )
    : attempt(() => killProcesses(store.home, child));
  // A terminal server that has gone took the pane with it.
  if (agent.placement && !keepsPane(agent))
    yield* Effect.ignore(hostOf(agent.placement).close(agent.placement));
  yield* attempt(() => rm(privateSocketPath(store.home, id), { force: true }));
  // A parent that died while it freed this checkout left its branch and folder, which retiring would pass over.
  yield* recoverCrashes;
  yield* retire(id, settings);
  yield* store.run("markRun", { id, closed: gone });
  return gone;
});

const stopTree = Effect.fnUntraced(function* (id: string, reason: string, settings: Spares) {
  const store = yield* Store;
  const tree = (yield* store.run("stopTree", { id, reason })).filter(
    ({ agent }) => !agent.closed || !agent.delivered,
  );
  const running = tree.filter(({ agent }) => agent.stop && !agent.closed);
  yield* attempt(() => Promise.all(running.map((child) => killProcesses(store.home, child))));
  let gone = true;
  for (const child of tree) {
    if (child.agent.launching) yield* awaitLaunch(child);
    gone = (yield* closeOne(yield* conclude(child.id), settings)) && gone;
    // A descendant's result has nobody left to read it.
    if (child.id !== id) yield* store.run("markRun", { id: child.id, delivered: true });
  }
  return gone;
});

/** Clears up after a child that has ended: stops and saves its descendants, then saves its own work. */
export function closeChild(id: string, settings: Spares): Operation<boolean> {
  return stopTree(id, "The copy that started it had ended.", settings);
}

/**
 * Stops a child and all its descendants, and saves their work without joining it. Its parent gets one
 * `cancelled` result. `confirmed` means that no process of the tree is left.
 */
export function cancel(
  id: string,
  settings: Spares,
  reason = "The user cancelled it.",
): Operation<"confirmed" | "unconfirmed" | "already-ended"> {
  return Effect.gen(function* () {
    const store = yield* Store;
    const { agent } = yield* store.run("agentChild", id);
    if (agent.ending && (agent.closed || agent.ending.outcome === "answered")) return "already-ended";
    return (yield* stopTree(id, reason, settings)) ? "confirmed" : "unconfirmed";
  });
}

/** Ends and saves every child whose process went while no Pi was watching. Returns them. */
export function concludeUnwatched(settings: Spares): Operation<AgentChild[]> {
  return Effect.gen(function* () {
    const store = yield* Store;
    const ended: AgentChild[] = [];
    for (const child of yield* store.run("agents", ["live"])) {
      if (child.agent.lease && isAlive(child.agent.lease.process)) continue;
      const process = yield* attempt(() => processOf(store.home, child));
      if (process && isAlive(process)) continue;
      ended.push(yield* conclude(child.id));
      yield* closeChild(child.id, settings);
    }
    return ended;
  });
}
