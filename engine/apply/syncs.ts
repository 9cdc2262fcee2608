import { closeSync, fsync, openSync } from "node:fs";
import { hasCode } from "../fault.ts";
import { unlessAbsent } from "../git/files.ts";

/** Each takes a descriptor, and macOS allows 256 by default. */
const AT_ONCE = 96;

/** Syncs that run beside the caller's work and each other, so that the file system can serve many with one flush. */
export class Syncs {
  #running = 0;
  #failure: Error | undefined;
  #onProgress = (): void => {};

  /** Starts to sync a file or folder, if it exists. Waits only while too many are under way. */
  async add(path: string | Buffer): Promise<void> {
    await this.#untilAtMost(AT_ONCE - 1);
    const fd = unlessAbsent(() => openSync(path, "r"));
    if (fd === undefined) return;
    this.#running++;
    fsync(fd, (error) => {
      closeSync(fd);
      // Some network file systems cannot sync a folder.
      if (error && !hasCode(error, "EINVAL", "ENOTSUP")) this.#failure ??= error;
      this.#running--;
      this.#onProgress();
    });
  }

  /** Adds `paths`, and waits until everything is on disk. */
  async finish(paths: Iterable<string | Buffer>): Promise<void> {
    for (const path of paths) await this.add(path);
    await this.#untilAtMost(0);
    if (this.#failure) throw this.#failure;
  }

  async #untilAtMost(count: number): Promise<void> {
    while (this.#running > count) await new Promise<void>((resolve) => (this.#onProgress = resolve));
  }
}

export function syncAll(paths: Iterable<string | Buffer>): Promise<void> {
  return new Syncs().finish(paths);
}
