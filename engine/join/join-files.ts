// Joins a copy's checkpoint into a checkout: every repository in it, under one journal.
import { beginPack, type PendingPack } from "../git/pack-writer.ts";
import { onDisk, pathText, type RepoPath } from "../git/path.ts";
import type { Repository } from "../git/repository.ts";
import type { Fork, Part, Position, Target } from "../lineage/child.ts";
import type { FileFacts } from "../snapshot/facts.ts";
import type { CopyName } from "../snapshot/names.ts";
import { partRoot, repositoryAt } from "../snapshot/nested.ts";
import { baseOf, partAt, pathsIn, sameParts } from "../lineage/parts.ts";
import { inspect } from "../snapshot/stat.ts";
import { openWorkingFiles, type WorkingFiles } from "../snapshot/working-files.ts";
import { attempt, type Attempted, type Plan } from "./attempts.ts";
import { hasStrayed, openTarget, whyParentHolds } from "./hold.ts";
import { mergePart, type PartMerge } from "./merge-part.ts";
import { held } from "./outcome.ts";

/** The checkout that takes a copy's changes. */
export interface Destination {
  readonly target: Target;
  /** Where its HEADs stood when the line of copies left it. */
  readonly positions: readonly Position[];
  /** What `.worktreeinclude` brought into it, when it is a copy too. */
  readonly included: readonly RepoPath[];
  /** The parent's working folder in it. */
  readonly occupied: RepoPath;
}

export interface JoinRequest extends Destination {
  readonly home: string;
  readonly copy: CopyName;
  readonly fork: Fork;
  readonly saved: readonly Part[];
  readonly copyRoot: string | undefined;
  readonly facts: ReadonlyMap<RepoPath, FileFacts>;
  readonly notes: readonly string[];
  readonly force: boolean;
  readonly markers: boolean;
}

interface Changed {
  readonly repo: Repository;
  readonly base: Part;
  readonly saved: Part;
}

async function planJoin(request: JoinRequest, changed: readonly Changed[]): Promise<Plan> {
  const { home, copy, facts } = request;
  const opened: [WorkingFiles, PendingPack][] = [];
  const dispose = async (): Promise<void> => {
    for (const [files, pack] of opened) {
      pack.discard();
      await files[Symbol.asyncDispose]();
    }
  };
  const merges: PartMerge[] = [];
  try {
    for (const { repo, base, saved } of changed) {
      const [files, pack] = [openWorkingFiles(repo), beginPack(repo)];
      opened.push([files, pack]);
      const copyRoot = request.copyRoot && partRoot(request.copyRoot, base.prefix);
      const excluded = pathsIn(base.prefix, request.included);
      merges.push(await mergePart({ home, copy, files, pack, base, saved, copyRoot, facts, excluded }));
    }
  } catch (error) {
    await dispose();
    throw error;
  }
  return {
    steps: merges.flatMap(({ steps }) => steps),
    refusals: merges.flatMap(({ conflicts, refusals }) =>
      request.markers ? refusals : [...conflicts, ...refusals],
    ),
    marked: merges.flatMap(({ conflicts }) => conflicts),
    [Symbol.asyncDispose]: dispose,
  };
}

/** The caller holds the locks of the copy and of the target. */
export async function joinFiles(request: JoinRequest): Promise<Attempted> {
  const { home, copy, fork, target, copyRoot, force } = request;
  const notes = [...request.notes];
  const hold = (reason: string): Attempted => ({ outcome: held(reason, notes) });
  const top = openTarget(target);
  if (!top) return hold(`The checkout that the copy came from, ${target.root}, is gone.`);

  const changed: Changed[] = [];
  for (const base of baseOf(fork)) {
    const { prefix } = base;
    const saved = partAt(request.saved, prefix) as Part;
    if (sameParts([base], [saved])) continue;
    const repo = prefix === "" ? top : repositoryAt(partRoot(target.root, prefix));
    if (repo?.commonDir !== base.repository)
      return hold(`The parent no longer has the repository ${pathText(prefix)}, which the copy changed.`);
    if (!force && hasStrayed(repo, partAt(fork.start, prefix) as Part, saved)) {
      if (prefix === "")
        return hold(
          "The copy's HEAD no longer descends from its snapshot, so the parent's uncommitted work could look deleted.",
        );
      notes.push(
        `The files of ${pathText(prefix)} are not joined, because its HEAD no longer descends from the snapshot.`,
      );
      continue;
    }
    const reason = force
      ? undefined
      : whyParentHolds(
          repo,
          request.positions.find((each) => each.prefix === prefix),
        );
    if (reason) return hold(reason);
    changed.push({ repo, base, saved });
  }
  const checkpoint = baseOf(fork).map((base) => changed.find((each) => each.base === base)?.saved ?? base);

  return attempt({
    home,
    checkout: target.id,
    repo: top,
    notes,
    occupied: request.occupied,
    modeFor: (folder) =>
      (Number((copyRoot && inspect(onDisk(copyRoot, folder))?.mode) || 0o777) & 0o777) | 0o700,
    plan: () => planJoin(request, changed),
    receiptFor: (id, outcome) => ({
      id: copy.id,
      state: outcome.status === "conflict" ? "conflict" : "joined",
      outcome,
      fork:
        changed.length === 0
          ? {}
          : {
              joins: [
                ...fork.joins,
                { id, at: Date.now(), target, checkpoint, wrote: outcome.paths.length > 0 },
              ],
            },
    }),
  });
}
