import { hash, randomBytes } from "node:crypto";
import { identify, type ProcessId, thisProcess } from "../platform/process.ts";
import { namesIn } from "./files.ts";

function tagOf({ boot, pid, start }: ProcessId): string {
  return `${pid}-${hash("sha1", `${boot} ${start}`).slice(0, 12)}`;
}

/** A unique name that says which process made it. `git gc` leaves such names alone, unlike `tmp_*`. */
export function temporaryName(): string {
  return `replicate-${tagOf(thisProcess())}-${randomBytes(6).toString("hex")}.tmp`;
}

/** Whether `name` came from `temporaryName` in a process that has ended. */
export function isAbandoned(name: string): boolean {
  const [, tag, pid] = /^replicate-((\d+)-[0-9a-f]{12})-[0-9a-f]{12}\.tmp$/.exec(name) ?? [];
  if (!tag) return false;
  const owner = identify(Number(pid));
  return !owner || tagOf(owner) !== tag;
}

export function abandonedIn(folder: string): string[] {
  return namesIn(folder)
    .filter(isAbandoned)
    .map((name) => `${folder}/${name}`);
}
