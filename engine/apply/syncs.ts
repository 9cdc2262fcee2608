import { closeSync, fsync, openSync } from "node:fs";
import { promisify } from "node:util";
import { cannotSync, unlessAbsent } from "../git/files.ts";

const AT_ONCE = 16;
const syncDescriptor = promisify(fsync);

/** Syncs those of these files and folders that exist. Syncs overlap, so that the file system can serve many with one flush. */
export async function syncAll(paths: readonly (string | Buffer)[]): Promise<void> {
  const queue = paths.values();
  const drain = async (): Promise<void> => {
    for (const path of queue) {
      const fd = unlessAbsent(() => openSync(path, "r"));
      if (fd === undefined) continue;
      try {
        await syncDescriptor(fd);
      } catch (error) {
        if (!cannotSync(error)) throw error;
      } finally {
        closeSync(fd);
      }
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, drain));
}
