// The trees against which a checkout is scanned: whatever they reach is safe from `git gc`.
import { writeFileSync } from "node:fs";
import { readCommit } from "../git/commit.ts";
import { readOptional } from "../git/files.ts";
import type { Oid } from "../git/object.ts";
import type { Repository } from "../git/repository.ts";
import { cacheFile } from "../home.ts";
import { copyOfRef } from "./names.ts";
import { treesOf } from "./stored.ts";

function anchorFile(home: string, repo: Repository): string {
  return `${cacheFile(home, repo.root)}.anchor`;
}

/** The checkout's last snapshot, while its ref lasts, and HEAD. */
export function anchorsOf(home: string, repo: Repository, head: Oid | undefined): Oid[] {
  const last = readOptional(anchorFile(home, repo))?.toString() ?? "";
  const trees = treesOf(repo, copyOfRef(last.replace(/\.[0-9a-f]{8}$/, "")) ? [last] : []);
  return head === undefined ? trees : [...trees, readCommit(repo.objects, head).tree];
}

export function rememberAnchor(home: string, repo: Repository, ref: string): void {
  writeFileSync(anchorFile(home, repo), ref);
}
