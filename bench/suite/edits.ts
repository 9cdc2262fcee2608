// The edits that every contender gets alike, and the comparison of what comes out.
import { createHash } from "node:crypto";
import { lstatSync, readdirSync, readFileSync, readlinkSync, renameSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { Fault } from "../../engine/fault.ts";
import { childPath, onDisk, type RepoPath } from "../../engine/git/path.ts";
import { runGit } from "../../engine/git/program.ts";
import type { Random } from "./generate.ts";

const MIN_LINES = 16;
const MAX_BYTES = 256 * 1024;
const ENOUGH_CANDIDATES = 4000;
const FEWEST_CANDIDATES = 40;

function shuffled<Item>(items: readonly Item[], random: Random): Item[] {
  return items
    .map((item) => [random(2 ** 30), item] as const)
    .sort(([a], [b]) => a - b)
    .map(([, item]) => item);
}

/** A function that picks distinct text files at random: as many as asked, or all that there are. */
export function filePicker(root: string, random: Random): (count: number) => RepoPath[] {
  const tracked = runGit(root, ["ls-files", "-z"]).toString("latin1").split("\0").slice(0, -1);
  const candidates: RepoPath[] = [];
  for (const path of shuffled(tracked, random)) {
    if (candidates.length === ENOUGH_CANDIDATES) break;
    const stats = lstatSync(onDisk(root, path), { throwIfNoEntry: false });
    if (!stats?.isFile() || stats.size > MAX_BYTES || basename(path).startsWith(".")) continue;
    const text = readFileSync(onDisk(root, path), "latin1");
    // Plain ASCII, because isomorphic-git damages other bytes in a merge.
    if (/^[\t\n -~]*$/.test(text) && text.split("\n").length > MIN_LINES) candidates.push(path);
  }
  if (candidates.length < FEWEST_CANDIDATES) {
    throw new Fault(
      "invalid",
      `The benchmark needs ${FEWEST_CANDIDATES} text files of ${MIN_LINES} lines or more, and found ${candidates.length}.`,
    );
  }
  return (count) => shuffled(candidates, random).slice(0, count);
}

/** Adds a line to each file: the parent's a quarter of the way down and a copy's at three quarters, so they merge. */
export function edit(root: string, paths: readonly RepoPath[], side: "parent" | "copy", mark: string): void {
  for (const path of paths) {
    const lines = readFileSync(onDisk(root, path), "latin1").split("\n");
    lines.splice(
      Math.floor(lines.length * (side === "parent" ? 0.25 : 0.75)),
      0,
      `edit ${mark} by the ${side}`,
    );
    writeFileSync(onDisk(root, path), lines.join("\n"), "latin1");
  }
}

export function rename(root: string, paths: readonly RepoPath[]): void {
  for (const path of paths) renameSync(onDisk(root, path), onDisk(root, renamed(path)));
}

export function renamed(path: RepoPath): RepoPath {
  return `${path}-moved`;
}

/** A digest of the bytes and executable bits at `paths`, which by default are all of a checkout. */
export function digestOf(root: string, paths: readonly RepoPath[] = [""]): string {
  const digest = createHash("sha1");
  const add = (path: RepoPath): void => {
    const file = onDisk(root, path);
    const stats = lstatSync(file, { throwIfNoEntry: false });
    if (stats?.isDirectory()) {
      for (const name of readdirSync(file, "latin1").sort()) if (name !== ".git") add(childPath(path, name));
    } else if (stats) {
      digest
        .update(`${path}\0${stats.mode & 0o100}\0`)
        .update(stats.isFile() ? readFileSync(file) : readlinkSync(file));
    }
  };
  paths.forEach(add);
  return digest.digest("hex");
}

export function checkEqual(
  what: string,
  results: readonly (readonly [contender: string, digest: string])[],
): void {
  if (new Set(results.map(([, digest]) => digest)).size > 1) {
    throw new Fault(
      "program",
      `The contenders disagree on ${what}:\n${results.map((result) => result.join(": ")).join("\n")}`,
    );
  }
}
