// Reverses a join by merging the bytes that it replaced back into the files as they are now.
import { closeSync, openSync } from "node:fs";
import {
  APPLIED,
  closedJournalFolder,
  type FileState,
  type JournalStep,
  readJournal,
  stageFile,
} from "../apply/journal.ts";
import type { Provider, Refusal, Step } from "../apply/step.ts";
import { isDiverted } from "../apply/swap.ts";
import { Fault } from "../fault.ts";
import { hashContent } from "../git/content.ts";
import { readAt } from "../git/files.ts";
import { hashObject } from "../git/object.ts";
import { onDisk, pathText, type RepoPath } from "../git/path.ts";
import type { Fork } from "../lineage/child.ts";
import { MAX_EXCERPT_LENGTH, TooLarge, withinLimits } from "../merge/limits.ts";
import { mergeLines } from "../merge/line-merge.ts";
import { isBinary } from "../merge/text.ts";
import type { CopyName } from "../snapshot/names.ts";
import { inspect, isRacy } from "../snapshot/stat.ts";
import { formOf, withContent } from "../snapshot/working-files.ts";
import { attempt, type Attempted, type Plan } from "./attempts.ts";
import { openTarget } from "./hold.ts";
import { held } from "./outcome.ts";

export interface UndoRequest {
  readonly home: string;
  readonly copy: CopyName;
  readonly fork: Fork;
  readonly occupied: RepoPath;
}

const MERGE_OPTIONS = { labels: { ours: "now", theirs: "before the join" }, markerSize: 7, union: false };

function writtenBytes(folder: string, { hash, after }: JournalStep): Buffer | undefined {
  if (after?.at === undefined) return undefined;
  const fd = openSync(stageFile(folder, "written"), "r");
  try {
    const bytes = readAt(fd, after.at, after.size);
    return hashObject(hash, "blob", bytes) === after.raw ? bytes : undefined;
  } finally {
    closeSync(fd);
  }
}

/** The step that reverses one of a join's, nothing if it is reversed already, or why it cannot be. */
async function reverse(
  root: string,
  folder: string,
  step: JournalStep,
  index: number,
): Promise<Step | Refusal | undefined> {
  const { path, hash, before, after } = step;
  const old = stageFile(folder, `${index}.old`);
  const refusal = (kind: string, why: string): Refusal => ({
    path,
    kind,
    detail: `${pathText(path)} ${why}`,
  });
  const since = Date.now();
  const now = isDiverted(root, path)
    ? undefined
    : await withContent(onDisk(root, path), async (content, stat) => ({
        content,
        stat,
        raw: await hashContent(hash, content),
        ...formOf(stat),
      }));
  const is = (state: FileState | undefined): boolean =>
    state?.raw === now?.raw && state?.symlink === now?.symlink;
  const expected = now && { raw: now.raw, stat: now.stat, racy: isRacy(now.stat, since) };

  if (!before) {
    if (!now) return undefined;
    return is(after)
      ? { path, hash, before: expected }
      : refusal("modify/delete", "was added by the join and has been edited since.");
  }
  // A later chmod is an edit like any other, and stays.
  const permissions =
    now && after && now.permissions !== after.permissions && !now.symlink
      ? now.permissions
      : before.permissions;
  if (is(before) && (now?.permissions === permissions || before.symlink)) return undefined;
  if (!inspect(old))
    throw new Fault(
      "corrupt",
      `The bytes that the join replaced in ${pathText(path)} are missing from ${folder}.`,
    );
  const restore = (provide: Provider): Step => ({
    path,
    hash,
    before: expected,
    after: { symlink: before.symlink, permissions, provide },
  });
  if (is(after) || is(before)) return restore((use) => withContent(old, (content) => use(content)));
  if (!now) return refusal("modify/delete", "was changed by the join and has been deleted since.");
  if (!after) return refusal("add/add", "was deleted by the join and has been made again since.");
  if (before.symlink || after.symlink || now.symlink)
    return refusal("symlink", "has been changed since the join.");
  if (before.raw === after.raw)
    return restore((use) => withContent(onDisk(root, path), (content) => use(content)));

  const sides = [writtenBytes(folder, step), now.content, await withContent(old, async (content) => content)];
  const [base, ours, theirs] = sides.filter(
    (side): side is Buffer => Buffer.isBuffer(side) && !isBinary(side),
  );
  const merge = base && ours && theirs && withinLimits(() => mergeLines(base, ours, theirs, MERGE_OPTIONS));
  if (!merge || merge instanceof TooLarge)
    return refusal("binary", "has been edited since the join, and cannot be merged by lines.");
  const [first] = merge.conflicts;
  if (!first) return restore((use) => use(merge.merged));
  const excerpt = first.marked.toString().slice(0, MAX_EXCERPT_LENGTH);
  return refusal(
    "content",
    `has been edited where the join changed it, at line ${first.oursLine}.\n${excerpt}`,
  );
}

/** Undoes the copy's last join. The caller holds the locks of the copy and of the target. */
export async function undoFiles({ home, copy, fork, occupied }: UndoRequest): Promise<Attempted> {
  const last = fork.joins.at(-1) as Fork["joins"][number];
  const repo = openTarget(last.target);
  if (!repo) return { outcome: held(`The checkout that the copy joined, ${last.target.root}, is gone.`) };
  const folder = closedJournalFolder(home, copy.id, last.id);
  const journal = readJournal(folder, APPLIED);
  if (!journal && last.wrote)
    throw new Fault("missing", `The files that the join replaced are no longer in ${folder}.`);
  const removedFolders = new Map(journal?.emptied);

  const plan = async (): Promise<Plan> => {
    const steps: Step[] = [];
    const refusals: Refusal[] = [];
    for (const [index, step] of journal?.steps.entries() ?? []) {
      const reversed = await reverse(repo.root, folder, step, index);
      if (reversed && "kind" in reversed) refusals.push(reversed);
      else if (reversed) steps.push(reversed);
    }
    return { steps, refusals, marked: [], [Symbol.asyncDispose]: async () => {} };
  };
  return attempt({
    home,
    checkout: last.target.id,
    repo,
    notes: [],
    occupied,
    plan,
    modeFor: (path) => removedFolders.get(path) ?? 0o777,
    receiptFor: (_, outcome) => ({
      id: copy.id,
      state: "undone",
      outcome,
      fork: { joins: fork.joins.slice(0, -1) },
    }),
  });
}
