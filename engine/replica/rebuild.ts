// Finding a repository's copies again from its refs, after the store was lost or the repository moved.
import { existsSync, renameSync } from "node:fs";
import { basename, dirname } from "node:path";
import * as Effect from "effect/Effect";
import type { Operation } from "../engine.ts";
import { toFault } from "../fault.ts";
import { held } from "../join/outcome.ts";
import type { Part, Target } from "../lineage/child.ts";
import { newChild } from "../lineage/new-child.ts";
import { storeFolder } from "../lineage/store-files.ts";
import { Store } from "../lineage/store.ts";
import { Pool } from "../pool/pool.ts";
import type { Location } from "../snapshot/locate.ts";
import type { CopyName } from "../snapshot/names.ts";
import { counted } from "../text.ts";
import { asCopy, isCopy, withChild } from "./locked.ts";

/** Moves a store that cannot be read out of the way, and says so. Its next use makes an empty one. */
export const setAsideDamagedStore: Operation<string[]> = Effect.gen(function* () {
  const store = yield* Store;
  const folder = storeFolder(store.home);
  const aside = `${folder}.damaged-${Date.now()}`;
  const note = `The damaged store was moved to ${aside}. Run "replicate recover" in each repository that has copies.`;
  const fault = yield* Effect.match(store.run("children", ["state"]), {
    onSuccess: () => undefined,
    onFailure: (found) => found,
  });
  if (fault?.code !== "corrupt") return [];
  yield* Effect.try({ try: () => renameSync(folder, aside), catch: toFault });
  return [note];
});

/** The copies in a repository's refs that the store lacks, or has under a path that is gone. */
const lostCopies = Effect.fnUntraced(function* (repository: string) {
  const [store, pool] = [yield* Store, yield* Pool];
  const lost: CopyName[] = [];
  for (const copy of yield* pool.run("copiesInRefs", { home: store.home, repository })) {
    const child = yield* store.run("findChild", copy.id);
    if (!child || (isCopy(child) && !existsSync(child.checkout.repository))) lost.push(copy);
  }
  return lost;
});

/** What to tell someone whose repository has lost copies. */
export function describeLost(repository: string): Operation<string | undefined> {
  return Effect.map(lostCopies(repository), ({ length }) =>
    length === 0
      ? undefined
      : `Git's refs hold ${counted(length, "copy", "copies")} that the store does not have for this repository. Run "replicate recover".`,
  );
}

const rebuildRecord = Effect.fnUntraced(function* (copy: CopyName, { target, repository }: Location) {
  const [store, pool] = [yield* Store, yield* Pool];
  const orphan = yield* pool.run("readOrphan", { home: store.home, repository, copy });
  if (!orphan) return [];
  const { id, name, createdAt, checkout, start, saved } = orphan;
  yield* store.run("create", {
    ...newChild({ name, origin: basename(target.root), mode: "worktree", parentCwd: target.root }),
    id,
    createdAt,
    checkout,
    cwd: checkout.root,
    state: "held",
    outcome: held("Its record was rebuilt from Git's refs, so whether it was joined is not known."),
    fork: { target, positions: [], start, saved, joins: [], included: [], lacks: [] },
  });
  return [`${name} (${id}) was found in Git's refs, and can be joined or restored.`];
});

/** Rewrites the paths in a copy's record and checkout to where its repository is now. */
function followMove(id: string, repository: string): Operation<string[]> {
  return withChild(id, (child) =>
    Effect.gen(function* () {
      const [store, pool] = [yield* Store, yield* Pool];
      const { name, parentCwd, checkout, fork } = yield* asCopy(child);
      const [from, to] = [checkout.repository, repository].map((path) =>
        basename(path) === ".git" ? dirname(path) : path,
      ) as [string, string];
      const moved = (path: string): string =>
        `${path}/`.startsWith(`${from}/`) ? to + path.slice(from.length) : path;
      const movedParts = (parts: readonly Part[]): Part[] =>
        parts.map((part) => ({ ...part, repository: moved(part.repository) }));
      const movedTarget = (target: Target): Operation<Target> =>
        moved(target.root) === target.root
          ? Effect.succeed(target)
          : Effect.map(pool.run("locate", moved(target.root)), (location) => location.target);

      const joins = yield* Effect.forEach(fork.joins, (join) =>
        Effect.map(movedTarget(join.target), (target) => ({
          ...join,
          target,
          checkpoint: movedParts(join.checkpoint),
        })),
      );
      const start = movedParts(fork.start);
      yield* pool.run("relink", { id, root: checkout.root, parts: start });
      yield* store.run("updateFork", {
        id,
        parentCwd: moved(parentCwd),
        checkout: { ...checkout, repository },
        fork: {
          target: yield* movedTarget(fork.target),
          start,
          saved: fork.saved && movedParts(fork.saved),
          joins,
        },
      });
      return [`${name} (${id}) now belongs to the repository at ${to}, which moved from ${from}.`];
    }),
  );
}

/** Clears a repository of what dead processes left, and gives its lost copies a true record again. */
export const recoverRepository = Effect.fnUntraced(function* (location: Location) {
  const [store, pool] = [yield* Store, yield* Pool];
  const { target, repository } = location;
  yield* pool.run("tidy", repository);
  const notes: string[] = [];
  for (const copy of yield* lostCopies(repository)) {
    if (yield* store.run("findChild", copy.id)) notes.push(...(yield* followMove(copy.id, repository)));
    else if (copy.id !== target.id) notes.push(...(yield* rebuildRecord(copy, location)));
    else
      notes.push(
        `This checkout is the copy ${copy.name}. Run "replicate recover" in its parent to join it there.`,
      );
  }
  return notes;
});
