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

/** A small file is read once and closed, which spares each lookup its system calls. */
export function loadedIfSmall(file: OpenFile): OpenFile {
  if (file.size > SMALL_BYTES) return file;
  const data = file.read(0, file.size);
  file.close();
  return { ...file, read: (position, length) => data.subarray(position, position + length) };
}

const SMALL_BYTES = 128 * 1024;
const CHUNK_BYTES = 256 * 1024;

export function* chunksBetween(file: Pick<ByteFile, "read">, start: number, end: number): Generator<Buffer> {
  for (let at = start; at < end;) {
    const chunk = file.read(at, Math.min(CHUNK_BYTES, end - at));
    if (chunk.length === 0) return;
    at += chunk.length;
    yield chunk;
  }
}
