import { createHash } from "node:crypto";
import { LRUCache } from "lru-cache";
import { Fault, hasCode } from "../fault.ts";
import { openFile } from "./byte-file.ts";
import { LARGE_FILE_BYTES } from "./content.ts";
import { damaged } from "./files.ts";
import { looseIn, type ObjectSource, packsIn, type StoredObject, withAlternates } from "./object-folder.ts";
import { type GitObject, type HashFormat, hashObject, type ObjectReader, type Oid } from "./object.ts";
import { OBJECT_CACHE } from "./pack.ts";

/** A repository's objects. Whatever is read is checked against its id. */
export interface ObjectDatabase extends ObjectReader {
  /** The object's bytes in bounded memory. Damage may show only after the last chunk. */
  stream(id: Oid): AsyncIterable<Buffer>;
  /** Spares the next reader the disk, for the objects that have just been stored. */
  remember(objects: ReadonlyMap<Oid, GitObject>): void;
}

const EMPTY_TREE: GitObject = { type: "tree", data: Buffer.alloc(0) };
/** A search is repeated while the packs keep changing under it, up to this many times. */
const MAX_SEARCHES = 8;

/** Apart, so that the files of a large join do not push out the trees that it reads again and again. */
const blobs = new LRUCache<Oid, Cached>(OBJECT_CACHE);
const structure = new LRUCache<Oid, Cached>(OBJECT_CACHE);
/** This thread's last pack, which a join is about to read whole. */
let latest: { readonly folder: string; readonly objects: ReadonlyMap<Oid, GitObject> } | undefined;

/** That one repository has an object says nothing of another. */
interface Cached extends GitObject {
  readonly folder: string;
}

/** `fetch` asks a partial clone's remote for an object. */
export function openObjectDatabase(
  folder: string,
  hash: HashFormat,
  fetch?: (id: Oid) => void,
): ObjectDatabase {
  const emptyTree = hashObject(hash, "tree", EMPTY_TREE.data);
  let packs: ObjectSource[] = [];
  let sources: ObjectSource[] | undefined;

  /** Lists the packs again, and says whether they changed. */
  const rescan = (reopen = false): boolean => {
    const folders = withAlternates(folder);
    const before = new Set(packs);
    packs = folders.flatMap((each) => packsIn(each, hash, reopen));
    sources = [...packs, ...folders.map(looseIn)];
    return packs.length !== before.size || packs.some((pack) => !before.has(pack));
  };

  /** Uses the first sound copy of an object. Damage counts only when there is no such copy. */
  const search = <T>(id: Oid, use: (stored: StoredObject) => T): T | undefined => {
    const rawId = Buffer.from(id, "hex");
    if (id.length !== 2 * hash.bytes || rawId.length !== hash.bytes) {
      throw new Fault("invalid", `"${id}" is not a ${hash.name} object id.`);
    }
    if (!sources) rescan();
    for (let searches = 1; ; searches++) {
      let damage: unknown;
      for (const source of sources ?? []) {
        try {
          const stored = source(id, rawId);
          if (!stored) continue;
          const value = use(stored);
          // Objects that are read together were mostly written together.
          if (sources && source !== sources[0])
            sources = [source, ...sources.filter((each) => each !== source)];
          return value;
        } catch (error) {
          // Another user's private pack is no reason to miss an object that a later one holds.
          if ((error instanceof Fault && error.code === "corrupt") || hasCode(error, "EACCES"))
            damage ??= error;
          else if (!hasCode(error, "ENOENT")) throw error;
        }
      }
      if (searches < MAX_SEARCHES && (rescan(damage !== undefined) || searches === 1)) continue;
      if (damage) throw damage;
      return undefined;
    }
  };

  const find = <T>(id: Oid, use: (stored: StoredObject) => T): T => {
    let found = search(id, use);
    if (found === undefined && fetch) {
      fetch(id);
      found = search(id, use);
    }
    if (found !== undefined) return found;
    throw new Fault(
      "missing",
      `Object ${id} is missing from ${folder}. Run "git fsck" to check the repository.`,
    );
  };

  const checkId = (path: string, id: Oid, actual: Oid): void => {
    if (actual !== id) throw damaged(path, `object ${id} has the wrong content`);
  };
  const cached = (id: Oid): GitObject | undefined => {
    const known = structure.get(id) ?? blobs.get(id);
    if (known?.folder === folder) return known;
    return id === emptyTree ? EMPTY_TREE : latest?.folder === folder ? latest.objects.get(id) : undefined;
  };
  const cache = (id: Oid, { type, data }: GitObject): void =>
    void (type === "blob" ? blobs : structure).set(id, { type, data, folder });
  const size = (id: Oid): number => cached(id)?.data.length ?? find(id, (stored) => stored.size());
  const read = (id: Oid): GitObject =>
    cached(id) ??
    find(id, (stored) => {
      const object = stored.read();
      checkId(stored.path, id, hashObject(hash, object.type, object.data));
      cache(id, object);
      return object;
    });

  async function* stream(id: Oid): AsyncGenerator<Buffer> {
    if (size(id) <= LARGE_FILE_BYTES) return yield read(id).data;
    const { file, object } = find(id, (stored) => {
      const file = openFile(stored.path);
      try {
        return { file, object: stored.stream(file) };
      } catch (error) {
        file.close();
        throw error;
      }
    });
    try {
      const digest = createHash(hash.name).update(`${object.type} ${object.size}\0`);
      for await (const chunk of object.chunks) {
        digest.update(chunk);
        yield chunk;
      }
      checkId(file.path, id, digest.digest("hex"));
    } finally {
      file.close();
    }
  }

  const remember = (objects: ReadonlyMap<Oid, GitObject>): void => {
    latest = { folder, objects };
    for (const [id, object] of objects) if (object.type !== "blob") cache(id, object);
  };

  return { hash, read, size, stream, remember };
}
