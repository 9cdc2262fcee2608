import { closeSync, writeSync } from "node:fs";
import { readAt, readInto } from "./files.ts";

const BUFFER_BYTES = 256 * 1024;

/** Writes a file from front to back, in few system calls however small the pieces. */
export class BufferedFile {
  #fd: number;
  readonly #buffer = Buffer.allocUnsafeSlow(BUFFER_BYTES);
  #written = 0;
  #waiting = 0;

  constructor(fd: number) {
    this.#fd = fd;
  }

  get fd(): number {
    return this.#fd;
  }

  get length(): number {
    return this.#written + this.#waiting;
  }

  append(bytes: Buffer): void {
    if (this.#waiting + bytes.length > BUFFER_BYTES) this.flush();
    if (bytes.length <= BUFFER_BYTES) this.#waiting += bytes.copy(this.#buffer, this.#waiting);
    else this.#written += writeAt(this.#fd, this.#written, bytes);
  }

  /** The next bytes go to `length`. What lies beyond stays in the file until they replace it. */
  rewind(length: number): void {
    this.#written = Math.min(this.#written, length);
    this.#waiting = length - this.#written;
  }

  flush(): void {
    this.#written += writeAt(this.#fd, this.#written, this.#buffer.subarray(0, this.#waiting));
    this.#waiting = 0;
  }

  /** Drops what waits. The number may be reused, so a late write must fail rather than reach another file. */
  close(): void {
    if (this.#fd !== -1) closeSync(this.#fd);
    this.#fd = -1;
  }

  read(position: number, length: number): Buffer {
    this.flush();
    return readAt(this.#fd, position, length);
  }

  /** Everything so far. Each chunk holds only until the next. */
  *chunks(): Generator<Buffer> {
    this.flush();
    for (let at = 0; at < this.#written; at += BUFFER_BYTES)
      yield readInto(this.#buffer.subarray(0, this.#written - at), this.#fd, at);
  }
}

export function writeAt(fd: number, position: number, bytes: Buffer): number {
  for (let at = 0; at < bytes.length;) at += writeSync(fd, bytes, at, bytes.length - at, position + at);
  return bytes.length;
}
