import { mkdirSync } from "node:fs";
import { openGitDirectory } from "../git/repository.ts";
import type { Part } from "../lineage/child.ts";
import { pathsIn } from "../lineage/parts.ts";
import { recordOf } from "../snapshot/names.ts";
import { partRoot, repositoryAt } from "../snapshot/nested.ts";
import { openVault } from "../snapshot/vault.ts";
import { type PartPlan, planFromCheckpoint } from "./plan.ts";
import { removeRecord } from "./record.ts";
import { livesElsewhere } from "./release.ts";

export interface RestoreRequest {
  readonly home: string;
  readonly id: string;
  readonly root: string;
  readonly parts: readonly Part[];
  readonly targetRoot: string;
  readonly included: readonly string[];
}

/** Also makes the empty folder, by which recovery finds a restore that was interrupted. */
export function planRestore({ home, id, root, parts, targetRoot, included }: RestoreRequest): PartPlan[] {
  const plans = parts.map((part) => {
    const repo = openGitDirectory(part.repository);
    // Its earlier record may be waiting, hidden, for the end of a `git gc`.
    if (!livesElsewhere(repo, id, part.prefix, root)) removeRecord(repo, recordOf(id, part.prefix));
    const parent = repositoryAt(partRoot(targetRoot, part.prefix));
    const blobs = openVault(home, id, repo.hash).over(repo.objects);
    return planFromCheckpoint(
      blobs,
      part,
      parent?.commonDir === repo.commonDir ? parent : undefined,
      pathsIn(part.prefix, included),
    );
  });
  mkdirSync(root, { recursive: true, mode: 0o700 });
  return plans;
}
