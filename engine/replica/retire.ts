// Putting a copy away: saving its work, dropping its branch and, when nothing can be lost, freeing its checkout.
import { existsSync } from "node:fs";
import * as Effect from "effect/Effect";
import type { Operation } from "../engine.ts";
import { Fault } from "../fault.ts";
import type { Child } from "../lineage/child.ts";
import { baseOf, sameParts } from "../lineage/parts.ts";
import { Store } from "../lineage/store.ts";
import { Pool } from "../pool/pool.ts";
import { asCopy, checkAtRest, type Copy, isCopy, withChild } from "./locked.ts";
import { noteLeftovers, save, type Saved } from "./save.ts";

export interface RetireOptions {
  readonly spares: number;
}

/** Clears away a checkout whose record already says that it is gone. */
export const clearCheckout = Effect.fnUntraced(function* (
  { id, name, checkout, fork }: Copy,
  spares: number,
  ignored: readonly string[] = [],
) {
  const [store, pool] = [yield* Store, yield* Pool];
  const { home } = store;
  yield* pool.run("free", { home, copy: { id, name }, checkout, fork, spares, ignored });
});

/** Records that a checkout is gone, with any other change, and then clears it away. */
export const release = Effect.fnUntraced(function* (
  copy: Copy,
  change: Partial<Child>,
  spares: number,
  ignored?: readonly string[],
) {
  const checkout = { ...copy.checkout, present: false, attached: false };
  yield* (yield* Store).run("update", { ...change, id: copy.id, checkout });
  yield* clearCheckout(copy, spares, ignored);
});

/**
 * Scans a parked checkout for the last time, and frees it if `mayGo`. Otherwise it goes back to its place.
 * The caller must be uninterruptible from the parking on.
 */
const closeParked = Effect.fnUntraced(function* (
  copy: Copy,
  change: Partial<Child>,
  spares: number,
  mayGo: (saved: Saved) => boolean,
) {
  const [{ home }, pool] = [yield* Store, yield* Pool];
  const { root } = copy.checkout;
  const unpark = pool.run("unpark", { home, root });
  const saved = yield* Effect.onError(save(copy, true), () => Effect.ignore(unpark));
  if (!mayGo(saved)) return yield* Effect.as(unpark, { saved, notes: undefined });
  const notes = yield* Effect.onError(noteLeftovers(saved), () => Effect.ignore(unpark));
  yield* release(saved.copy, change, spares, saved.ignored);
  return { saved, notes };
});

export const detach = Effect.fnUntraced(function* ({ id, name, checkout, fork }: Copy) {
  const [store, pool] = [yield* Store, yield* Pool];
  if (!checkout.attached) return;
  yield* pool.run("detach", { home: store.home, copy: { id, name }, checkout, fork });
  yield* store.run("update", { id, checkout: { ...checkout, attached: false } });
});

/** Whether a checkout that has just been saved holds nothing that its joins did not take. */
export function isAllJoined({ state, fork }: Copy, { parts, stranded }: Saved): boolean {
  return state === "joined" && stranded.length === 0 && sameParts(baseOf(fork), parts);
}

/** `retire`, for a caller that holds the child's lock. */
export const retireLocked = Effect.fnUntraced(function* (child: Child, { spares }: RetireOptions) {
  const [{ home }, pool] = [yield* Store, yield* Pool];
  if (!isCopy(child) || !child.checkout.present) return;
  const { root, repository } = child.checkout;
  if (!existsSync(`${root}/.git`)) return yield* existsSync(root) ? detach(child) : release(child, {}, 0);
  if (child.state !== "joined") yield* detach((yield* save(child)).copy);
  else if ((yield* pool.run("park", { home, root }))?.length === 0) {
    const { saved, notes } = yield* closeParked(child, {}, spares, (last) => isAllJoined(child, last));
    if (!notes) yield* detach(saved.copy);
  }
  yield* pool.run("tidy", repository);
}, Effect.uninterruptible);

/**
 * Call once no agent works in a copy, whatever became of it. The checkout is freed only if all of it has been
 * joined and no process uses it. Safe to repeat.
 */
export function retire(id: string, options: RetireOptions): Operation<void> {
  return withChild(id, (child) => retireLocked(child, options));
}

/** Saves a copy's work and frees its checkout, without a join. Returns sentences about what it left. */
export function discard(
  id: string,
  { spares, force }: RetireOptions & { readonly force?: boolean | undefined },
): Operation<string[]> {
  return withChild(id, (child) =>
    Effect.gen(function* () {
      const [{ home }, pool] = [yield* Store, yield* Pool];
      yield* checkAtRest(child);
      const copy = yield* asCopy(child);
      const { root, present } = copy.checkout;
      const refuse = (why: string): Effect.Effect<never, Fault> => Effect.fail(new Fault("busy", why));
      if (!present || !existsSync(root))
        return yield* Effect.as(release(copy, copy.state === "joined" ? {} : { state: "discarded" }, 0), []);
      const users = yield* pool.run("park", { home, root });
      if (users?.length !== 0) {
        return yield* refuse(
          users
            ? `${root} is in use by process ${users.join(", ")}. Leave it first.`
            : `Cannot tell whether a process uses ${root}.`,
        );
      }
      const { saved, notes } = yield* closeParked(
        copy,
        { state: "discarded" },
        spares,
        ({ stranded }) => stranded.length === 0 || force === true,
      );
      return (
        notes ??
        (yield* refuse(
          `${saved.stranded.join(" ")} No checkpoint holds that. Move it out of ${root}, or use --force to lose it.`,
        ))
      );
    }).pipe(Effect.uninterruptible),
  );
}
