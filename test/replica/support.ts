import { spawnSync } from "node:child_process";
import { chmodSync, lstatSync, mkdirSync, renameSync, symlinkSync } from "node:fs";
import { dirname } from "node:path";
import { setTimeout } from "node:timers/promises";
import { expect } from "vitest";
import { isRacyTime } from "../../engine/git/files.ts";
import { filesUnder, gitState, treeByGit } from "../support/engine.ts";
import { checkout, scratch } from "../support/repo.ts";

/** Lets the file system's clock move on, so that the stat cache trusts what has been written so far. */
export async function age() {
  const written = Date.now() + 0.5;
  while (isRacyTime(written, Date.now())) await setTimeout(5);
}

export const snapshotTree = (copy) => copy.git("rev-parse", `${copy.child.checkout.start}^{tree}`);
export const kinds = ({ conflicts }) => Object.fromEntries(conflicts.map(({ path, kind }) => [path, kind]));
export const permissionsOf = (repo, name) => lstatSync(repo.path(name)).mode & 0o777;
export const chmod = (repo, name, mode) => chmodSync(repo.path(name), mode);
export const link = (repo, name, target) => {
  mkdirSync(dirname(repo.path(name)), { recursive: true });
  symlinkSync(target, repo.path(name));
};
export const move = (repo, from, to) => {
  mkdirSync(dirname(repo.path(to)), { recursive: true });
  renameSync(repo.path(from), repo.path(to));
};
export const allObjects = (repo) => repo.git("cat-file", "--batch-all-objects", "--batch");
export const gitSupports = (...args) => spawnSync("git", args, { cwd: scratch() }).status === 0;

export function configure(repo, settings) {
  for (const [key, value] of Object.entries(settings)) repo.git("config", key, value);
  return repo;
}

export function clone(source, ...options) {
  const root = `${scratch()}/clone`;
  source.git("clone", "-q", ...options, `file://${source.root}`, root);
  return checkout(root);
}

/** The checks that hold for every fork and join, bound to one engine. */
export function checksFor(engine) {
  /** Forks, and checks the snapshot against Git and the copy against the parent, which it `lacks` some files of. */
  async function expectFork(parent, lacks = []) {
    const state = gitState(parent);
    const copy = await engine.fork(parent);
    expect(gitState(parent)).toEqual(state);
    parent.git("fsck", "--strict", "--no-dangling");
    expect(snapshotTree(copy)).toBe(treeByGit(parent));
    const expected = Object.entries(filesUnder(parent.root)).filter(([path]) => !lacks.includes(path));
    expect(filesUnder(copy.root)).toEqual(Object.fromEntries(expected));
    expect(copy.git("status", "--porcelain")).toBe("");
    return copy;
  }

  async function expectJoin(parent, copy, paths, options) {
    const state = gitState(parent);
    const outcome = await copy.join(options);
    expect(outcome).toMatchObject({ status: paths.length ? "applied" : "unchanged", paths, conflicts: [] });
    expect(gitState(parent)).toEqual(state);
    parent.git("fsck", "--strict", "--no-dangling");
    return outcome;
  }

  /** Runs `operation`, which must leave the parent's files alone. */
  async function untouched(parent, operation) {
    const before = filesUnder(parent.root);
    const result = await operation().catch((error) => error);
    expect(filesUnder(parent.root)).toEqual(before);
    return result;
  }

  async function expectConflicts(parent, copy, expected, options) {
    const outcome = await untouched(parent, () => copy.join(options));
    expect(outcome).toMatchObject({ status: "conflict", paths: [] });
    expect(kinds(outcome)).toEqual(expected);
    return outcome;
  }

  return { expectFork, expectJoin, expectConflicts, untouched };
}
