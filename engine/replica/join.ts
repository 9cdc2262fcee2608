import { existsSync } from "node:fs";
import { relative } from "node:path";
import * as Effect from "effect/Effect";
import type { Operation } from "../engine.ts";
import { toRepoPath } from "../git/path.ts";
import { held } from "../join/outcome.ts";
import { isSettled } from "../lineage/agent-run.ts";
import type { Child, JoinOutcome } from "../lineage/child.ts";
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
import { retireLocked, type RetireOptions } from "./retire.ts";
import { lastLink, noteLeftovers, save, type Saved } from "./save.ts";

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
  return [...commitNote, ...stranded, ...kept, ...(yield* noteLeftovers(saved, copy.checkout.root))];
});

const recordOutcome = Effect.fnUntraced(function* (id: string, outcome: JoinOutcome) {
  yield* (yield* Store).run("update", {
    id,
    outcome,
    state: outcome.status === "held" ? "held" : "conflict",
  });
  return outcome;
});

/** Merges and applies. The copy is read again under the target's lock, where recovery may have changed it. */
function applyTo(
  id: string,
  link: Copy,
  saved: Saved | undefined,
  notes: readonly string[],
  options: JoinOptions,
): Operation<JoinOutcome> {
  const { target, positions } = link.fork;
  return withCheckout(target.id, (recovered) =>
    Effect.gen(function* () {
      const [store, pool] = [yield* Store, yield* Pool];
      const copy = yield* asCopy(yield* store.run("child", id));
      if (options.from && copy.state !== options.from && copy.outcome) return copy.outcome;
      const above = yield* store.run("findChild", target.id);
      if (above?.state === "joined") return undefined;
      const { outcome, receipt } = yield* pool.run("joinFiles", {
        home: store.home,
        copy: { id, name: copy.name },
        fork: copy.fork,
        saved: copy.fork.saved ?? copy.fork.start,
        copyRoot: saved && copy.checkout.root,
        facts: saved?.facts ?? new Map(),
        notes: [...recovered, ...notes],
        target,
        positions,
        included: above?.fork?.included ?? [],
        occupied: occupiedBy(link),
        force: options.force ?? false,
        markers: options.markers ?? false,
      });
      yield* receipt ? commitApply(target.id, receipt) : recordOutcome(id, outcome);
      return outcome;
    }).pipe(Effect.uninterruptible),
  ).pipe(
    // The target was itself joined while we waited for it.
    Effect.flatMap((outcome) =>
      outcome
        ? Effect.succeed(outcome)
        : Effect.flatMap(lastLink(link), (next) => applyTo(id, next, saved, notes, options)),
    ),
  );
}

const joinLocked = Effect.fnUntraced(function* (child: Child, recovered: string[], options: JoinOptions) {
  const { id } = child;
  if (options.from && child.state !== options.from)
    return child.outcome ?? held(`The copy is ${child.state}.`);
  yield* checkAtRest(child);
  const copy = yield* asCopy(child);
  const { root, present } = copy.checkout;
  const vanished = present && !existsSync(`${root}/.git`);
  if (vanished && !options.force) {
    return yield* recordOutcome(
      id,
      held(`The copy's checkout, ${root}, is gone. Only its last checkpoint can be joined.`, recovered),
    );
  }
  const saved = present && !vanished ? yield* save(copy) : undefined;
  const notes = [
    ...new Set([...interruptionNotes(child), ...recovered]),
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
  return yield* applyTo(id, yield* lastLink(copy), saved, notes, options);
});

/** Saves a copy's files and merges them into its parent's, all or nothing. */
export function join(id: string, options: JoinOptions = {}): Operation<JoinOutcome> {
  return withChild(id, (child, recovered) => joinLocked(child, recovered, options));
}

/** `join` and then `retire`, under one lock: a crash between them leaves that lock for recovery to find. */
export function joinAndRetire(id: string, options: JoinOptions & RetireOptions): Operation<JoinOutcome> {
  return withChild(id, (child, recovered) =>
    Effect.gen(function* () {
      const outcome = yield* joinLocked(child, recovered, options);
      // Its supervisor retires a child whose processes may still run.
      if (child.agent && !isSettled(child.agent)) return outcome;
      const retired = Effect.flatMap((yield* Store).run("child", id), (now) => retireLocked(now, options));
      // The join stands whatever becomes of the clean-up, which `recover` can repeat.
      return yield* Effect.match(retired, {
        onSuccess: () => outcome,
        onFailure: ({ message }) => ({
          ...outcome,
          notes: [...outcome.notes, `Its checkout could not be put away: ${message}`],
        }),
      });
    }),
  );
}
