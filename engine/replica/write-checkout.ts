import { join } from "node:path";
import * as Effect from "effect/Effect";
import type { PartPlan } from "../checkout/plan.ts";
import { pathText } from "../git/path.ts";
import { Store } from "../lineage/store.ts";
import { newBoard } from "../pool/board.ts";
import { Pool } from "../pool/pool.ts";
import { withSweep } from "./sweep.ts";

const FILES_PER_MS = 40;

/** Fills `top`, which may be a spare or absent, and makes each of its repositories a linked worktree. */
export const writeCheckout = Effect.fnUntraced(function* (
  id: string,
  top: string,
  branch: string,
  plans: readonly PartPlan[],
  recycled: boolean,
) {
  const [{ home }, pool] = [yield* Store, yield* Pool];
  for (const plan of plans) {
    const nested = plan.part.prefix !== "";
    const root = join(top, pathText(plan.part.prefix));
    const layOut = { home, root, listings: plan.listings };
    const pending = yield* recycled && !nested
      ? withSweep(root, (board) => pool.run("layOut", { ...layOut, board }), true)
      : pool.run("layOut", layOut);
    // A listing takes more than 64 bytes, so the board has a place for each.
    const fill = { home, id, root, plan, board: newBoard(plan.listings.byteLength >> 6) };
    const helped = pool.help("fill", fill, pending / FILES_PER_MS);
    // After a failure too, no thread may still be writing when the folder is cleared away.
    yield* Effect.andThen(
      Effect.onError(pool.run("fill", fill), () => Effect.ignore(helped)),
      helped,
    );
    yield* pool.run("finishCheckout", { home, id, root, plan, branch: nested ? undefined : branch });
  }
});
