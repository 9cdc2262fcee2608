import { closeSync, fstatSync, openSync } from "node:fs";
import { LRUCache } from "lru-cache";
import { readAt } from "./files.ts";

/** A file that is read by offset and does not change. */
export interface ByteFile {
  readonly path: string;
  readonly size: number;
  /** Short only at the end of the file. */
  read(position: number, length: number): Buffer;
}

export interface OpenFile extends ByteFile {
  close(): void;
}

const descriptors = new LRUCache<object, number>({ max: 64, dispose: (fd) => closeSync(fd) });

function byteFile(path: string, descriptor: () => number, close: () => void): OpenFile {
  const { size } = fstatSync(descriptor());
  const read = (position: number, length: number): Buffer =>
    position < size ? readAt(descriptor(), position, Math.min(length, size - position)) : Buffer.alloc(0);
  return { path, size, read, close };
}

/** A file with its own descriptor, which stays readable even if `git gc` deletes it. */
export function openFile(path: string): OpenFile {
  const fd = openSync(path, "r");
  return byteFile(
    path,
    () => fd,
    () => closeSync(fd),
  );
}

/** A file whose descriptor is one of a bounded set. A read may reopen it, and so throw `ENOENT`. */
export function pooledFile(path: string): OpenFile {
  const key = {};
  const descriptor = (): number => {
    let fd = descriptors.get(key);
    if (fd === undefined) descriptors.set(key, (fd = openSync(path, "r")));
    return fd;
  };
  return byteFile(path, descriptor, () => descriptors.delete(key));
}

const CHUNK_BYTES = 256 * 1024;

export function* chunksBetween(file: Pick<ByteFile, "read">, start: number, end: number): Generator<Buffer> {
  for (let at = start; at < end;) {
    const chunk = file.read(at, Math.min(CHUNK_BYTES, end - at));
    if (chunk.length === 0) return;
    at += chunk.length;
    yield chunk;
  }
}
