import { execFileSync, spawn, spawnSync } from "node:child_process";
import { createCipheriv } from "node:crypto";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import * as fc from "fast-check";
import { expect } from "vitest";
import { Fault } from "../../engine/fault.ts";
import { chunksOf } from "../../engine/git/content.ts";
import { scratch } from "../support/repo.ts";

export const seeded = (numRuns) => ({ seed: 1, numRuns });

export const hasReftable = spawnSync("git", ["init", "-q", "--ref-format=reftable", scratch()]).status === 0;

/** Git with bytes in and out. */
export const gitBytes = (repo, args, input) =>
  execFileSync("git", args, { cwd: repo.root, input, stdio: "pipe", maxBuffer: 1 << 28 });

/** Git's exit status, for commands that are meant to stop halfway. */
export const gitStatus = (repo, ...args) => spawnSync("git", args, { cwd: repo.root }).status;

export function expectSound(repo) {
  const { status, stderr } = spawnSync("git", ["fsck", "--strict", "--no-dangling"], { cwd: repo.root });
  expect([status, stderr.toString().replace(/^notice:.*\n/gm, "")]).toEqual([0, ""]);
}

export const fault = (code, text = "") =>
  expect.objectContaining({ code, message: expect.stringContaining(text) });

/** The same incompressible bytes on every run. */
export const noise = (length, seed = 0) =>
  createCipheriv("aes-128-ctr", Buffer.alloc(16, seed), Buffer.alloc(16)).update(Buffer.alloc(length));

export const gather = async (chunks) => Buffer.concat(await Array.fromAsync(chunks));
export const bytesOf = (content) => gather(chunksOf(content));

/** The bytes as a streamed content, in chunks of `length`. */
export const chunked = (data, length) => ({
  size: data.length,
  async *chunks() {
    for (let at = 0; at < data.length; at += length) yield data.subarray(at, at + length);
  },
});

export const packFiles = (repo, ending = "") =>
  readdirSync(repo.path(".git/objects/pack"))
    .filter((name) => name.endsWith(ending))
    .map((name) => repo.path(`.git/objects/pack/${name}`));

/** A function that damages a copy of some bytes: it overwrites a few, and may cut the rest off. */
export const damage = fc
  .record({
    edits: fc.array(
      fc.tuple(fc.noBias(fc.nat()), fc.oneof(fc.nat(255), fc.constantFrom(0, 0x7f, 0x80, 0xff))),
      { minLength: 1, maxLength: 4 },
    ),
    cut: fc.oneof(
      { arbitrary: fc.constant(undefined), weight: 4 },
      { arbitrary: fc.noBias(fc.nat()), weight: 1 },
    ),
  })
  .map(({ edits, cut }) => (data) => {
    const copy = Buffer.from(data);
    for (const [at, byte] of edits) copy[at % copy.length] = byte;
    return copy.subarray(0, cut === undefined ? copy.length : cut % copy.length);
  });

/** The result of `action`, or the fault that it throws. Any other error fails the test. */
export function outcome(action) {
  try {
    return action();
  } catch (error) {
    if (error instanceof Fault) return error;
    throw error;
  }
}

/** Runs code in another process, with the Git layer's exports and `repo` in scope. */
export async function inProcess(root, code) {
  const modules = ["repository", "refs", "ref-lock", "pack-writer", "commit", "tree"];
  const imports = modules.map(
    (name) =>
      `Object.assign(globalThis, await import("${new URL(`../../engine/git/${name}.ts`, import.meta.url)}"));`,
  );
  const script = `${imports.join("")} const repo = openRepository("."); ${code}`;
  const child = spawn(process.execPath, ["--input-type=module", "-e", script], {
    cwd: root,
    stdio: ["ignore", "pipe", "inherit"],
  });
  const [output, [status, signal]] = await Promise.all([gather(child.stdout), once(child, "close")]);
  return { output: output.toString(), ended: signal ?? status };
}

/** Repeats a Git command until `work` settles. Gives the result, and how often Git succeeded. */
export async function besideGit(repo, args, work) {
  let done = false;
  let successes = 0;
  const result = work.finally(() => (done = true));
  while (!done) {
    const [status] = await once(spawn("git", args, { cwd: repo.root, stdio: "ignore" }), "close");
    if (status === 0) successes++;
  }
  return { result: await result, successes };
}
