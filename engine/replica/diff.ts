import { existsSync } from "node:fs";
import * as Effect from "effect/Effect";
import type { Operation } from "../engine.ts";
import type { ChangedFile, Changes } from "../join/changes.ts";
import { baseOf, sameParts } from "../lineage/parts.ts";
import { Store } from "../lineage/store.ts";
import { Pool } from "../pool/pool.ts";
import { asCopy, type Copy, withChild } from "./locked.ts";
import { save } from "./save.ts";

/** What the next join would bring or, if that is nothing, what the last one brought. */
const changesOf = Effect.fnUntraced(function* ({ id, fork }: Copy, withPatch: boolean) {
  const to = fork.saved ?? fork.start;
  const from = sameParts(baseOf(fork), to)
    ? baseOf({ ...fork, joins: fork.joins.slice(0, -1) })
    : baseOf(fork);
  return yield* (yield* Pool).run("describeChanges", { home: (yield* Store).home, id, from, to, withPatch });
});

/** A copy's changes as its files are now, also while it runs. */
export function diff(id: string): Operation<Changes> {
  return withChild(id, (child) =>
    Effect.gen(function* () {
      const copy = yield* asCopy(child);
      const live = copy.checkout.present && existsSync(`${copy.checkout.root}/.git`);
      return yield* changesOf(live ? (yield* save(copy)).copy : copy, true);
    }),
  );
}

/** The changed files as of the last checkpoint. It takes no lock and reads no working file. */
export function diffstat(id: string): Operation<ChangedFile[]> {
  return Effect.gen(function* () {
    const copy = yield* asCopy(yield* (yield* Store).run("child", id));
    return (yield* changesOf(copy, false)).files;
  });
}

/** The commits that a copy had made by its last checkpoint, newest first. */
export const commitsOf = Effect.fnUntraced(function* (id: string) {
  const { checkout, fork } = yield* asCopy(yield* (yield* Store).run("child", id));
  const { repository, start } = checkout;
  return yield* (yield* Pool).run("listCommits", { repository, start, head: fork.saved?.[0]?.head ?? start });
});
