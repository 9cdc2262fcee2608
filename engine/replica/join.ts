import { existsSync } from "node:fs";
import { relative } from "node:path";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import type { Operation } from "../engine.ts";
import { toRepoPath } from "../git/path.ts";
import { held } from "../join/outcome.ts";
import { isSettled } from "../lineage/agent-run.ts";
import type { JoinOutcome, Target } from "../lineage/child.ts";
import type { State } from "../lineage/state.ts";
import { Store } from "../lineage/store.ts";
import { Pool } from "../pool/pool.ts";
import {
  asCopy,
  checkAtRest,
  commitApply,
  type Copy,
  interruptionNotes,
  withCheckout,
  withChild,
} from "./locked.ts";
import { detach, isAllJoined, release, retireLocked, type RetireOptions } from "./retire.ts";
import { noteLeftovers, save, type Saved } from "./save.ts";

export interface JoinOptions {
  /** Overrides the rules that hold a join. It never overrides a conflict. */
  readonly force?: boolean | undefined;
  /** Writes conflicts into the parent's files with Git's markers. */
  readonly markers?: boolean | undefined;
  /** Saves the copy and holds its join, for this reason. */
  readonly hold?: string | undefined;
  /** The parent's present folder. The join is held if that has left the target. */
  readonly into?: string | undefined;
  /** Joins only a child that is still in this state. Otherwise the outcome is that of whoever moved it. */
  readonly from?: State | undefined;
}

/** Where the parent works within its checkout. */
export function occupiedBy({ cwd, checkout }: Copy): string {
  return toRepoPath(relative(checkout.root, cwd));
}

const notesOn = Effect.fnUntraced(function* (saved: Saved) {
  const { commits, stranded, copy } = saved;
  const counted = commits === 1 ? "1 commit. Its changes arrive" : `${commits} commits. Their changes arrive`;
  const commitNote = commits > 0 ? [`The copy made ${counted} as uncommitted changes.`] : [];
  const kept = stranded.length > 0 ? [`Its checkout stays at ${copy.checkout.root}.`] : [];
  return [...commitNote, ...stranded, ...kept, ...(yield* noteLeftovers(saved))];
});

const recordOutcome = Effect.fnUntraced(function* (id: string, outcome: JoinOutcome) {
  yield* (yield* Store).run("update", {
    id,
    outcome,
    state: outcome.status === "held" ? "held" : "conflict",
  });
  return outcome;
});

/** Merges and applies. The route is read again under the target's lock, where recovery may have changed it. */
function applyTo(
  id: string,
  target: Target,
  saved: Saved | undefined,
  notes: readonly string[],
  options: JoinOptions,
): Operation<JoinOutcome> {
  return withCheckout(
    target.id,
    (recovered) =>
      Effect.gen(function* () {
        const [store, pool] = [yield* Store, yield* Pool];
        const route = yield* store.run("route", id);
        const [copy, link] = [yield* asCopy(route.child), yield* asCopy(route.link)];
        if (options.from && copy.state !== options.from && copy.outcome) return Effect.succeed(copy.outcome);
        // The target was itself joined while we waited for it.
        if (link.fork.target.id !== target.id) return applyTo(id, link.fork.target, saved, notes, options);
        const { outcome, receipt } = yield* pool.run("joinFiles", {
          home: store.home,
          copy: { id, name: copy.name },
          fork: copy.fork,
          saved: copy.fork.saved ?? copy.fork.start,
          copyRoot: saved?.root,
          facts: saved?.facts ?? new Map(),
          notes: [...recovered, ...notes],
          target,
          positions: link.fork.positions,
          included: route.above?.fork?.included ?? [],
          occupied: occupiedBy(link),
          force: options.force ?? false,
          markers: options.markers ?? false,
        });
        yield* receipt ? commitApply(target.id, receipt) : recordOutcome(id, outcome);
        return Effect.succeed(outcome);
      }).pipe(Effect.uninterruptible),
    // What it returns runs once this lock is released.
  ).pipe(Effect.flatten);
}

/** Joins what has just been `saved`, or else the copy's last checkpoint. */
const joinSaved = Effect.fnUntraced(function* (
  copy: Copy,
  saved: Saved | undefined,
  recovered: string[],
  options: JoinOptions,
) {
  const { id } = copy;
  const notes = [
    ...new Set([...interruptionNotes(copy), ...recovered]),
    ...(saved ? yield* notesOn(saved) : []),
  ];
  if (options.hold) return yield* recordOutcome(id, held(options.hold, notes));
  if (options.into !== undefined && options.into !== copy.parentCwd && !options.force) {
    const now = yield* Effect.orElseSucceed((yield* Pool).run("locate", options.into), () => undefined);
    if (now?.target.id !== copy.fork.target.id) {
      return yield* recordOutcome(
        id,
        held(`The parent has moved from ${copy.fork.target.root} to ${options.into}.`, notes),
      );
    }
  }
  return yield* applyTo(id, saved?.target ?? copy.fork.target, saved, notes, options);
});

const joinInPlace = Effect.fnUntraced(function* (copy: Copy, recovered: string[], options: JoinOptions) {
  const { root, present } = copy.checkout;
  const vanished = present && !existsSync(`${root}/.git`);
  if (vanished && !options.force) {
    return yield* recordOutcome(
      copy.id,
      held(`The copy's checkout, ${root}, is gone. Only its last checkpoint can be joined.`, recovered),
    );
  }
  return yield* joinSaved(copy, present && !vanished ? yield* save(copy) : undefined, recovered, options);
});

/** Runs `work` with the lock of a copy that may be joined now. */
function withJoinable(
  id: string,
  { from }: JoinOptions,
  work: (copy: Copy, recovered: string[]) => Operation<JoinOutcome>,
): Operation<JoinOutcome> {
  return withChild(id, (child, recovered) =>
    from && child.state !== from
      ? Effect.succeed(child.outcome ?? held(`The copy is ${child.state}.`))
      : Effect.flatMap(Effect.andThen(checkAtRest(child), asCopy(child)), (copy) => work(copy, recovered)),
  );
}

/** Saves a copy's files and merges them into its parent's, all or nothing. */
export function join(id: string, options: JoinOptions = {}): Operation<JoinOutcome> {
  return withJoinable(id, options, (copy, recovered) => joinInPlace(copy, recovered, options));
}

/** The join stands whatever becomes of the clean-up, which `recover` can repeat. */
const thenPutAway = Effect.fnUntraced(function* (
  id: string,
  outcome: JoinOutcome,
  putAway: (copy: Copy) => Operation<void>,
) {
  const now = Effect.flatMap((yield* Store).run("child", id), asCopy);
  return yield* Effect.match(Effect.uninterruptible(Effect.flatMap(now, putAway)), {
    onSuccess: () => outcome,
    onFailure: ({ message }) => ({
      ...outcome,
      notes: [...outcome.notes, `Its checkout could not be put away: ${message}`],
    }),
  });
});

/** Nobody can edit a parked checkout, so one scan serves both the join and the freeing. */
const joinParked = Effect.fnUntraced(function* (
  copy: Copy,
  recovered: string[],
  options: JoinOptions & RetireOptions,
) {
  const [{ home }, pool] = [yield* Store, yield* Pool];
  const { root, repository } = copy.checkout;
  const saved = yield* save(copy, true);
  return yield* thenPutAway(copy.id, yield* joinSaved(copy, saved, recovered, options), (now) =>
    Effect.andThen(
      isAllJoined(now, saved)
        ? release(now, {}, options.spares, saved.ignored)
        : Effect.andThen(pool.run("unpark", { home, root }), detach(now)),
      pool.run("tidy", repository),
    ),
  );
});

/** `join` and then `retire`, under one lock: a crash between them leaves that lock for recovery to find. */
export function joinAndRetire(id: string, options: JoinOptions & RetireOptions): Operation<JoinOutcome> {
  return withJoinable(id, options, (copy, recovered) =>
    Effect.gen(function* () {
      const [{ home }, pool] = [yield* Store, yield* Pool];
      const { root, present } = copy.checkout;
      const inPlace = joinInPlace(copy, recovered, options);
      // Its supervisor retires a child whose processes may still run.
      if (copy.agent && !isSettled(copy.agent)) return yield* inPlace;
      return yield* Effect.acquireUseRelease(
        present && existsSync(`${root}/.git`) ? pool.run("park", { home, root }) : Effect.succeed(undefined),
        (users) =>
          users?.length === 0
            ? joinParked(copy, recovered, options)
            : Effect.flatMap(inPlace, (outcome) =>
                thenPutAway(id, outcome, (now) => retireLocked(now, options)),
              ),
        (_, exit) => (Exit.isSuccess(exit) ? Effect.void : Effect.ignore(pool.run("unpark", { home, root }))),
      );
    }),
  );
}
