import type { ByteFile } from "./byte-file.ts";
import { damaged } from "./files.ts";
import { inflateAt, inflateChunks, inflateStart } from "./inflate.ts";
import type { GitObject, ObjectType } from "./object.ts";

export function looseHeader(file: ByteFile): { type: ObjectType; size: number; length: number } {
  const match = /^(commit|tree|blob|tag) (\d{1,15})\0/.exec(inflateStart(file, 0).toString("latin1", 0, 32));
  if (!match) throw damaged(file.path, "it has no object header");
  return { type: match[1] as ObjectType, size: Number(match[2]), length: match[0].length };
}

export function readLoose(file: ByteFile): GitObject {
  const { type, size, length } = looseHeader(file);
  return { type, data: inflateAt(file, 0, length + size).subarray(length) };
}

export async function* streamLoose(file: ByteFile): AsyncGenerator<Buffer> {
  let skip = looseHeader(file).length;
  for await (const chunk of inflateChunks(file, 0)) {
    if (chunk.length > skip) yield chunk.subarray(skip);
    skip = Math.max(skip - chunk.length, 0);
  }
}
