import type { ObjectStore, Oid } from "../git/object.ts";
import { pathText, type RepoPath } from "../git/path.ts";
import { Mode, treeLookup, type Version } from "../git/tree.ts";
import type { Conflict, ConflictKind, Labels } from "./conflict.ts";
import type { MergeDriver } from "./driver.ts";
import { type FileMerge, type FileVersions, mergeFile } from "./file-merge.ts";
import { type Slot, type Survey, surveyTrees, type Trio } from "./survey.ts";

export interface MergeOptions {
  readonly labels: Labels;
  /** Asked only for a file whose contents have to be merged. */
  driverFor(path: RepoPath): MergeDriver;
}

/** One tree merge in progress. */
export interface MergeState extends Survey {
  readonly objects: ObjectStore;
  readonly labels: Labels;
  /** At most one for each path: the first, since later ones follow from it. */
  readonly conflicts: Map<RepoPath, Conflict>;
  /** Paths whose slots no longer hold what the three trees have there. */
  readonly moved: Set<RepoPath>;
  readonly lookUp: Trio<(path: RepoPath) => Version | undefined>;
  report(path: RepoPath, kind: ConflictKind, detail: string): void;
  /** The slot at `path`, to be changed. `absent` fills one that lies in a one-sided folder. */
  open(path: RepoPath, absent?: Slot): Slot;
  /** `nested` lengthens the markers, for a result that may end up inside another conflict. */
  merge(path: RepoPath, versions: FileVersions, origins: Slot["origins"], nested?: boolean): FileMerge;
}

export function beginMerge(objects: ObjectStore, roots: Trio<Oid>, options: MergeOptions): MergeState {
  const { labels } = options;
  const survey = surveyTrees(objects, roots);
  const conflicts = new Map<RepoPath, Conflict>();
  const moved = new Set<RepoPath>();
  const lookUp = {
    base: treeLookup(objects, roots.base),
    ours: treeLookup(objects, roots.ours),
    theirs: treeLookup(objects, roots.theirs),
  };
  const slotInTrees = (path: RepoPath): Slot => {
    const [base, ours, theirs] = [lookUp.base, lookUp.ours, lookUp.theirs].map((find) => {
      const version = find(path);
      if (version?.mode !== Mode.folder) return version;
      survey.clashes.add(path);
      return undefined;
    });
    return { base, ours, theirs };
  };
  return {
    ...survey,
    objects,
    labels,
    conflicts,
    moved,
    lookUp,
    report(path, kind, detail) {
      if (!conflicts.has(path)) conflicts.set(path, { path, kind, detail });
    },
    open(path, absent) {
      const slot = survey.slots.get(path) ?? absent ?? slotInTrees(path);
      survey.slots.set(path, slot);
      moved.add(path);
      return slot;
    },
    merge: (path, versions, origins, nested) =>
      mergeFile(objects, path, versions, {
        labels,
        markerLabels: origins
          ? {
              ours: `${labels.ours}:${pathText(origins.ours)}`,
              theirs: `${labels.theirs}:${pathText(origins.theirs)}`,
            }
          : labels,
        driver() {
          const driver = options.driverFor(path);
          return nested ? { ...driver, markerSize: driver.markerSize + 1 } : driver;
        },
      }),
  };
}
