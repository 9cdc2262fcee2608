// What differs between the file systems of Linux and macOS.
import {
  accessSync,
  chmodSync,
  constants,
  copyFileSync,
  linkSync,
  lstatSync,
  type PathLike,
  readdirSync,
  renameSync,
  rmdirSync,
  statSync,
  unlinkSync,
} from "node:fs";
import { hasCode } from "../fault.ts";

/** A folder's names, one character per byte. Git on macOS composes accents, and so must we. */
export function readNames(folder: PathLike, precompose = false): string[] {
  if (!precompose || process.platform !== "darwin") return readdirSync(folder, "latin1");
  return readdirSync(folder).map((name) => Buffer.from(name.normalize()).toString("latin1"));
}

export function canList(folder: PathLike): boolean {
  try {
    accessSync(folder, constants.R_OK | constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

/** Makes a new file with the same bytes and mode, as a reflink where the file system has them. */
export function cloneFile(from: PathLike, to: PathLike): void {
  copyFileSync(from, to, constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE);
}

/** Whether files can be renamed from one folder to the other. */
export function shareFileSystem(a: string, b: string): boolean {
  if (statSync(a).dev !== statSync(b).dev) return false;
  // Two bind mounts of one device still refuse. Linux says so before it looks for the file.
  try {
    renameSync(`${a}/.replicate-no-such-file`, `${b}/.replicate-no-such-file`);
  } catch (error) {
    return !hasCode(error, "EXDEV");
  }
  return true;
}

/** Removes a file or folder. Unlike `rmSync`, it copes with names in any encoding and with read-only folders. */
export function removeTree(path: string | Buffer): void {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  if (!stats?.isDirectory()) return stats && unlinkSync(path);
  if ((stats.mode & 0o700) !== 0o700) chmodSync(path, 0o700);
  for (const entry of readdirSync(path, { encoding: "buffer", withFileTypes: true })) {
    const inner = Buffer.concat([Buffer.from(path), Buffer.from("/"), entry.name]);
    if (entry.isDirectory()) removeTree(inner);
    else unlinkSync(inner);
  }
  rmdirSync(path);
}

/** Gives a file a second name. False where that is not allowed, and for a symlink on macOS, which would follow it. */
export function hardLink(from: PathLike, to: PathLike): boolean {
  if (process.platform === "darwin" && lstatSync(from).isSymbolicLink()) return false;
  try {
    linkSync(from, to);
    return true;
  } catch (error) {
    if (hasCode(error, "EPERM", "ENOTSUP", "ENOSYS", "EMLINK")) return false;
    throw error;
  }
}
