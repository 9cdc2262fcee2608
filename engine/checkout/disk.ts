import { lstatSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { namesIn, statOf, unlessAbsent } from "../git/files.ts";
import { abandonedIn } from "../git/temporary.ts";
import { cachesFolder, trashFolder } from "../home.ts";
import { removeTree } from "../platform/file-system.ts";
import { deleteCheckout, forgetCache } from "./moves.ts";

/** The bytes that these files and folders take on disk. */
export function diskUse(paths: readonly (string | Buffer)[]): number {
  return paths.reduce((sum, path) => {
    const stats = lstatSync(path, { throwIfNoEntry: false });
    const names =
      (stats?.isDirectory() && stats.mode & 0o400 && unlessAbsent(() => readdirSync(path, "buffer"))) || [];
    return (
      sum +
      (stats?.blocks ?? 0) * 512 +
      diskUse(names.map((name) => Buffer.concat([Buffer.from(path), Buffer.from("/"), name])))
    );
  }, 0);
}

export function deleteFolders({ home, folders }: { home: string; folders: readonly string[] }): void {
  for (const folder of folders) deleteCheckout(home, folder);
}

/** Finishes the deletions that dead processes began. It waits for them, so that one which cannot succeed is reported. */
export function emptyTrash(home: string): void {
  for (const place of abandonedIn(trashFolder(home))) {
    forgetCache(home, place);
    removeTree(place);
  }
}

/** A stat cache outlives a checkout that the user deletes. Losing one that is still wanted costs only time. */
export function forgetOldCaches({ home, before }: { home: string; before: number }): void {
  for (const name of namesIn(cachesFolder(home))) {
    const file = join(cachesFolder(home), name);
    if ((statOf(file)?.mtimeMs ?? before) < before) rmSync(file, { force: true });
  }
}
