// The commands that repair and free.
import * as Effect from "effect/Effect";
import prettyBytes from "pretty-bytes";
import { Pool } from "../../engine/pool/pool.ts";
import { KEEP_JOINED_DAYS, prune } from "../../engine/replica/prune.ts";
import { recover, recoverRepository } from "../../engine/replica/recover.ts";
import { here, settings } from "./context.ts";
import type { Handler } from "./run.ts";
import { table } from "./table.ts";

export const recoverCommand: Handler<object> = {
  progress: "Recovering",
  run: Effect.fnUntraced(function* () {
    const general = yield* recover(yield* settings);
    const local = yield* Effect.catchIf(
      recoverRepository(yield* here),
      ({ code }) => code === "invalid",
      () => Effect.succeed([]),
    );
    const notes = [...general, ...local];
    return { json: { recovered: notes }, text: notes.join("\n") || "Nothing was interrupted." };
  }),
};

export const pruneCommand: Handler<{
  all?: boolean;
  olderThan?: number;
  unjoined?: boolean;
  dryRun?: boolean;
}> = {
  progress: "Pruning",
  run: Effect.fnUntraced(function* ({ all, olderThan, unjoined, dryRun }) {
    const repository = all ? undefined : (yield* (yield* Pool).run("locate", yield* here)).repository;
    const days = olderThan ?? (unjoined ? 0 : KEEP_JOINED_DAYS);
    const pruned = yield* prune({ repository, days, spareDays: 0, unjoined, dryRun });
    const bytes = pruned.reduce((sum, each) => sum + each.bytes, 0);
    const rows = pruned.map((each) => [
      each.kind,
      prettyBytes(each.bytes),
      each.id ? `${each.name} (${each.id})` : each.name,
    ]);
    const text =
      pruned.length > 0
        ? `${table(rows)}\n${dryRun ? "Would free" : "Freed"} ${prettyBytes(bytes)}.`
        : "Nothing to free.";
    return { json: { pruned, bytes, dryRun: dryRun ?? false }, text };
  }),
};
