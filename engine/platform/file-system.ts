// What differs between the file systems of Linux and macOS.
import { spawnSync } from "node:child_process";
import {
  accessSync,
  chmodSync,
  constants,
  copyFileSync,
  type Dirent,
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

function inside(folder: string | Buffer, name: Buffer): Buffer {
  return Buffer.concat([Buffer.from(folder), Buffer.from("/"), name]);
}

/** The result of `action`, unless another process has just deleted what it needs. */
function unlessGone<Value>(action: () => Value): Value | undefined {
  try {
    return action();
  } catch (error) {
    if (hasCode(error, "ENOENT")) return undefined;
    throw error;
  }
}

/** Opens a folder that its last user closed, and lists it. Anything else has no entries. */
function entriesOf(path: string | Buffer): Dirent<Buffer>[] | undefined {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  if (!stats?.isDirectory()) return undefined;
  return unlessGone(() => {
    if ((stats.mode & 0o700) !== 0o700) chmodSync(path, 0o700);
    return readdirSync(path, { encoding: "buffer", withFileTypes: true });
  });
}

/** Removes a file or folder. Unlike `rmSync`, it copes with names in any encoding and with read-only folders. */
export function removeTree(path: string | Buffer): void {
  const entries = entriesOf(path);
  for (const entry of entries ?? []) {
    if (entry.isDirectory()) removeTree(inside(path, entry.name));
    else unlessGone(() => unlinkSync(inside(path, entry.name)));
  }
  if (lstatSync(path, { throwIfNoEntry: false })) unlessGone(() => (entries ? rmdirSync : unlinkSync)(path));
}

/** Whether something that is about to be removed has more than `limit` entries, at any depth. */
export function holdsMoreThan(path: string | Buffer, limit: number): boolean {
  const folders = [path];
  let count = 0;
  for (const folder of folders) {
    for (const entry of entriesOf(folder) ?? []) {
      if (++count > limit) return true;
      if (entry.isDirectory()) folders.push(inside(folder, entry.name));
    }
  }
  return false;
}

/** Has another process remove a folder, and outlive this one if need be. Nothing learns whether it did. */
export function removeInBackground(folder: string): void {
  const open = 'find "$0" -type d ! -perm -700 -exec chmod u+rwx {} \\;';
  spawnSync("/bin/sh", ["-c", `trap "" HUP; { rm -rf "$0" || { ${open}; rm -rf "$0"; }; } &`, folder], {
    cwd: "/",
    env: { PATH: process.env.PATH },
    stdio: "ignore",
  });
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
