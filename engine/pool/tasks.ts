import { endJournal, recoverJournal } from "../apply/recover.ts";
import { reserveBranch } from "../checkout/branch.ts";
import { deleteFolders, diskUse, emptyTrash, forgetOldCaches } from "../checkout/disk.ts";
import { fill } from "../checkout/fill.ts";
import { cacheCheckout, linkCheckout } from "../checkout/finish.ts";
import { isVacant, layOut } from "../checkout/lay-out.ts";
import { keepLeftovers } from "../checkout/leftovers.ts";
import { addManaged, inspectManaged, planManaged, removeManaged } from "../checkout/managed.ts";
import { copiesInRefs, readOrphan, relink } from "../checkout/orphans.ts";
import { detach, erase, free, park, tidy, unpark } from "../checkout/release.ts";
import { planRestore } from "../checkout/restore-plans.ts";
import { listSpares, takeSpare } from "../checkout/spares.ts";
import { describeChanges, listCommits } from "../join/changes.ts";
import { joinFiles } from "../join/join-files.ts";
import { undoFiles } from "../join/undo-files.ts";
import { usersOf } from "../platform/process-tree.ts";
import { repositoryFeatures } from "../replica/features.ts";
import { takeCheckpoint } from "../snapshot/checkpoint.ts";
import { locate } from "../snapshot/locate.ts";
import { takeSnapshot } from "../snapshot/snapshot.ts";
import { helpSweep } from "../snapshot/sweep.ts";
import { type Call, type Reply, toReply } from "./remote.ts";

/** Everything that runs in the pool, by name. Each takes and returns plain data. */
const tasks = {
  locate,
  repositoryFeatures,
  takeSnapshot,
  takeCheckpoint,
  helpSweep,

  reserveBranch,
  takeSpare,
  listSpares,
  planRestore,
  isVacant,
  layOut,
  fill,
  linkCheckout,
  cacheCheckout,

  joinFiles,
  undoFiles,
  describeChanges,
  listCommits,
  recoverJournal,
  endJournal,

  keepLeftovers,
  usersOf,
  park,
  unpark,
  detach,
  free,
  erase,
  tidy,
  diskUse,
  deleteFolders,
  emptyTrash,
  forgetOldCaches,
  copiesInRefs,
  readOrphan,
  relink,

  planManaged,
  addManaged,
  inspectManaged,
  removeManaged,
};

export type Tasks = typeof tasks;

export function runTask({ name, input }: Call): Promise<Reply> {
  return toReply(() => tasks[name as keyof Tasks](input as never));
}
