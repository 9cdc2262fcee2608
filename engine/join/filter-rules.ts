// Equal blob ids do not mean equal files: a clean filter may drop part of one, as it does a notebook's output.
import type { RepoPath } from "../git/path.ts";
import { type Change, sameVersion } from "../git/tree.ts";
import { Flag } from "../snapshot/flags.ts";
import { survives } from "../snapshot/working-files.ts";
import type { Sides } from "./sides.ts";

const PARENTS_HIDDEN = "was changed by both sides, and its filter hides some of the parent's change.";
const COPYS_HIDDEN = "was changed by both sides, and its filter hides some of the copy's change.";

/**
 * Adds to `writes` the copy's changes that the trees do not show, and returns the paths where a write would
 * lose hidden bytes, each with the end of a sentence. No filter is given conflict markers.
 */
export async function applyFilterRules(
  sides: Sides,
  writes: Map<RepoPath, Change>,
  conflicted: ReadonlySet<RepoPath>,
): Promise<Map<RepoPath, string>> {
  const { files, objects, ours, changes, inBase, baseFiltered, factsOf } = sides;
  const refused = new Map<RepoPath, string>();

  for (const path of new Set([...changes.keys(), ...writes.keys()])) {
    const entry = ours.entryAt(path);
    const change = changes.get(path);
    const copy = change?.after;
    if (!entry && copy && sameVersion(change.before, copy)) refused.set(path, COPYS_HIDDEN);
    if (!entry || !(entry.flags & Flag.filtered)) continue;
    if (conflicted.has(path)) {
      writes.delete(path);
      continue;
    }
    const write = writes.get(path);
    const { raw } = factsOf(path);
    const parentKeptBytes = entry.raw === (baseFiltered.get(path) ?? entry.raw);
    const copyKeptBytes = raw === undefined || raw === baseFiltered.get(path) || raw === entry.raw;

    if (!write || (write.after && write.after.id === write.before?.id)) {
      // The merge leaves the parent's content standing.
      if (
        !copy ||
        copyKeptBytes ||
        (copy.id !== inBase(path)?.id && (await survives(files, objects, path, copy, raw)))
      )
        continue;
      if (parentKeptBytes)
        writes.set(path, { path, before: { mode: entry.mode, id: "" }, after: write?.after ?? copy });
      else refused.set(path, COPYS_HIDDEN);
    } else if (write.before && (!parentKeptBytes || write.before.id !== inBase(path)?.id)) {
      if (
        write.before.id === inBase(path)?.id ||
        !(await survives(files, objects, path, write.before, entry.raw))
      )
        refused.set(path, PARENTS_HIDDEN);
      else if (copy && write.after?.id !== copy.id && !(await survives(files, objects, path, copy, raw)))
        refused.set(path, COPYS_HIDDEN);
    }
  }
  return refused;
}
