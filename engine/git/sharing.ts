import { chmodSync, mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { type Config, parseFlag } from "./config.ts";
import { syncFolder } from "./files.ts";

/** The permission bits that `core.sharedRepository` gives a file, or `undefined` in a private repository. */
export function sharedMode(config: Config): number | undefined {
  const value = config.get("core.sharedRepository") ?? "umask";
  if (/^(all|world|everybody|0*2)$/.test(value)) return 0o664;
  if (/^[0-7]{3,}$/.test(value) && Number.parseInt(value, 8) > 2) return Number.parseInt(value, 8) & 0o666;
  return value === "group" || parseFlag(value) ? 0o660 : undefined;
}

/** Makes a folder inside the Git directory, and those above it, for everyone who shares the repository. */
export function makeFolder(config: Config, folder: string, durable = true): void {
  const first = mkdirSync(folder, { recursive: true });
  if (first === undefined) return;
  const mode = sharedMode(config);
  for (let made = folder; made.length >= first.length; made = dirname(made)) {
    if (mode !== undefined) chmodSync(made, 0o2000 | mode | ((mode & 0o444) >> 2));
    if (durable) syncFolder(dirname(made));
  }
}
