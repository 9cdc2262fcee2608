// Finishing or rolling back what a crash interrupted. All of it is safe beside live processes.
import { existsSync, readdirSync } from "node:fs";
import { basename } from "node:path";
import * as Effect from "effect/Effect";
import type { Operation } from "../engine.ts";
import { checkoutsFolder, copyOfFolder } from "../home.ts";
import { held } from "../join/outcome.ts";
import { isSettled } from "../lineage/agent-run.ts";
import type { Child } from "../lineage/child.ts";
import { newChild } from "../lineage/new-child.ts";
import { Store } from "../lineage/store.ts";
import { isAlive } from "../platform/process.ts";
import { Pool } from "../pool/pool.ts";
import { abandonFork, eraseChild } from "./fork.ts";
import { isCopy, recoverApplies, withChild } from "./locked.ts";
import { clearCheckout, retire, type RetireOptions } from "./retire.ts";

/** One child's trouble must not keep the others from recovering. */
function reporting(child: Child, work: Operation<string[]>): Operation<string[]> {
  return Effect.catch(work, (fault) =>
    Effect.succeed(
      fault.code === "missing" ? [] : [`${child.name} could not be recovered: ${fault.message}`],
    ),
  );
}

/** A child with an agent keeps its record, since its owner is owed a result. */
const clearHalfMade: Operation<string[]> = Effect.gen(function* () {
  const notes: string[] = [];
  for (const child of yield* (yield* Store).run("children", ["state", "forking"])) {
    if (child.mode !== "worktree" || isAlive(child.creator)) continue;
    const clear = withChild(child.id, () =>
      Effect.as(child.agent ? abandonFork(child) : eraseChild(child), [
        `The interrupted fork ${child.name} was removed.`,
      ]),
    );
    notes.push(...(yield* reporting(child, clear)));
  }
  return notes;
});

/** Finishes the clean-up of checkouts that should be gone, back in their place, or without a branch. */
const settleCheckouts = Effect.fnUntraced(function* (options: RetireOptions) {
  const store = yield* Store;
  const folder = checkoutsFolder(store.home);
  const notes: string[] = [];
  for (const entry of existsSync(folder) ? readdirSync(folder) : []) {
    const child = yield* store.run("findChild", copyOfFolder(entry) ?? "");
    if (!child || !isCopy(child) || (yield* store.run("holder", child.id))) continue;
    const { state, agent, checkout } = child;
    const inUse = state === "ready" || state === "restored";
    if (state === "forking" || (agent && !isSettled(agent))) continue;
    if (!checkout.present || entry !== basename(checkout.root)) {
      const clear = withChild(child.id, (now) =>
        isCopy(now) && !now.checkout.present ? clearCheckout(now, 0) : Effect.void,
      );
      notes.push(
        ...(yield* reporting(
          child,
          Effect.as(clear, [`The interrupted clean-up of ${child.name} was settled.`]),
        )),
      );
    }
    if (!inUse && (checkout.attached || entry !== basename(checkout.root))) {
      notes.push(...(yield* reporting(child, Effect.as(retire(child.id, options), []))));
    }
  }
  return notes;
});

/** Returns a sentence for each thing that it did. */
export function recover(options: RetireOptions = { spares: 0 }): Operation<string[]> {
  return Effect.gen(function* () {
    const notes = [
      ...(yield* recoverApplies),
      ...(yield* clearHalfMade),
      ...(yield* settleCheckouts(options)),
    ];
    yield* (yield* Pool).run("emptyTrash", (yield* Store).home);
    return notes;
  });
}

/** Clears a repository of what dead processes left, and gives the copies that only its refs know a record again. */
export const recoverRepository = Effect.fnUntraced(function* (cwd: string) {
  const [store, pool] = [yield* Store, yield* Pool];
  const { target, repository } = yield* pool.run("locate", cwd);
  yield* pool.run("tidy", repository);
  const notes: string[] = [];
  for (const copy of yield* pool.run("copiesInRefs", repository)) {
    const known = copy.id === target.id || (yield* store.run("findChild", copy.id));
    const orphan = known ? undefined : yield* pool.run("readOrphan", { home: store.home, repository, copy });
    if (!orphan) continue;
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
    notes.push(`${name} (${id}) was found in Git's refs, and can be joined or restored.`);
  }
  return notes;
});
