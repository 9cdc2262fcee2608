// Writes a pack into a temporary file, and moves it into the repository.
import { createHash, randomBytes } from "node:crypto";
import { fchmodSync, fsyncSync, ftruncateSync, openSync, renameSync, writeFileSync } from "node:fs";
import { crc32 } from "node:zlib";
import { BufferedFile, writeAt } from "./buffered-file.ts";
import type { ByteFile } from "./byte-file.ts";
import { removeFile, syncFolder, writeDurably } from "./files.ts";
import type { Oid } from "./object.ts";
import { encodePackIndex, type PackedObject } from "./pack-index.ts";
import { PACK_HEADER_BYTES } from "./pack.ts";
import type { Repository } from "./repository.ts";
import { makeFolder, sharedMode } from "./sharing.ts";
import { temporaryName } from "./temporary.ts";

/**
 * Our packs' names start with this ("replic" in hex) and end at random. A name made from the checksum
 * could equal that of a pack which a running `git gc` has already decided to delete.
 */
export const OUR_PACK_PREFIX = "pack-7265706c6963";

export class PackBuilder {
  readonly objects = new Map<Oid, PackedObject>();
  readonly #repo: Repository;
  readonly #mode: number;
  readonly #temporaries: string[] = [];
  readonly #path: string;
  readonly #output: BufferedFile;
  /** Where the entry that is being written starts. */
  #start = PACK_HEADER_BYTES;
  #crc = 0;

  constructor(repo: Repository) {
    this.#repo = repo;
    this.#mode = sharedMode(repo.config) ?? 0o600;
    this.#path = this.#temporary();
    this.#output = new BufferedFile(openSync(this.#path, "wx+", 0o600));
    this.#output.append(Buffer.alloc(PACK_HEADER_BYTES));
  }

  /** The entries that are finished so far. */
  get file(): ByteFile {
    return {
      path: this.#path,
      size: this.#start,
      read: (position, length) => this.#output.read(position, length),
    };
  }

  append(bytes: Buffer): void {
    this.#output.append(bytes);
    this.#crc = crc32(bytes, this.#crc);
  }

  /** Names what was appended since the last entry. It is dropped if `id` is undefined or already here. */
  endEntry(id: Oid | undefined): void {
    if (id !== undefined && !this.objects.has(id)) {
      this.objects.set(id, { id, offset: this.#start, crc: this.#crc });
      this.#start = this.#output.length;
    }
    this.#output.rewind(this.#start);
    this.#crc = 0;
  }

  /** Makes the pack durable and visible. `git gc` leaves it alone until `hold` has returned. */
  publish(hold: () => void): void {
    const { commonDir, config, hash } = this.#repo;
    const checksum = this.#seal();
    const index = this.#temporary();
    writeDurably(index, encodePackIndex(hash, this.objects.values(), checksum), this.#mode);
    const folder = `${commonDir}/objects/pack`;
    const stem = `${folder}/${OUR_PACK_PREFIX}${randomBytes(hash.bytes - 6).toString("hex")}`;
    makeFolder(config, folder);
    // The rename lets the guard appear complete with its owner's name.
    const guard = this.#temporary();
    writeFileSync(guard, `${temporaryName()}\n`, { mode: this.#mode });
    renameSync(guard, `${stem}.keep`);
    this.#temporaries.push(`${stem}.keep`);
    renameSync(this.#path, `${stem}.pack`);
    renameSync(index, `${stem}.idx`);
    syncFolder(folder);
    hold();
  }

  /** Removes everything but a published pack. */
  close(): void {
    this.#output.close();
    for (const path of this.#temporaries.splice(0)) removeFile(path);
  }

  #temporary(): string {
    // Git reports an unknown file as garbage in `objects/pack`, but not in `objects`.
    const path = `${this.#repo.commonDir}/objects/${temporaryName()}`;
    this.#temporaries.push(path);
    return path;
  }

  /** The header counts the objects, so the checksum can only be taken once they are all written. */
  #seal(): Buffer {
    const { fd } = this.#output;
    const header = Buffer.from("PACK\0\0\0\x02\0\0\0\0");
    header.writeUInt32BE(this.objects.size, 8);
    this.#output.rewind(this.#start);
    this.#output.flush();
    writeAt(fd, 0, header);
    const digest = createHash(this.#repo.hash.name);
    for (const chunk of this.#output.chunks()) digest.update(chunk);
    const checksum = digest.digest();
    ftruncateSync(fd, this.#start + writeAt(fd, this.#start, checksum));
    fchmodSync(fd, this.#mode);
    fsyncSync(fd);
    return checksum;
  }
}
