// Bytes that must stay out of Git's objects, such as a skip-worktree file's local secrets.
// Each copy has a vault: a private folder of files named by their blob ids.
import { createReadStream, readFileSync, renameSync, statSync } from "node:fs";
import { open, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { chunksOf, type Content, hashContent } from "../git/content.ts";
import { namesIn, syncFolder } from "../git/files.ts";
import type { ObjectReader, Oid } from "../git/object.ts";
import type { RepoPath } from "../git/path.ts";
import { temporaryName } from "../git/temporary.ts";
import type { Version } from "../git/tree.ts";
import { childFolder, privateFolder } from "../home.ts";

export interface Blobs extends ObjectReader {
  stream(id: Oid): AsyncIterable<Buffer>;
}

export interface Vault {
  has(id: Oid): boolean;
  /** On disk when it returns. */
  keep(content: Content): Promise<Oid>;
  /** The vault's blobs, then those beneath. */
  over(beneath: Blobs): Blobs;
}

export function openVault(home: string, child: string, hash: ObjectReader["hash"]): Vault {
  const folder = join(childFolder(home, child), "vault");
  const ids = new Set(namesIn(folder));
  const file = (id: Oid): string => join(folder, id);
  return {
    has: (id) => ids.has(id),
    async keep(content) {
      const id = await hashContent(hash, content);
      if (ids.has(id)) return id;
      const temporary = join(privateFolder(folder), temporaryName());
      const handle = await open(temporary, "wx", 0o600);
      try {
        await writeFile(handle, chunksOf(content));
        await handle.sync();
      } finally {
        await handle.close();
      }
      renameSync(temporary, file(id));
      syncFolder(folder);
      ids.add(id);
      return id;
    },
    over: (beneath) => ({
      hash,
      read: (id) => (ids.has(id) ? { type: "blob", data: readFileSync(file(id)) } : beneath.read(id)),
      size: (id) => (ids.has(id) ? statSync(file(id)).size : beneath.size(id)),
      stream: (id) => (ids.has(id) ? createReadStream(file(id)) : beneath.stream(id)),
    }),
  };
}

/** What a snapshot's commit cannot show about the working files. */
export interface Unseen {
  /** The real version of each file that the commit holds a stand-in for; `undefined` if it was deleted. */
  readonly hidden: Map<RepoPath, Version | undefined>;
  /** The raw id of each file that passes through a filter, which may hide a change. */
  readonly filtered: Map<RepoPath, Oid>;
}

interface StoredUnseen {
  readonly hidden: [RepoPath, Version | null][];
  readonly filtered: [RepoPath, Oid][];
}

/** Equal lists get equal ids, and an empty one gets none. */
export async function keepUnseen(vault: Vault, { hidden, filtered }: Unseen): Promise<Oid | undefined> {
  if (hidden.size + filtered.size === 0) return undefined;
  const sorted = <Value>(map: Map<RepoPath, Value>): [RepoPath, Value][] =>
    [...map].sort(([a], [b]) => (a < b ? -1 : 1));
  return vault.keep(Buffer.from(JSON.stringify({ hidden: sorted(hidden), filtered: sorted(filtered) })));
}

export function readUnseen(blobs: Blobs, id: Oid | undefined): Unseen {
  const stored = id === undefined ? undefined : (JSON.parse(blobs.read(id).data.toString()) as StoredUnseen);
  return {
    hidden: new Map(stored?.hidden.map(([path, version]) => [path, version ?? undefined])),
    filtered: new Map(stored?.filtered),
  };
}
