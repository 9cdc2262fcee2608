import { hash, randomUUID } from "node:crypto";
import { identify, type ProcessId, thisProcess } from "../platform/process.ts";
import { namesIn } from "./files.ts";

function tagOf({ boot, pid, start }: ProcessId): string {
  return `${pid}-${hash("sha1", `${boot} ${start}`).slice(0, 12)}`;
}

const NAME = /^replicate-((\d+)-[0-9a-f]{12})-[0-9a-f]{12}\.tmp$/;
let ownTag: string | undefined;

/** A unique name that says which process made it. `git gc` leaves such names alone, unlike `tmp_*`. */
export function temporaryName(): string {
  return `replicate-${(ownTag ??= tagOf(thisProcess()))}-${randomUUID().slice(-12)}.tmp`;
}

/** Whether `name` came from `temporaryName` in a process that still runs. */
export function isOwnerAlive(name: string): boolean {
  const [, tag, pid] = NAME.exec(name) ?? [];
  const owner = tag === undefined ? undefined : identify(Number(pid));
  return owner !== undefined && tagOf(owner) === tag;
}

/** Whether `name` came from `temporaryName` in a process that has ended. */
export function isAbandoned(name: string): boolean {
  return NAME.test(name) && !isOwnerAlive(name);
}

export function abandonedIn(folder: string): string[] {
  return namesIn(folder)
    .filter(isAbandoned)
    .map((name) => `${folder}/${name}`);
}
