import { createHash } from "node:crypto";

/** An object id in lowercase hex. */
export type Oid = string;

export type ObjectType = "commit" | "tree" | "blob" | "tag";

export interface HashFormat {
  readonly name: "sha1" | "sha256";
  readonly bytes: number;
}

export const SHA1: HashFormat = { name: "sha1", bytes: 20 };
export const SHA256: HashFormat = { name: "sha256", bytes: 32 };

export interface GitObject {
  readonly type: ObjectType;
  /** May be shared with a cache: never change it. */
  readonly data: Buffer;
}

export interface ObjectReader {
  readonly hash: HashFormat;
  /** Throws a `missing` or `corrupt` fault that names the object. */
  read(id: Oid): GitObject;
  /** The object's length, without loading it. */
  size(id: Oid): number;
}

export interface ObjectStore extends ObjectReader {
  /** The object can be read back at once. */
  write(type: ObjectType, data: Buffer): Oid;
}

export function hashObject(hash: HashFormat, type: ObjectType, data: Buffer): Oid {
  return createHash(hash.name).update(`${type} ${data.length}\0`).update(data).digest("hex");
}

/** A store whose writes stay in memory and never reach the repository beneath it. */
export function scratchObjects(beneath: ObjectReader): ObjectStore {
  const written = new Map<Oid, GitObject>();
  return {
    hash: beneath.hash,
    read: (id) => written.get(id) ?? beneath.read(id),
    size: (id) => written.get(id)?.data.length ?? beneath.size(id),
    write(type, data) {
      const id = hashObject(beneath.hash, type, data);
      written.set(id, { type, data });
      return id;
    },
  };
}
