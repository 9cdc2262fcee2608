import { createHash } from "node:crypto";
import { lstatSync, mkdirSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { Fault } from "../fault.ts";

/** The longest socket path on macOS; Linux allows four bytes more. */
const MAX_PATH_BYTES = 103;

/**
 * A path for a Unix socket, in a folder that only this user can enter: `folder/sockets/name`, or a short
 * stand-in under /tmp when that is too long. Every process gets the same path for the same arguments.
 */
export function privateSocketPath(folder: string, name: string): string {
  const user = process.getuid?.();
  let path = resolve(folder, "sockets", name);
  if (Buffer.byteLength(path) > MAX_PATH_BYTES) {
    // Not $TMPDIR, which may be long too, and differs between processes.
    path = `/tmp/pi-replicate-${user}/${createHash("sha256").update(path).digest("hex").slice(0, 32)}`;
  }
  const parent = dirname(path);
  mkdirSync(parent, { recursive: true, mode: 0o700 });
  const stats = lstatSync(parent);
  if (!stats.isDirectory() || stats.uid !== user || stats.mode & 0o077) {
    throw new Fault(
      "system",
      `${parent} must be a folder of your own with mode 0700. Remove it and try again.`,
    );
  }
  return path;
}
