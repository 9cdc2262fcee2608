import { existsSync, realpathSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import { Fault } from "../fault.ts";
import { type Config, parseFlag, readConfig } from "./config.ts";
import { readOptional, statOf, unlessAbsent } from "./files.ts";
import { type ObjectDatabase, openObjectDatabase } from "./object-database.ts";
import { type HashFormat, SHA1, SHA256 } from "./object.ts";
import { runGit } from "./program.ts";

/** One work tree and its Git directories, as real paths. Open it again to see a changed config. */
export interface Repository {
  readonly root: string;
  /** Holds this work tree's HEAD and index. */
  readonly gitDir: string;
  /** Holds the objects and refs that all worktrees share. */
  readonly commonDir: string;
  readonly hash: HashFormat;
  readonly config: Config;
  readonly objects: ObjectDatabase;
  readonly refFormat: "files" | "reftable";
}

type GitFolders = Pick<Repository, "gitDir" | "commonDir">;

/** The extensions that we honour, or that change nothing we touch, with the values that we know. */
const EXTENSIONS = new Map<string, readonly string[] | "any">([
  ["noop", "any"],
  ["noop-v1", "any"],
  ["partialclone", "any"],
  ["preciousobjects", "any"],
  ["relativeworktrees", "any"],
  ["submodulepathconfig", "any"],
  ["worktreeconfig", "any"],
  ["objectformat", ["sha1", "sha256"]],
  ["refstorage", ["files", "reftable"]],
]);

/** The real path of `path` as seen from `folder`, if it exists. */
function realPath(folder: string, path: string): string | undefined {
  return unlessAbsent(() => realpathSync.native(isAbsolute(path) ? path : `${folder}/${path}`));
}

function readPathFile(file: string): string | undefined {
  return readOptional(file)
    ?.toString()
    .replace(/[\r\n]+$/, "");
}

function asGitFolders(gitDir: string | undefined): GitFolders | undefined {
  if (gitDir === undefined || !existsSync(`${gitDir}/HEAD`)) return undefined;
  const link = readPathFile(`${gitDir}/commondir`);
  const commonDir = link === undefined ? gitDir : realPath(gitDir, link);
  const complete = commonDir && existsSync(`${commonDir}/objects`) && existsSync(`${commonDir}/refs`);
  return complete ? { gitDir, commonDir } : undefined;
}

function gitFoldersOf(folder: string): GitFolders | undefined {
  const marker = join(folder, ".git");
  const stats = statOf(marker);
  if (!stats?.isFile()) return stats && asGitFolders(realPath(folder, ".git"));
  const target = /^gitdir: (.+)$/s.exec(readPathFile(marker) ?? "")?.[1];
  const folders = target && asGitFolders(realPath(folder, target));
  if (folders) return folders;
  throw new Fault(
    "invalid",
    `${marker} does not lead to a Git repository. If that moved, run "git worktree repair" there.`,
  );
}

function noWorkTree(folder: string): Fault {
  return new Fault(
    "invalid",
    `${folder} is in a bare repository or a Git directory. Change to a work tree, or make one with "git worktree add".`,
  );
}

/** The last value of `key` in the repository's own config: the user's has no say in its format or layout. */
function ownValue(config: Config, key: string, scopes = ["local"]): string | undefined {
  return config.entries.findLast((entry) => entry.key === key && scopes.includes(entry.scope))?.value;
}

function checkExtensions(config: Config, root: string): void {
  if (Number(ownValue(config, "core.repositoryformatversion") ?? 0) === 0) return;
  for (const { scope, key, value } of config.entries) {
    if (scope !== "local" || !key.startsWith("extensions.")) continue;
    const known = EXTENSIONS.get(key.slice("extensions.".length));
    if (known !== "any" && !known?.includes(value)) {
      throw new Fault(
        "unsupported",
        `The repository at ${root} sets ${key} to "${value}", which is not supported.`,
      );
    }
  }
}

function workTreeOf(config: Config, start: string, top: string, { gitDir, commonDir }: GitFolders): string {
  // The shared config's layout describes the main work tree only.
  const scopes = gitDir === commonDir ? ["local", "worktree"] : ["worktree"];
  if (parseFlag(ownValue(config, "core.bare", scopes) ?? "")) throw noWorkTree(start);
  const workTree = ownValue(config, "core.worktree", scopes);
  const root = workTree === undefined ? top : realPath(gitDir, workTree);
  if (root === undefined || !join(start, "/").startsWith(join(root, "/"))) {
    throw new Fault(
      "invalid",
      `${start} is outside the work tree that core.worktree names (${workTree}). Change to that folder, or correct the setting.`,
    );
  }
  return root;
}

function describe(root: string, config: Config, { gitDir, commonDir }: GitFolders): Repository {
  checkExtensions(config, root);
  const hash = ownValue(config, "extensions.objectformat") === "sha256" ? SHA256 : SHA1;
  const refFormat = ownValue(config, "extensions.refstorage") === "reftable" ? "reftable" : "files";
  const partial = config.entries.some(({ key }) =>
    /^(extensions\.partialclone|remote\..*\.promisor)$/.test(key),
  );
  // Asking Git about an object makes it fetch the object from the promisor remote.
  const fetch = (id: string): void =>
    void runGit(gitDir, ["--git-dir=.", "cat-file", "--batch-check"], { input: `${id}\n` });
  const objects = openObjectDatabase(`${commonDir}/objects`, hash, partial ? fetch : undefined);
  return { root, gitDir, commonDir, hash, config, objects, refFormat };
}

/** The repository whose work tree holds `folder`. No inherited `GIT_*` variable moves it. */
export function openRepository(folder: string): Repository {
  const start = realPath(".", folder);
  if (start === undefined) throw new Fault("missing", `${folder} does not exist.`);
  for (let top = start; ; top = dirname(top)) {
    const folders = gitFoldersOf(top);
    if (folders) {
      const config = readConfig(top, folders.gitDir, folders.commonDir);
      return describe(workTreeOf(config, start, top, folders), config, folders);
    }
    if (asGitFolders(top)) throw noWorkTree(start);
    if (top === dirname(top)) {
      throw new Fault(
        "invalid",
        `${start} is not in a Git repository. Change to one, or run "git init" first.`,
      );
    }
  }
}

/** A repository, bare or not, for its refs and objects alone. Its `root` is the Git directory itself. */
export function openGitDirectory(commonDir: string): Repository {
  const folders = asGitFolders(realPath(".", commonDir));
  if (!folders) throw new Fault("missing", `The repository at ${commonDir} is gone.`);
  return describe(folders.gitDir, readConfig(folders.gitDir, folders.gitDir, folders.commonDir), folders);
}
