import { spawnSync, type SpawnSyncReturns } from "node:child_process";
import { existsSync } from "node:fs";
import { Fault, hasCode } from "../fault.ts";

/** Variables that point Git at a repository, or at part of one. A hook or an alias leaves them set. */
const LOCATING =
  /^GIT_(DIR|WORK_TREE|IMPLICIT_WORK_TREE|COMMON_DIR|INDEX_FILE|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|QUARANTINE_PATH|NAMESPACE|PREFIX|INTERNAL_SUPER_PREFIX|CONFIG|GRAFT_FILE|SHALLOW_FILE|REPLACE_REF_BASE|NO_REPLACE_OBJECTS|CEILING_DIRECTORIES|ATTR_SOURCE|REFERENCE_BACKEND)$/;

export interface GitOptions {
  readonly input?: Buffer | string;
}

export function gitEnvironment(): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !LOCATING.test(name)));
}

/** Runs Git with hooks and prompts off, and leaves its exit status to the caller. */
export function tryGit(
  folder: string,
  args: readonly string[],
  options?: GitOptions,
): SpawnSyncReturns<Buffer> {
  // `git config` runs no hook, and would list the override as if it were the user's.
  const overrides = args.slice(0, 2).includes("config")
    ? []
    : ["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"];
  const result = spawnSync("git", [...overrides, ...args], {
    cwd: folder,
    env: { ...gitEnvironment(), GIT_TERMINAL_PROMPT: "0", GIT_DISCOVERY_ACROSS_FILESYSTEM: "1", LC_ALL: "C" },
    input: options?.input,
    maxBuffer: Infinity,
  });
  if (result.error && !hasCode(result.error, "EPIPE")) {
    if (!existsSync(folder)) throw new Fault("missing", `${folder} does not exist.`);
    throw new Fault(
      "program",
      `Cannot run git (${result.error.message}). Put Git 2.39 or later on the PATH.`,
    );
  }
  return result;
}

export function gitFault(folder: string, args: readonly string[], result: SpawnSyncReturns<Buffer>): Fault {
  const cause =
    result.stderr.toString().trim() || `it ended with ${result.signal ?? `status ${result.status}`}`;
  return new Fault("program", `"git ${args.join(" ")}" failed in ${folder}: ${cause}`);
}

/** Git's output. Any failure is a `program` fault. */
export function runGit(folder: string, args: readonly string[], options?: GitOptions): Buffer {
  const result = tryGit(folder, args, options);
  if (result.status !== 0) throw gitFault(folder, args, result);
  return result.stdout;
}

/** The one line that a Git query prints, or `undefined` when it answers "none" with status 1. */
export function askGit(folder: string, args: readonly string[]): string | undefined {
  const result = tryGit(folder, args);
  if (result.status === 1) return undefined;
  if (result.status !== 0) throw gitFault(folder, args, result);
  return result.stdout.toString().replace(/\n$/, "");
}
