// Moves versions between slots, so that each side's changes meet at the path where a file now lives.
import { childPath, foldersAbove, pathText, type RepoPath } from "../git/path.ts";
import { sameVersion } from "../git/tree.ts";
import { opposite, type Side, SIDES } from "./conflict.ts";
import { sameType } from "./file-merge.ts";
import type { MergeState } from "./merge-state.ts";
import { findRenames, type Renames } from "./renames.ts";
import type { File, Slot } from "./survey.ts";

export function followRenames(state: MergeState): void {
  const found = { ours: renamesOf(state, "ours"), theirs: renamesOf(state, "theirs") };
  const folders = {
    ours: renamedFolders(state, "ours", found.ours),
    theirs: renamedFolders(state, "theirs", found.theirs),
  };

  const targets = new Map<RepoPath, Partial<Record<Side, File>>>();
  for (const side of SIDES) {
    const relocated = followFolders(state, side, folders[opposite(side)], folders[side]);
    for (const [source, target] of found[side]?.files ?? []) {
      if (source.needed !== "content") continue;
      const path = relocated.get(target.path) ?? target.path;
      targets.set(source.path, { ...targets.get(source.path), [side]: { ...target, path } });
    }
  }
  for (const source of [...targets.keys()].sort()) {
    const { ours, theirs } = targets.get(source)!;
    if (ours && theirs) followBoth(state, source, ours, theirs);
    else followOne(state, source, ours ? "ours" : "theirs", (ours ?? theirs)!);
  }
}

function renamesOf(state: MergeState, side: Side): Renames | undefined {
  const moves = state.movesOf(side);
  const renames = moves && findRenames(state.objects, moves);
  for (const { path, reason } of renames?.undecided ?? []) {
    state.report(
      path,
      "too-large",
      `${state.labels[side]} deleted or renamed this file, and the search for its new name met a limit: ${reason}.`,
    );
  }
  return renames;
}

function renamedFolders(
  state: MergeState,
  side: Side,
  renames: Renames | undefined,
): Map<RepoPath, RepoPath> {
  const folders = new Map<RepoPath, RepoPath>();
  for (const [folder, names] of renames?.folders ?? []) {
    if (names.length === 1) folders.set(folder, names[0]!);
    else {
      const { [side]: mover, [opposite(side)]: adder } = state.labels;
      state.report(
        folder,
        "directory-rename",
        `${mover} split this folder among ${names.length} others, so it is unclear where the files that ${adder} added belong.`,
      );
    }
  }
  return folders;
}

/** Moves the files that `side` added to folders that the other side renamed. Each is a conflict, as in Git. */
function followFolders(
  state: MergeState,
  side: Side,
  renamed: Map<RepoPath, RepoPath>,
  ownRenamed: Map<RepoPath, RepoPath>,
): Map<RepoPath, RepoPath> {
  const relocated = new Map<RepoPath, RepoPath>();
  if (renamed.size === 0) return relocated;
  const moves = [...state.slots].flatMap(([from, slot]) => {
    if (slot.base || !slot[side] || state.moved.has(from)) return [];
    const folder = foldersAbove(from).findLast((each) => renamed.has(each));
    if (folder === undefined || ownRenamed.has(renamed.get(folder)!)) return [];
    return [{ from, folder, to: childPath(renamed.get(folder)!, from.slice(folder.length + 1)) }];
  });
  for (const [to, group] of Map.groupBy(moves, (move) => move.to)) {
    const isFree = group.length === 1 && !state.lookUp[side](to) && !state.lookUp.base(to);
    for (const { from, folder } of group) {
      const { [side]: adder, [opposite(side)]: mover } = state.labels;
      const detail = `${adder} added ${pathText(from)}, but ${mover} moved ${pathText(folder)}/ to ${pathText(renamed.get(folder) || ".")}/.`;
      state.report(isFree ? to : from, "directory-rename", detail);
      if (!isFree) continue;
      const [old, now] = [state.open(from), state.open(to)];
      now[side] = old[side];
      now.origins = { ours: to, theirs: to, ...now.origins, [side]: from };
      old[side] = undefined;
      relocated.set(from, to);
    }
  }
  return relocated;
}

function openTarget(state: MergeState, side: Side, target: File): Slot {
  return state.open(target.path, { base: undefined, ours: undefined, theirs: undefined, [side]: target });
}

function followBoth(state: MergeState, source: RepoPath, ours: File, theirs: File): void {
  const { base } = state.open(source);
  const ourSlot = openTarget(state, "ours", ours);
  const theirSlot = openTarget(state, "theirs", theirs);
  if (ourSlot === theirSlot) {
    ourSlot.base = base;
    return;
  }
  const merged = state.merge(source, { base, ours, theirs }, { ours: ours.path, theirs: theirs.path }, true);
  ourSlot.ours = merged;
  if (!merged.trouble || !sameVersion(merged, ours)) theirSlot.theirs = merged;
  const { labels } = state;
  state.report(
    source,
    "rename/rename",
    `${labels.ours} renamed this file to ${pathText(ours.path)}, and ${labels.theirs} to ${pathText(theirs.path)}.`,
  );
}

function followOne(state: MergeState, source: RepoPath, side: Side, target: File): void {
  const other = opposite(side);
  const old = state.open(source);
  const now = openTarget(state, side, target);
  const { base, [other]: changed } = old;
  const origins = { ours: source, theirs: source, [side]: now.origins?.[side] ?? target.path };
  old.base = undefined;
  if (!changed) {
    state.report(
      target.path,
      "rename/delete",
      `${state.labels[side]} renamed ${pathText(source)} to this path, and ${state.labels[other]} deleted it.`,
    );
  } else if (!sameType(changed, target)) {
    // What now stands at the old path is another thing, and stays there.
    state.report(
      target.path,
      "rename/delete",
      `${state.labels[side]} renamed ${pathText(source)} to this path, and ${state.labels[other]} changed its type.`,
    );
  } else if (now[other]) {
    // The other side put a file of its own at the new path. The renamed file is merged first, then meets it.
    const merged = state.merge(
      source,
      { base, ours: changed, theirs: changed, [side]: target },
      origins,
      true,
    );
    if (merged.trouble) state.report(target.path, merged.trouble.kind, merged.trouble.detail);
    now[side] = merged;
    old[other] = undefined;
  } else {
    Object.assign(now, { base, [other]: changed, origins });
    old[other] = undefined;
  }
}
