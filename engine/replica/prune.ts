// Freeing disk. Without `unjoined`, nothing goes that is the only copy of any work.
import { existsSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import { hasKeptFiles } from "../apply/journal.ts";
import { leftoversFolder } from "../checkout/leftovers.ts";
import type { Operation } from "../engine.ts";
import { toFault } from "../fault.ts";
import { childFolder } from "../home.ts";
import { isDelivered, isSettled } from "../lineage/agent-run.ts";
import type { Child } from "../lineage/child.ts";
import { baseOf, sameParts } from "../lineage/parts.ts";
import { Store } from "../lineage/store.ts";
import { Pool } from "../pool/pool.ts";
import { eraseChild } from "./fork.ts";
import { isCopy, withChild } from "./locked.ts";
import { recover } from "./recover.ts";
import { release } from "./retire.ts";

const DAY_MS = 24 * 60 * 60 * 1000;
export const KEEP_JOINED_DAYS = 14;
const KEEP_SPARES_DAYS = 7;
const KEEP_CACHES_DAYS = 30;

export interface PruneOptions {
  /** Only this repository's copies and spares. */
  readonly repository?: string | undefined;
  /** Children that have been at rest for less time stay. */
  readonly days: number;
  readonly spareDays: number;
  /** Also destroys work that was never joined. */
  readonly unjoined?: boolean | undefined;
  readonly dryRun?: boolean | undefined;
  /** Reports every size as 0, which saves a walk through all that goes. */
  readonly unmeasured?: boolean | undefined;
}

export interface Pruned {
  readonly kind: "copy" | "spare";
  readonly name: string;
  readonly id?: string;
  readonly bytes: number;
}

/** Whether removing the child would lose something that no join or result carried. */
function holdsWork(home: string, child: Child): boolean {
  const { id, state, checkout, fork, agent } = child;
  if (checkout?.present || hasKeptFiles(home, id)) return true;
  if (fork && !sameParts(baseOf(fork), fork.saved ?? fork.start)) return true;
  if (state === "joined") return false;
  // The session of a child that gave no summary is the only account of what it did.
  const outcome = agent?.ending?.outcome;
  return (
    (outcome !== undefined && outcome !== "answered" && outcome !== "failed-start") ||
    existsSync(leftoversFolder(home, id))
  );
}

function mayGo(home: string, child: Child, { days, unjoined }: PruneOptions): boolean {
  const { agent, state, mode, checkout, updatedAt } = child;
  if (state === "forking" || (agent && !(isSettled(agent) && isDelivered(agent)))) return false;
  // A managed worktree goes only by its own command.
  if (updatedAt > Date.now() - days * DAY_MS || (mode === "managed" && checkout?.present)) return false;
  return unjoined === true || !holdsWork(home, child);
}

/** False if the child has changed since it was chosen, or a process is using its checkout. */
function remove(chosen: Child): Operation<boolean> {
  const erase = withChild(chosen.id, (child) =>
    Effect.gen(function* () {
      const [{ home }, pool] = [yield* Store, yield* Pool];
      const { checkout } = child;
      if (child.updatedAt !== chosen.updatedAt) return false;
      if (
        checkout?.present &&
        existsSync(checkout.root) &&
        (yield* pool.run("park", { home, root: checkout.root }))?.length !== 0
      )
        return false;
      if (isCopy(child) && child.checkout.present) yield* release(child, { state: "discarded" }, 0);
      yield* eraseChild(child);
      return true;
    }).pipe(Effect.uninterruptible),
  );
  return Effect.catchIf(
    erase,
    (fault) => fault.code === "missing" || fault.code === "busy",
    () => Effect.succeed(false),
  );
}

function sizeOf(folders: readonly string[], { unmeasured }: PruneOptions): Operation<number> {
  return unmeasured ? Effect.succeed(0) : Pool.use((pool) => pool.run("diskUse", folders));
}

const pruneChildren = Effect.fnUntraced(function* (options: PruneOptions) {
  const store = yield* Store;
  const { home } = store;
  const { repository, dryRun } = options;
  // A child with no checkout belongs to no repository. Only a prune of them all takes its work.
  const chosen = (child: Child): boolean =>
    repository === undefined || child.checkout?.repository === repository
      ? mayGo(home, child, options)
      : !child.checkout && mayGo(home, child, { ...options, unjoined: false });
  const all = yield* store.run("children", ["state"]);
  const going = new Set(all.filter(chosen).map(({ id }) => id));
  const pruned: Pruned[] = [];
  // Newest first: a child that stays needs the records above it, to find its target and its place in the tree.
  for (const child of all.toReversed()) {
    const { id, name, checkout, fork, agent } = child;
    const folders = [childFolder(home, id), ...(checkout?.present ? [checkout.root] : [])];
    const bytes = going.has(id) ? yield* sizeOf(folders, options) : 0;
    if (going.has(id) && (dryRun || (yield* remove(child)))) pruned.push({ kind: "copy", name, id, bytes });
    else for (const above of [fork?.target.id, agent?.parent]) going.delete(above ?? "");
  }
  return pruned;
});

export function prune(options: PruneOptions): Operation<Pruned[]> {
  return Effect.gen(function* () {
    const [{ home }, pool] = [yield* Store, yield* Pool];
    const { repository, dryRun } = options;
    // This also frees the joined copies that were in use at their join.
    if (!dryRun) yield* recover();
    const pruned = yield* pruneChildren(options);
    for (const { path, since } of yield* pool.run("listSpares", { home, repository })) {
      if (since > Date.now() - options.spareDays * DAY_MS) continue;
      pruned.push({ kind: "spare", name: path, bytes: yield* sizeOf([path], options) });
      if (!dryRun) yield* pool.run("deleteFolders", { home, folders: [path] });
    }
    if (!dryRun) yield* pool.run("forgetOldCaches", { home, before: Date.now() - KEEP_CACHES_DAYS * DAY_MS });
    return pruned;
  });
}

/** Prunes what has expired, at most once a day, so that disk use and listing time stay bounded. */
export const expire: Operation<void> = Effect.gen(function* () {
  const stamp = join((yield* Store).home, "expired");
  const last = statSync(stamp, { throwIfNoEntry: false })?.mtimeMs;
  if (last !== undefined && last > Date.now() - DAY_MS) return;
  yield* Effect.try({ try: () => writeFileSync(stamp, ""), catch: toFault });
  if (last !== undefined)
    yield* prune({ days: KEEP_JOINED_DAYS, spareDays: KEEP_SPARES_DAYS, unmeasured: true });
});
