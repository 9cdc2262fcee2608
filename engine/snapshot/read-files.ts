// The second step of a scan: reads the files that nothing vouched for, and stores what is new.
import { Fault } from "../fault.ts";
import { blobContent, chunksOf, type Content, sizeOf } from "../git/content.ts";
import type { Oid } from "../git/object.ts";
import type { PendingPack } from "../git/pack-writer.ts";
import { onDisk, pathText, type RepoPath } from "../git/path.ts";
import { Mode, type Version } from "../git/tree.ts";
import type { ScanContext } from "./entries.ts";
import { Flag } from "./flags.ts";
import type { Entry, Found } from "./listing.ts";
import { inspect } from "./stat.ts";
import type { Base, Tracking } from "./tracking.ts";
import type { Unseen, Vault } from "./vault.ts";
import { identify } from "./working-files.ts";

/** New bytes in untracked files that one snapshot will put into the user's repository. */
const MAX_UNTRACKED_BYTES = 2 * 1024 ** 3;

export interface Storage {
  readonly pack: PendingPack;
  readonly vault: Vault;
  readonly base?: Base | undefined;
  /** Whether a changed file must go to the vault instead of Git's objects. */
  withholds?(path: RepoPath): boolean;
}

export async function storeBlob(pack: PendingPack, blob: Content, id: Oid): Promise<Oid> {
  // A large file is read again here, and may have changed since it was hashed.
  return Buffer.isBuffer(blob)
    ? pack.write("blob", blob, id)
    : pack.writeStream(sizeOf(blob), chunksOf(blob));
}

function checkUntrackedSize(root: string, tracking: Tracking, unread: readonly Found[]): void {
  // A stat block holds only the low 32 bits of a size, so ask again.
  const sizes = unread
    .filter(({ path }) => !tracking.has(path, false))
    .map(({ path }) => ({ path, size: Number(inspect(onDisk(root, path))?.size ?? 0) }));
  const total = sizes.reduce((sum, { size }) => sum + size, 0);
  if (total <= MAX_UNTRACKED_BYTES) return;
  const largest = sizes.reduce((a, b) => (b.size > a.size ? b : a));
  const gib = (bytes: number): string => `${(bytes / 1024 ** 3).toFixed(1)} GiB`;
  throw new Fault(
    "limit",
    `The untracked files in ${root} come to ${gib(total)}, and a snapshot takes at most ${gib(MAX_UNTRACKED_BYTES)}. The largest is ${pathText(largest.path)} (${gib(largest.size)}). Ignore or commit them.`,
  );
}

/** What Git may see of a hidden or absent file: the index's version, or else the base's. */
function standInFor(tracking: Tracking, { path, entry }: Found): Version | undefined {
  const flagged = entry.flags & (Flag.skipWorktree | Flag.assumeUnchanged);
  const shown = flagged ? tracking.index.get(path) : tracking.inBase(path);
  return shown?.mode === Mode.folder ? undefined : shown;
}

/** Fills in each entry's ids. Returns the real versions of hidden files, and the entries whose file has just gone. */
export async function readFiles(
  { files, tracking, isHeld }: ScanContext,
  storage: Storage,
  unread: readonly Found[],
): Promise<{ hidden: Unseen["hidden"]; vanished: Set<Entry> }> {
  const { repo } = files;
  const { pack, vault, base } = storage;
  const sparse = repo.config.flag("core.sparseCheckout", false);
  const hidden: Unseen["hidden"] = new Map();
  const vanished = new Set<Entry>();
  checkUntrackedSize(repo.root, tracking, unread);

  async function store(file: Found, blob: Content, id: Oid): Promise<Oid> {
    const { path, entry } = file;
    if (!(entry.flags & Flag.hidden)) {
      if (isHeld(path, id)) return id;
      if (!storage.withholds?.(path)) return storeBlob(pack, blob, id);
      entry.flags |= Flag.hidden;
    }
    // An anchor may go before this snapshot does, so only its own tree can spare a hidden file the vault.
    return id === standInFor(tracking, file)?.id ? id : vault.keep(blob);
  }

  async function showStandIn(file: Found): Promise<void> {
    const { path, entry } = file;
    const shown = standInFor(tracking, file);
    [entry.mode, entry.id] = [shown?.mode ?? 0, shown?.id ?? ""];
    if (shown && shown.mode !== Mode.gitlink && !isHeld(path, shown.id))
      await storeBlob(pack, blobContent(repo.objects, shown.id), shown.id);
  }

  for (const file of unread) {
    const { path, entry } = file;
    if (entry.flags & Flag.absent) {
      // A path outside a sparse checkout is never a deletion.
      const outside = sparse && entry.flags & Flag.skipWorktree;
      if (entry.flags & Flag.hidden) hidden.set(path, outside ? base?.unseen.hidden.get(path) : undefined);
      await showStandIn(file);
    } else if (!(await identify(files, path, entry, (blob, id) => store(file, blob, id)))) {
      vanished.add(entry);
    } else if (entry.flags & Flag.hidden) {
      hidden.set(path, { mode: entry.mode, id: entry.id });
      await showStandIn(file);
    }
  }
  return { hidden, vanished };
}
