// What a commit does not record of the files that a copy changed: their exact bytes and permissions.
// While the checkout exists it is asked; before it goes, they are kept beside the vault.
import { renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { readOptional, writeDurably } from "../git/files.ts";
import type { Oid } from "../git/object.ts";
import { onDisk, type RepoPath } from "../git/path.ts";
import type { Change } from "../git/tree.ts";
import { childFolder } from "../home.ts";
import type { Part } from "../lineage/child.ts";
import { fileLookup, type Scan } from "./found.ts";
import { Flag } from "./flags.ts";
import type { Entry } from "./listing.ts";
import { partSuffix } from "./names.ts";
import { isSymlink, permissions } from "./stat.ts";
import type { Base } from "./tracking.ts";
import type { Vault } from "./vault.ts";
import { survives, withContent, type WorkingFiles } from "./working-files.ts";

export interface FileFacts {
  readonly raw: Oid;
  readonly permissions: number;
}

interface KeptFacts extends Pick<Part, "commit" | "unseen"> {
  readonly facts: [RepoPath, FileFacts][];
}

export function factsOf({ raw, stat }: Entry): FileFacts {
  return { raw, permissions: permissions(stat) };
}

/** The files on disk that differ from `earlier`: the `changes` between the trees, and what trees do not show. */
export function changedFiles(earlier: Base, found: Scan, changes: readonly Change[]): [RepoPath, Entry][] {
  const fileAt = fileLookup(found);
  const { filtered, hidden } = found.unseen;
  return [
    ...changes.map(({ path }) => path),
    ...[...filtered].filter(([path, raw]) => earlier.unseen.filtered.get(path) !== raw).map(([path]) => path),
    ...hidden.keys(),
  ].flatMap((path) => {
    const entry = fileAt(path);
    return entry ? [[path, entry]] : [];
  });
}

function factsFile(home: string, id: string, { prefix }: Part): string {
  return join(childFolder(home, id), `facts${partSuffix(prefix)}`);
}

/** Puts into the vault the bytes that Git would not write back from their blobs. */
export async function keepExactBytes(
  files: WorkingFiles,
  vault: Vault,
  changed: ReadonlyMap<RepoPath, Entry>,
): Promise<void> {
  for (const [path, entry] of changed) {
    if (!(entry.flags & Flag.converted)) continue;
    // A hidden file's entry has only its stand-in's id, and a filter that fails gives nothing back.
    const safe =
      !(entry.flags & Flag.hidden) &&
      (await survives(files, files.repo.objects, path, entry, entry.raw).catch(() => false));
    if (!safe) await withContent(onDisk(files.repo.root, path), (content) => vault.keep(content));
  }
}

/** Records the files of the checkpoint `part` that a plain checkout of it would get wrong. */
export function keepFacts(home: string, id: string, part: Part, changed: ReadonlyMap<RepoPath, Entry>): void {
  const isPlain = ({ flags, stat }: Entry): boolean =>
    !(flags & Flag.converted) && (isSymlink(stat) || [0o644, 0o755].includes(permissions(stat)));
  const kept: KeptFacts = {
    commit: part.commit,
    unseen: part.unseen,
    facts: [...changed].filter(([, entry]) => !isPlain(entry)).map(([path, entry]) => [path, factsOf(entry)]),
  };
  const file = factsFile(home, id, part);
  if (kept.facts.length === 0) return rmSync(file, { force: true });
  rmSync(`${file}.new`, { force: true });
  writeDurably(`${file}.new`, JSON.stringify(kept), 0o600);
  renameSync(`${file}.new`, file);
}

/** What was kept for this very checkpoint. Paths are relative to its repository. */
export function keptFacts(home: string, id: string, part: Part): Map<RepoPath, FileFacts> {
  const text = readOptional(factsFile(home, id, part))?.toString();
  const kept = text === undefined ? undefined : (JSON.parse(text) as KeptFacts);
  return new Map(kept?.commit === part.commit && kept.unseen === part.unseen ? kept.facts : []);
}
