// Idle checkouts. Writing the difference into one is many times faster than making a checkout.
import { hash } from "node:crypto";
import { statfsSync } from "node:fs";
import { join } from "node:path";
import { namesIn } from "../git/files.ts";
import { checkoutsFolder, privateFolder } from "../home.ts";
import { deleteCheckout, moveCheckout } from "./moves.ts";

/** With less than this free, a checkout is deleted rather than kept. */
const MIN_FREE_BYTES = 5 * 1024 ** 3;

export interface Spare {
  readonly path: string;
  readonly since: number;
}

function sparesFolder(home: string, repository?: string): string {
  return join(home, "spares", repository === undefined ? "" : hash("sha1", repository));
}

/** The spares of one repository, or of all, newest first. */
export function listSpares({ home, repository }: { home: string; repository?: string | undefined }): Spare[] {
  const top = sparesFolder(home, repository);
  const folders = repository === undefined ? namesIn(top).map((name) => join(top, name)) : [top];
  return folders
    .flatMap((folder) =>
      namesIn(folder).map((name) => ({ path: join(folder, name), since: Number.parseInt(name) })),
    )
    .sort((a, b) => b.since - a.since);
}

/** Moves a spare to `root`, if there is one. The rename decides between forks that race for it. */
export function takeSpare({
  home,
  repository,
  root,
}: {
  home: string;
  repository: string;
  root: string;
}): boolean {
  privateFolder(checkoutsFolder(home));
  return listSpares({ home, repository }).some(({ path }) => moveCheckout(home, path, root));
}

export function hasRoomForSpare(home: string, repository: string, limit: number): boolean {
  const { bavail, bsize } = statfsSync(home);
  return listSpares({ home, repository }).length < limit && bavail * bsize >= MIN_FREE_BYTES;
}

export function addSpare(home: string, repository: string, limit: number, folder: string, id: string): void {
  moveCheckout(home, folder, join(privateFolder(sparesFolder(home, repository)), `${Date.now()}-${id}`));
  // Another process may have added one since the room was checked.
  for (const { path } of listSpares({ home, repository }).slice(limit)) deleteCheckout(home, path);
}
