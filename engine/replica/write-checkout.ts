import { join } from "node:path";
import * as Effect from "effect/Effect";
import type { PartPlan } from "../checkout/plan.ts";
import type { Fault } from "../fault.ts";
import { pathText } from "../git/path.ts";
import { Store } from "../lineage/store.ts";
import { newBoard } from "../pool/board.ts";
import { Pool } from "../pool/pool.ts";
import { LEAST_BYTES } from "../snapshot/listing.ts";
import { withSweep } from "./sweep.ts";

const FILES_PER_MS = 40;

/** Waits for both even after a failure: no thread may still be writing when the folder is cleared away. */
function together(...tasks: Effect.Effect<void, Fault>[]): Effect.Effect<void, Fault> {
  const exits = Effect.all(tasks.map(Effect.exit), { concurrency: "unbounded" });
  return Effect.uninterruptible(Effect.flatMap(exits, (all) => Effect.all(all, { discard: true })));
}

/** Fills `top`, from a spare if there is one, and makes each of its repositories a linked worktree. */
export const writeCheckout = Effect.fnUntraced(function* (
  id: string,
  top: string,
  branch: string,
  plans: readonly PartPlan[],
) {
  const [{ home }, pool] = [yield* Store, yield* Pool];
  const { repository } = (plans[0] as PartPlan).part;
  const recycled = yield* pool.run("takeSpare", { home, repository, root: top });
  for (const plan of plans) {
    const nested = plan.part.prefix !== "";
    if (nested && !(yield* pool.run("isVacant", { top, prefix: plan.part.prefix }))) continue;
    const root = join(top, pathText(plan.part.prefix));
    const layOut = { home, root, listings: plan.listings };
    const pending = yield* recycled && !nested
      ? withSweep(root, (board) => pool.run("layOut", { ...layOut, board }), true)
      : pool.run("layOut", layOut);
    const fill = { home, id, root, plan, board: newBoard(Math.ceil(plan.listings.byteLength / LEAST_BYTES)) };
    const helped = pool.help("fill", fill, pending / FILES_PER_MS);
    yield* together(pool.run("fill", fill), helped);
    const finish = { home, id, root, plan, branch: nested ? undefined : branch };
    yield* together(pool.run("linkCheckout", finish), pool.run("cacheCheckout", finish));
  }
});
