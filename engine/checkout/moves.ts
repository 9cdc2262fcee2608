// Moving and deleting checkouts, together with their stat caches.
import { existsSync, renameSync } from "node:fs";
import { join } from "node:path";
import { unlessAbsent } from "../git/files.ts";
import { temporaryName } from "../git/temporary.ts";
import { cacheFile, privateFolder, trashFolder } from "../home.ts";
import { holdsMoreThan, removeInBackground, removeTree } from "../platform/file-system.ts";

/** Deleting more than this takes longer than a join. */
const QUICK_ENTRIES = 1000;

/** Moves a checkout and its stat cache. False if it is not there. */
export function moveCheckout(home: string, from: string, to: string): boolean {
  const moved = unlessAbsent(() => {
    renameSync(from, to);
    return true;
  });
  if (moved) unlessAbsent(() => renameSync(cacheFile(home, from), cacheFile(home, to)));
  return moved ?? false;
}

function placeInTrash(home: string): string {
  return join(privateFolder(trashFolder(home)), temporaryName());
}

/** Takes a folder out of use in one rename. If this process dies, recovery deletes it. */
export function moveToTrash(home: string, root: string): string | undefined {
  const place = placeInTrash(home);
  return moveCheckout(home, root, place) ? place : undefined;
}

/** Takes a file or folder away at once. A large one is deleted from the trash, where `emptyTrash` finds any rest. */
export function throwAway(home: string, path: string | Buffer): void {
  if (!holdsMoreThan(path, QUICK_ENTRIES)) return removeTree(path);
  const place = placeInTrash(home);
  renameSync(path, place);
  removeInBackground(place);
}

export function forgetCache(home: string, root: string): void {
  for (const suffix of ["", ".anchor", ".new"]) removeTree(cacheFile(home, root) + suffix);
}

/** Deletes a checkout that `moveToTrash` put at `place`. */
export function deleteTrashed(home: string, place: string): void {
  forgetCache(home, place);
  throwAway(home, place);
}

export function deleteCheckout(home: string, root: string): void {
  const place = existsSync(root) ? moveToTrash(home, root) : undefined;
  forgetCache(home, root);
  if (place !== undefined) deleteTrashed(home, place);
}
