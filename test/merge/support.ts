import { mkdirSync, writeFileSync } from "node:fs";
import { deflateSync } from "node:zlib";
import { gitMerges } from "../../bench/git-merges.ts";
import { hashObject, scratchObjects } from "../../engine/git/object.ts";
import { openRepository } from "../../engine/git/repository.ts";
import { editTree, Mode, treeLookup } from "../../engine/git/tree.ts";
import { mergeTrees } from "../../engine/merge/tree-merge.ts";
import { repository } from "../support/repo.ts";

export const executable = (content) => ({ mode: Mode.executable, content });
export const symlink = (content) => ({ mode: Mode.symlink, content });
export const gitlink = (digit) => ({ mode: Mode.gitlink, id: `${digit}`.repeat(40) });

/** Lines that no other `name` shares, with some replaced: `text("a", 9, { 2: "two" })`. */
export const text = (name, count = 20, edits = {}) =>
  Array.from({ length: count }, (_, index) => `${edits[index + 1] ?? `${name} line ${index + 1}`}\n`).join(
    "",
  );

export const LABELS = { ours: "parent", theirs: "copy" };
export const TEXT_DRIVER = { kind: "text", markerSize: 7 };

/** A repository in which trees are described as `{ path: content }`, one character per byte. */
export function laboratory() {
  const repo = repository();
  const scratch = scratchObjects(openRepository(repo.root).objects);
  const stored = new Set();
  const objects = {
    ...scratch,
    write(type, data) {
      const id = hashObject(scratch.hash, type, data);
      if (stored.has(id)) return id;
      stored.add(id);
      const folder = repo.path(`.git/objects/${id.slice(0, 2)}`);
      mkdirSync(folder, { recursive: true });
      const loose = Buffer.concat([Buffer.from(`${type} ${data.length}\0`), data]);
      writeFileSync(`${folder}/${id.slice(2)}`, deflateSync(loose, { level: 1 }));
      return scratch.write(type, data);
    },
  };
  const version = (file) => {
    if (file === null) return undefined;
    const { mode = Mode.file, content, id } = typeof file === "string" ? { content: file } : file;
    return { mode, id: id ?? objects.write("blob", Buffer.from(content, "latin1")) };
  };
  const tree = (files, from?) =>
    editTree(
      objects,
      from,
      Object.entries(files).map(([path, file]) => [path, version(file)]),
    );

  /** Each side is a list of edits to the base, in which `null` removes a path. */
  const trees = (edits) => {
    const base = tree(edits.base);
    return { base, ours: tree(edits.ours, base), theirs: tree(edits.theirs, base) };
  };

  /** Our merge and Git's, for each case. */
  const mergeAll = (cases, driverFor = () => TEXT_DRIVER) => {
    const sides = cases.map(trees);
    return gitMerges(repo.root, sides).map((git, index) => {
      if (typeof git === "string") return { git };
      return { git, mine: mergeTrees(scratch, sides[index], { labels: git.labels, driverFor }) };
    });
  };
  const merge = (edits, driverFor = () => TEXT_DRIVER) =>
    mergeTrees(scratch, trees(edits), { labels: LABELS, driverFor });
  const read = (root, path) => scratch.read(treeLookup(scratch, root)(path).id).data.toString("latin1");
  return { repo, objects, tree, trees, merge, mergeAll, read };
}

export const swapped = ({ base, ours, theirs }) => ({ base, ours: theirs, theirs: ours });
