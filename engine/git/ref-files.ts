// Refs as loose files over `packed-refs`. `git pack-refs` packs a ref before it removes the loose file,
// so every reader here looks at the loose files first.
import { readdirSync, rmdirSync, unlinkSync } from "node:fs";
import { dirname } from "node:path";
import { Fault, hasCode } from "../fault.ts";
import { damaged, namesIn, readOptional, statOf, syncFolder, unlessAbsent } from "./files.ts";
import type { Oid } from "./object.ts";
import { packedRefs, removePackedRef } from "./packed-refs.ts";
import { foldersAbove } from "./path.ts";
import { withLock } from "./ref-lock.ts";
import { isRefName, type RefHome, type RefStore } from "./ref-store.ts";

const MAX_SYMBOLIC_DEPTH = 5;

function fileOf(repo: RefHome, name: string): string {
  const perWorktree = /^(?!refs\/)|^refs\/(bisect|worktree|rewritten)\//.test(name);
  return `${perWorktree ? repo.gitDir : repo.commonDir}/${name}`;
}

function packedId(repo: RefHome, name: string): Oid | undefined {
  return name.startsWith("refs/") ? packedRefs(repo, `${name}\n`).next().value?.id : undefined;
}

/** Follows symbolic refs to the last name, which may not exist. */
function resolve(repo: RefHome, start: string): { name: string; id: Oid | undefined } {
  let name = start;
  for (let depth = 0; depth <= MAX_SYMBOLIC_DEPTH; depth++) {
    const text = readOptional(fileOf(repo, name))?.toString();
    if (text === undefined) return { name, id: packedId(repo, name) };
    const id = /^[0-9a-f]+(?=\s|$)/i.exec(text)?.[0];
    if (id?.length === 2 * repo.hash.bytes) return { name, id: id.toLowerCase() };
    const target = /^ref:[ \t]*([^ \t\r\n]+)[ \t\r\n]*$/.exec(text)?.[1];
    if (!target || !isRefName(target)) throw damaged(fileOf(repo, name), "it holds neither an id nor a ref");
    name = target;
  }
  throw damaged(fileOf(repo, start), "its symbolic refs form a loop");
}

function looseNames(repo: RefHome, folder: string, prefix: string): string[] {
  const entries = unlessAbsent(() => readdirSync(fileOf(repo, folder), { withFileTypes: true })) ?? [];
  return entries.flatMap((entry) => {
    const name = folder + entry.name;
    if (!name.startsWith(prefix) || !isRefName(name)) return [];
    return entry.isDirectory() ? looseNames(repo, `${name}/`, prefix) : [name];
  });
}

function removeIfEmpty(folder: string): boolean {
  try {
    rmdirSync(folder);
    return true;
  } catch (error) {
    if (hasCode(error, "ENOENT", "ENOTEMPTY", "EEXIST", "ENOTDIR")) return hasCode(error, "ENOENT");
    throw error;
  }
}

/** Removes a folder that holds nothing but folders. */
function removeHollow(folder: string): boolean {
  return namesIn(folder).every((name) => removeHollow(`${folder}/${name}`)) && removeIfEmpty(folder);
}

/** Like Git, keeps `refs` and the folders directly in it. */
function removeEmptiedFolders(base: string, name: string): void {
  for (const folder of foldersAbove(name).slice(2).reverse()) if (!removeIfEmpty(`${base}/${folder}`)) return;
}

/** Whether another ref's name is a folder of `name`, or the reverse. */
function clashes(repo: RefHome, name: string): boolean {
  const file = fileOf(repo, name);
  if (statOf(file)?.isDirectory() && !removeHollow(file)) return true;
  if (!packedRefs(repo, `${name}/`).next().done) return true;
  return foldersAbove(name)
    .slice(1)
    .some((folder) => packedId(repo, folder) !== undefined);
}

/** False when the name clashes with another, or `allowed` says no under the lock. */
function write(repo: RefHome, name: string, id: Oid, allowed: () => boolean): boolean {
  let written = false;
  try {
    withLock(repo, fileOf(repo, name), `${id}\n`, (commit) => {
      written = allowed() && !clashes(repo, name);
      if (written) commit();
    });
  } catch (error) {
    // A loose ref is where a folder must be, or the reverse.
    if (hasCode(error, "ENOTDIR", "EEXIST", "EISDIR", "ENOTEMPTY")) return false;
    throw error;
  }
  if (!written) removeEmptiedFolders(repo.commonDir, name);
  return written;
}

export const refFiles: RefStore = {
  head(repo) {
    const { name, id } = resolve(repo, "HEAD");
    if (name === "HEAD" && !id) throw new Fault("missing", `${fileOf(repo, name)} does not exist.`);
    return { branch: name === "HEAD" ? undefined : name, commit: id };
  },

  read: (repo, name) => resolve(repo, name).id,

  list(repo, prefix) {
    const refs = new Map<string, Oid>();
    for (const name of looseNames(repo, prefix.slice(0, prefix.lastIndexOf("/") + 1), prefix)) {
      const { id } = resolve(repo, name);
      if (id) refs.set(name, id);
    }
    for (const { name, id } of packedRefs(repo, prefix)) if (!refs.has(name)) refs.set(name, id);
    return new Map([...refs].sort(([a], [b]) => (a < b ? -1 : 1)));
  },

  create: (repo, name, id) =>
    write(repo, name, id, () => !statOf(fileOf(repo, name))?.isFile() && !packedId(repo, name)),

  update(repo, name, id) {
    if (write(repo, name, id, () => true)) return;
    throw new Fault(
      "invalid",
      `Cannot write ${name}: another ref's name is a folder of it, or the reverse. Rename that ref.`,
    );
  },

  delete(repo, name, expected) {
    const file = fileOf(repo, name);
    const matches = (): boolean => expected === undefined || resolve(repo, name).id === expected;
    if (!statOf(file)?.isFile() && !packedId(repo, name)) return expected === undefined;
    const deleted = withLock(repo, file, "", () => {
      if (!matches()) return false;
      unlessAbsent(() => unlinkSync(`${repo.commonDir}/logs/${name}`));
      removePackedRef(repo, name, () => unlessAbsent(() => unlinkSync(file)));
      syncFolder(dirname(file));
      return true;
    });
    removeEmptiedFolders(repo.commonDir, name);
    removeEmptiedFolders(`${repo.commonDir}/logs`, name);
    return deleted;
  },

  setHead(repo, target) {
    const content = "branch" in target ? `ref: ${target.branch}\n` : `${target.commit}\n`;
    withLock(repo, fileOf(repo, "HEAD"), content, (commit) => commit());
  },
};
