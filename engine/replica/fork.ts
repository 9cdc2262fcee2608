import { mkdir } from "node:fs/promises";
import { basename, join } from "node:path";
import * as Effect from "effect/Effect";
import type { Operation } from "../engine.ts";
import { Fault, toFault } from "../fault.ts";
import { checkoutRoot, childFolder } from "../home.ts";
import type { Child, Target } from "../lineage/child.ts";
import { isChildId, newChild } from "../lineage/new-child.ts";
import { Store } from "../lineage/store.ts";
import { Pool } from "../pool/pool.ts";
import type { Location } from "../snapshot/locate.ts";
import { withSweep } from "./sweep.ts";
import { type Copy, withCheckout } from "./locked.ts";
import { checkName } from "./name.ts";
import { writeCheckout } from "./write-checkout.ts";

export interface Snapshotted {
  /** Its record, which now names its checkout, branch and working folder. */
  readonly child: Copy;
  /** Makes the folder, and the child `ready`. If that fails, the record is left with no checkout. */
  readonly checkout: Operation<Copy>;
}

/** V8 does not count shared memory, and would let Pi's thread keep every finished plan's. So the next fork reuses it. */
const spentPlans: WeakRef<SharedArrayBuffer>[] = [];

/** The copy that a checkout belongs to. Most belong to none, which their id shows. */
function copyAt({ id }: Target): Operation<Child | undefined> {
  return isChildId(id) ? Store.use((store) => store.run("findChild", id)) : Effect.undefined;
}

/** Removes a copy's checkout, branch and refs, and makes its record say so. */
export const abandonFork = Effect.fnUntraced(function* ({ id, name, parentCwd }: Child) {
  const [store, pool] = [yield* Store, yield* Pool];
  yield* pool.run("erase", { home: store.home, copy: { id, name }, parts: undefined });
  yield* store.run("update", { id, checkout: undefined, fork: undefined, cwd: parentCwd });
});

/** Removes all that there is of a child. The record goes last, so that a crash leaves the rest findable. */
export const eraseChild = Effect.fnUntraced(function* ({ id, name, mode, fork }: Child) {
  const [store, pool] = [yield* Store, yield* Pool];
  const { home } = store;
  if (mode === "worktree") yield* pool.run("erase", { home, copy: { id, name }, parts: fork?.start });
  yield* pool.run("deleteFolders", { home, folders: [childFolder(home, id)] });
  yield* store.run("remove", id);
});

/** Snapshots the parent's files for a stored child that is `forking`. A failure leaves nothing, not even its record. */
export function snapshotParent(child: Child, located?: Location): Operation<Snapshotted> {
  return Effect.gen(function* () {
    const [store, pool] = [yield* Store, yield* Pool];
    const { home } = store;
    const { id, name, origin } = child;
    const { target, repository, subfolder, hasCommit } =
      located ?? (yield* pool.run("locate", child.parentCwd));
    if (!hasCommit) {
      return yield* Effect.fail(
        new Fault(
          "invalid",
          `The repository at ${target.root} has no commit yet. Make one first; "git commit --allow-empty" will do.`,
        ),
      );
    }
    const { plans, ...snapshot } = yield* withCheckout(target.id, () =>
      Effect.gen(function* () {
        const fork = (yield* copyAt(target))?.fork;
        const request = {
          home,
          copy: { id, name },
          root: target.root,
          spent: spentPlans.pop()?.deref(),
          parent: fork && { id: target.id, fork },
        };
        return yield* withSweep(target.root, (board) => pool.run("takeSnapshot", { ...request, board }));
      }),
    );
    const start = snapshot.start[0]?.commit as string;
    const branch = yield* pool.run("reserveBranch", { repository, origin, name, commit: start });
    const root = checkoutRoot(home, child);
    const planned = { root, branch, attached: true, repository, start, present: false };
    const cwd = join(root, subfolder);
    const stored = (yield* store.run("update", {
      id,
      cwd,
      checkout: planned,
      fork: { ...snapshot, target, joins: [] },
    })) as Copy;

    const checkout = Effect.gen(function* () {
      yield* writeCheckout(id, root, branch, plans);
      if (plans[0]) spentPlans.push(new WeakRef(plans[0].listings.buffer));
      // The parent's folder may be empty or ignored.
      if (subfolder) yield* Effect.tryPromise({ try: () => mkdir(cwd, { recursive: true }), catch: toFault });
      return (yield* store.run("markReady", { id, checkout: { ...planned, present: true } })) as Copy;
    }).pipe(Effect.onError(() => Effect.ignore(abandonFork(child))));
    return { child: stored, checkout };
  }).pipe(Effect.onError(() => Effect.ignore(eraseChild(child))));
}

/** Makes a copy of the checkout that holds `cwd`, with no agent. */
export const fork = Effect.fnUntraced(function* (name: string, cwd: string) {
  const [store, pool] = [yield* Store, yield* Pool];
  yield* Effect.try({ try: () => checkName(name), catch: toFault });
  const location = yield* pool.run("locate", cwd);
  const origin = (yield* copyAt(location.target))?.name ?? basename(location.target.root);
  const child = yield* store.run("create", newChild({ name, origin, mode: "worktree", parentCwd: cwd }));
  const { checkout } = yield* snapshotParent(child, location);
  return yield* Effect.onError(checkout, () => Effect.ignore(eraseChild(child)));
});
