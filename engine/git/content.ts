import { createHash } from "node:crypto";
import { Fault } from "../fault.ts";
import { type ByteFile, chunksBetween } from "./byte-file.ts";
import { readAt } from "./files.ts";
import { type HashFormat, hashObject, type ObjectReader, type Oid } from "./object.ts";

/** Anything larger is streamed, never held in memory. */
export const LARGE_FILE_BYTES = 16 * 1024 * 1024;

/** The bytes of a file or a blob, which can be read more than once. */
export type Content = Buffer | { readonly size: number; chunks(): AsyncIterable<Buffer> };

export function contentOf(file: Pick<ByteFile, "size" | "read">): Content {
  if (file.size <= LARGE_FILE_BYTES) return file.read(0, file.size);
  return {
    size: file.size,
    async *chunks() {
      yield* chunksBetween(file, 0, file.size);
    },
  };
}

/** The first `size` bytes of a file. The descriptor must stay open while a large content is in use. */
export function fileContent(fd: number, size: number): Content {
  return contentOf({ size, read: (position, length) => readAt(fd, position, length) });
}

export function blobContent(
  objects: Pick<ObjectReader, "size" | "read"> & { stream(id: Oid): AsyncIterable<Buffer> },
  id: Oid,
): Content {
  const size = objects.size(id);
  return size <= LARGE_FILE_BYTES ? objects.read(id).data : { size, chunks: () => objects.stream(id) };
}

export async function* chunksOf(content: Content): AsyncIterable<Buffer> {
  yield* Buffer.isBuffer(content) ? [content] : content.chunks();
}

export function sizeOf(content: Content): number {
  return Buffer.isBuffer(content) ? content.length : content.size;
}

/** Passes chunks on, and throws a `busy` fault unless they total `size` bytes. */
export async function* exactly(
  size: number,
  chunks: AsyncIterable<Buffer> | Iterable<Buffer>,
): AsyncGenerator<Buffer> {
  let total = 0;
  for await (const chunk of chunks) {
    total += chunk.length;
    if (total > size) break;
    yield chunk;
  }
  if (total !== size)
    throw new Fault("busy", `A file of ${size} bytes changed size while it was read. Try again.`);
}

/** The id that the content has as a blob. */
export async function hashContent(hash: HashFormat, content: Content): Promise<Oid> {
  if (Buffer.isBuffer(content)) return hashObject(hash, "blob", content);
  const digest = createHash(hash.name).update(`blob ${sizeOf(content)}\0`);
  for await (const chunk of exactly(sizeOf(content), chunksOf(content))) digest.update(chunk);
  return digest.digest("hex");
}
