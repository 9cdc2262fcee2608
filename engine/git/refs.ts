import { Fault } from "../fault.ts";
import { readOptional, stampOf, statOf } from "./files.ts";
import type { Oid } from "./object.ts";
import { tryGit } from "./program.ts";
import { refFiles } from "./ref-files.ts";
import { type Head, type HeadTarget, isRefName, type RefHome, type RefStore } from "./ref-store.ts";
import { reftable } from "./reftable.ts";

export { removeAbandonedRefLocks } from "./ref-lock.ts";

export interface Operation {
  readonly kind: "merge" | "rebase" | "bisect" | "cherry-pick" | "revert" | "am";
  /** Stays the same while the operation lasts, and differs for a later one. */
  readonly token: string;
}

function storeOf(repo: RefHome): RefStore {
  return repo.refFormat === "reftable" ? reftable : refFiles;
}

function checked(name: string): string {
  if (isRefName(name)) return name;
  throw new Fault(
    "invalid",
    `${JSON.stringify(name)} is not a valid ref name. See "git help check-ref-format".`,
  );
}

export function readHead(repo: RefHome): Head {
  return storeOf(repo).head(repo);
}

export function readRef(repo: RefHome, name: string): Oid | undefined {
  return storeOf(repo).read(repo, checked(name));
}

/** The refs whose full names start with `prefix`, such as `refs/heads/`. */
export function listRefs(repo: RefHome, prefix: string): Map<string, Oid> {
  checked(`${prefix}x`);
  return storeOf(repo).list(repo, prefix);
}

/** Atomic. False when the name is taken, also by a ref whose name is a folder of it or the reverse. */
export function createRef(repo: RefHome, name: string, id: Oid): boolean {
  return storeOf(repo).create(repo, checked(name), id);
}

export function updateRef(repo: RefHome, name: string, id: Oid): void {
  storeOf(repo).update(repo, checked(name), id);
}

/** Removes a ref and its reflog. False when `expected` is given and the ref is elsewhere or absent. */
export function deleteRef(repo: RefHome, name: string, expected?: Oid): boolean {
  return storeOf(repo).delete(repo, checked(name), expected);
}

/** For a linked worktree of ours. Its record needs a `commondir` file, but no HEAD yet. */
export function setHead(repo: RefHome, target: HeadTarget): void {
  if ("branch" in target) checked(target.branch);
  storeOf(repo).setHead(repo, target);
}

/** The commit that a user's text names, in any syntax that Git knows. */
export function resolveRevision(repo: RefHome, text: string): Oid {
  const parse = (revision: string): string | undefined => {
    const { status, stdout } = tryGit(repo.gitDir, [
      "--git-dir=.",
      "rev-parse",
      "--verify",
      "--end-of-options",
      revision,
    ]);
    return status === 0 ? stdout.toString().trim() : undefined;
  };
  // Two steps, because a search such as `:/fix` would take the suffix as part of its pattern.
  const object = text.includes("\0") ? undefined : parse(text);
  const commit = object && /^[0-9a-f]+$/.test(object) && parse(`${object}^{commit}`);
  if (commit) return commit;
  throw new Fault("missing", `${JSON.stringify(text)} does not name a commit in ${repo.root}.`);
}

/** Files that Git writes once, as an operation starts. A rebase comes first, because it merges and picks. */
const MARKERS = [
  ["rebase", "rebase-merge/head-name"],
  ["rebase", "rebase-apply/rebasing"],
  ["am", "rebase-apply/applying"],
  ["merge", "MERGE_HEAD"],
  ["cherry-pick", "sequencer/head"],
] as const;

export function operationInProgress(repo: RefHome): Operation | undefined {
  const stamp = (name: string): string => stampOf(statOf(`${repo.gitDir}/${name}`));
  const text = (name: string): string => readOptional(`${repo.gitDir}/${name}`)?.toString() ?? "";
  for (const [kind, marker] of MARKERS) {
    const token = stamp(marker);
    if (token)
      return {
        kind: kind === "cherry-pick" && text("sequencer/todo").startsWith("revert") ? "revert" : kind,
        token,
      };
  }
  // Under reftable the next two are not files, but Git leaves a message file beside either.
  if (repo.refFormat === "files" || stamp("MERGE_MSG")) {
    for (const [kind, name] of [
      ["cherry-pick", "CHERRY_PICK_HEAD"],
      ["revert", "REVERT_HEAD"],
    ] as const) {
      const id = readRef(repo, name);
      if (id) return { kind, token: `${id}:${stamp(name) || stamp("MERGE_MSG")}` };
    }
  }
  const token = stamp("BISECT_START");
  return token ? { kind: "bisect", token } : undefined;
}
