import type { ObjectStore } from "../git/object.ts";
import type { RepoPath } from "../git/path.ts";
import { isRegular, Mode, type Version } from "../git/tree.ts";
import type { ConflictKind, Labels } from "./conflict.ts";
import { type MergeDriver, runDriver } from "./driver.ts";
import { MAX_EXCERPT_LENGTH, TooLarge, withinLimits } from "./limits.ts";
import { type LineConflict, mergeLines } from "./line-merge.ts";
import { isBinary, loadBlobs } from "./text.ts";

/** A file that both sides have, as the same type: regular, symlink or gitlink. */
export interface FileVersions {
  readonly base: Version | undefined;
  readonly ours: Version;
  readonly theirs: Version;
}

export interface FileMergeOptions {
  readonly labels: Labels;
  /** The labels for markers, which also name each side's path if the file was renamed. */
  readonly markerLabels: Labels;
  /** Called only when contents have to be merged. */
  driver(): MergeDriver;
}

interface Trouble {
  readonly kind: ConflictKind;
  readonly detail: string;
}

/** After a conflict, the version holds markers, or else is ours. */
export interface FileMerge extends Version {
  readonly trouble?: Trouble | undefined;
}

export function sameType(a: Version, b: Version): boolean {
  return a.mode === b.mode || (isRegular(a.mode) && isRegular(b.mode));
}

/** The value that needs no merging: the one that both sides have, or that only one changed. */
export function trivialMerge<T>(base: T | undefined, ours: T, theirs: T): T | undefined {
  return ours === theirs || ours === base ? theirs : theirs === base ? ours : undefined;
}

export function mergeFile(
  objects: ObjectStore,
  path: RepoPath,
  versions: FileVersions,
  options: FileMergeOptions,
): FileMerge {
  const { base, ours, theirs } = versions;
  const both = `${options.labels.ours} and ${options.labels.theirs}`;
  const mode = trivialMerge(base?.mode, ours.mode, theirs.mode);
  const { id, trouble } = mergeIds(objects, path, versions, options, both);
  if (mode !== undefined) return { mode, id, trouble };
  const detail = `${both} disagree on whether this file is executable.`;
  return { mode: ours.mode, id, trouble: trouble ?? { kind: "mode", detail } };
}

function mergeIds(
  objects: ObjectStore,
  path: RepoPath,
  { base, ours, theirs }: FileVersions,
  options: FileMergeOptions,
  both: string,
): Omit<FileMerge, "mode"> {
  const trivial = trivialMerge(base?.id, ours.id, theirs.id);
  if (trivial !== undefined) return { id: trivial };
  const conflict = (kind: ConflictKind, detail: string, id = ours.id): Omit<FileMerge, "mode"> => ({
    id,
    trouble: { kind, detail },
  });
  if (ours.mode === Mode.gitlink)
    return conflict("submodule", `${both} moved this submodule to different commits.`);
  if (ours.mode === Mode.symlink) return conflict("symlink", `${both} gave this symlink different targets.`);

  const did = `${both} both ${base ? "changed" : "added"} this file`;
  const kind = base ? "content" : "add/add";
  const driver = options.driver();
  if (driver.kind === "binary") return conflict("binary", `${did}, and its attributes forbid merging it.`);
  const outcome = withinLimits(() => {
    const contents = loadBlobs(objects, [
      base && isRegular(base.mode) ? base.id : undefined,
      ours.id,
      theirs.id,
    ]);
    if (driver.kind === "custom") {
      const { merged, clean, complaint } = runDriver(driver, path, contents, options.markerLabels);
      const id = objects.write("blob", merged);
      const detail = `${did}, and the merge driver "${driver.name}" could not merge it.\n${bounded(complaint)}`;
      return clean ? { id } : conflict(kind, detail.trimEnd(), id);
    }
    if (contents.some(isBinary)) return conflict("binary", `${did}, which is binary.`);
    const { merged, conflicts } = mergeLines(...contents, {
      labels: options.markerLabels,
      markerSize: driver.markerSize,
      union: driver.kind === "union",
    });
    const id = objects.write("blob", merged);
    if (conflicts.length === 0) return { id };
    const places = conflicts.length === 1 ? "one place" : `${conflicts.length} places`;
    return conflict(kind, `${did}, and disagree in ${places}.\n${excerpt(conflicts, options.labels)}`, id);
  });
  return outcome instanceof TooLarge
    ? conflict("too-large", `${did}, and merging it met a limit: ${outcome.message}.`)
    : outcome;
}

function excerpt(conflicts: LineConflict[], labels: Labels): string {
  let text = "";
  for (const { oursLine, theirsLine, marked } of conflicts) {
    if (text.length > MAX_EXCERPT_LENGTH) break;
    text += `Line ${oursLine} in ${labels.ours}, line ${theirsLine} in ${labels.theirs}:\n`;
    text += marked.toString("utf8", 0, 4 * MAX_EXCERPT_LENGTH).replaceAll("\r\n", "\n");
  }
  return bounded(text).trimEnd();
}

function bounded(text: string): string {
  return text.length > MAX_EXCERPT_LENGTH
    ? `${text.slice(0, MAX_EXCERPT_LENGTH).toWellFormed()}\n(cut short)`
    : text;
}
