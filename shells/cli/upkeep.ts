// The commands that repair and free.
import * as Effect from "effect/Effect";
import prettyBytes from "pretty-bytes";
import { tidyAgentFiles } from "../../engine/agent/tidy.ts";
import { Pool } from "../../engine/pool/pool.ts";
import { locationOf } from "../../engine/replica/find.ts";
import { KEEP_JOINED_DAYS, prune } from "../../engine/replica/prune.ts";
import { recoverRepository, setAsideDamagedStore } from "../../engine/replica/rebuild.ts";
import { recover } from "../../engine/replica/recover.ts";
import { concludeLost, here } from "./context.ts";
import type { Handler } from "./run.ts";
import { table } from "./table.ts";

export const recoverCommand: Handler<object> = {
  progress: "Recovering",
  skipsRecovery: true,
  run: Effect.fnUntraced(function* () {
    const store = yield* setAsideDamagedStore;
    const location = yield* locationOf(yield* here);
    // Records come back first, so that an interrupted join finds its copy.
    const found = location ? yield* recoverRepository(location) : [];
    const { notes, failures } = yield* recover();
    const recovered = [...store, ...found, ...notes, ...(yield* concludeLost)];
    return {
      json: { recovered, failures },
      text: [...recovered, ...failures].join("\n") || "Nothing was interrupted.",
      status: failures.length > 0 ? 2 : 0,
    };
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
    if (!dryRun) yield* tidyAgentFiles;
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
