// Freeing disk. Without `unjoined`, nothing goes that is the only copy of any work.
import { statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as Effect from "effect/Effect";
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
import { discard, retire } from "./retire.ts";

const DAY_MS = 24 * 60 * 60 * 1000;
export const KEEP_JOINED_DAYS = 14;
const KEEP_SPARES_DAYS = 7;

export interface PruneOptions {
  /** Only this repository's copies and spares. */
  readonly repository?: string | undefined;
  /** Children that have been at rest for less time stay. */
  readonly days: number;
  readonly spareDays: number;
  /** Also destroys work that was never joined. */
  readonly unjoined?: boolean | undefined;
  readonly dryRun?: boolean | undefined;
}

export interface Pruned {
  readonly kind: "copy" | "spare";
  readonly name: string;
  readonly id?: string;
  readonly bytes: number;
}

/** Whether removing the child would lose work: a change that no join took, or a checkout that may hold one. */
export function holdsWork(child: Child): boolean {
  if (!isCopy(child)) return child.checkout?.present ?? false;
  const { checkout, fork } = child;
  return checkout.present || !sameParts(baseOf(fork), fork.saved ?? fork.start);
}

function mayGo(child: Child, { days, unjoined }: PruneOptions): boolean {
  const { agent, state, mode } = child;
  if (state === "forking" || (agent && !(isSettled(agent) && isDelivered(agent)))) return false;
  // A managed worktree goes only by its own command.
  return (
    child.updatedAt <= Date.now() - days * DAY_MS &&
    (!holdsWork(child) || (unjoined === true && mode !== "managed"))
  );
}

export function prune(options: PruneOptions): Operation<Pruned[]> {
  return Effect.gen(function* () {
    const [store, pool] = [yield* Store, yield* Pool];
    const { home } = store;
    const { repository, dryRun } = options;
    const inScope = (child: Child): boolean =>
      repository === undefined || (child.checkout?.repository ?? repository) === repository;
    const pruned: Pruned[] = [];

    // A joined copy that was in use at its join may be free by now.
    for (const child of dryRun ? [] : yield* store.run("children", ["state", "joined"])) {
      if (inScope(child) && child.checkout?.present && (!child.agent || isSettled(child.agent)))
        yield* Effect.ignore(retire(child.id, { spares: 0 }));
    }
    const all = yield* store.run("children", ["state"]);
    const going = new Set(all.filter((child) => inScope(child) && mayGo(child, options)).map(({ id }) => id));
    // Newest first: a copy that stays needs the records above it to find its target.
    for (const child of all.toReversed()) {
      const { id, name, checkout, fork } = child;
      const bytes = going.has(id)
        ? yield* pool.run("diskUse", [childFolder(home, id), ...(checkout?.present ? [checkout.root] : [])])
        : 0;
      const erase = Effect.gen(function* () {
        if (checkout?.present) yield* discard(id, { spares: 0, force: true });
        const stillFree = (now: Child): boolean =>
          !now.checkout?.present && (checkout?.present || now.updatedAt === child.updatedAt);
        return yield* withChild(id, (now) =>
          stillFree(now) ? Effect.as(eraseChild(now), true) : Effect.succeed(false),
        );
      });
      const inUse = Effect.catchIf(
        erase,
        (fault) => fault.code === "busy" || fault.code === "missing",
        () => Effect.succeed(false),
      );
      if (going.has(id) && (dryRun || (yield* inUse))) pruned.push({ kind: "copy", name, id, bytes });
      else if (fork) going.delete(fork.target.id);
    }

    for (const { path, since } of yield* pool.run("listSpares", { home, repository })) {
      if (since > Date.now() - options.spareDays * DAY_MS) continue;
      pruned.push({ kind: "spare", name: path, bytes: yield* pool.run("diskUse", [path]) });
      if (!dryRun) yield* pool.run("deleteFolders", { home, folders: [path] });
    }
    return pruned;
  });
}

/** Prunes what has expired, at most once a day, so that disk use and listing time stay bounded. */
export const expire: Operation<void> = Effect.gen(function* () {
  const stamp = join((yield* Store).home, "expired");
  const last = statSync(stamp, { throwIfNoEntry: false })?.mtimeMs;
  if (last !== undefined && last > Date.now() - DAY_MS) return;
  yield* Effect.try({ try: () => writeFileSync(stamp, ""), catch: toFault });
  if (last !== undefined) yield* prune({ days: KEEP_JOINED_DAYS, spareDays: KEEP_SPARES_DAYS });
});
