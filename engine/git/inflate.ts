// Reads zlib streams whose compressed length is not recorded, as in packs and loose objects.
import { Readable } from "node:stream";
import { constants, createInflate, inflateSync } from "node:zlib";
import { Fault, hasCode } from "../fault.ts";
import { type ByteFile, chunksBetween } from "./byte-file.ts";
import { damaged } from "./files.ts";

const MIB = 1024 * 1024;
/** No deflate stream expands further than this, so a larger claimed size is damage. */
const MAX_EXPANSION = 1032;
const MAX_LOADED_BYTES = 2047 * MIB;

function inflateFault(file: ByteFile, start: number, error: unknown): unknown {
  const { code = "", message } = error as NodeJS.ErrnoException;
  const fromZlib = code.startsWith("Z_") || code === "ERR_BUFFER_TOO_LARGE";
  return fromZlib ? damaged(file.path, `the data at byte ${start} does not decompress (${message})`) : error;
}

export function checkLoadable(path: string, size: number): void {
  if (size > MAX_LOADED_BYTES)
    throw new Fault("limit", `An object in ${path} is too large to load: ${size} bytes.`);
}

/** The whole stream at `start`, which must hold exactly `size` bytes. */
export function inflateAt(file: ByteFile, start: number, size: number): Buffer {
  const wrongSize = (): Fault => damaged(file.path, `the data at byte ${start} is not ${size} bytes long`);
  if (size > (file.size - start) * MAX_EXPANSION) throw wrongSize();
  checkLoadable(file.path, size);
  const options = { chunkSize: Math.min(Math.max(size + 1, 64), 32 * MIB), maxOutputLength: size + 1 };
  for (let length = Math.min(size + (size >> 3) + 64, MIB); ; length *= 4) {
    let data: Buffer;
    try {
      data = inflateSync(file.read(start, length), options);
    } catch (error) {
      if (hasCode(error, "Z_BUF_ERROR") && start + length < file.size) continue;
      throw inflateFault(file, start, error);
    }
    if (data.length !== size) throw wrongSize();
    // A cached slice of Node's shared pool would keep all of the pool's slab alive.
    return data.buffer.byteLength > size + 64 ? Buffer.from(new Uint8Array(data).buffer) : data;
  }
}

/** The start of the stream: enough for any header, unless the stream is shorter. */
export function inflateStart(file: ByteFile, start: number): Buffer {
  try {
    return inflateSync(file.read(start, 512), { finishFlush: constants.Z_SYNC_FLUSH, chunkSize: 2048 });
  } catch (error) {
    throw inflateFault(file, start, error);
  }
}

export async function* inflateChunks(file: ByteFile, start: number): AsyncGenerator<Buffer> {
  const source = Readable.from(chunksBetween(file, start, file.size), { highWaterMark: 1 });
  const inflate = createInflate({ chunkSize: MIB / 4 });
  source.on("error", (error) => inflate.destroy(error));
  try {
    yield* source.pipe(inflate);
  } catch (error) {
    throw inflateFault(file, start, error);
  } finally {
    source.destroy();
  }
}
