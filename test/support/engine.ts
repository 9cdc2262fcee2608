import { execFileSync, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { copyFileSync, existsSync, lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { afterAll } from "vitest";
import { builtFile } from "../../engine/built-file.ts";
import { openEngine } from "../../engine/engine.ts";
import { Store } from "../../engine/lineage/store.ts";
import { diff } from "../../engine/replica/diff.ts";
import { fork } from "../../engine/replica/fork.ts";
import { join } from "../../engine/replica/join.ts";
import { restore } from "../../engine/replica/restore.ts";
import { discard, retire } from "../../engine/replica/retire.ts";
import { undo } from "../../engine/replica/undo.ts";
import { checkout, scratch } from "./repo.ts";

/** One warm engine for a test file. Call it at the file's top level. */
export function testEngine(home = scratch()) {
  const engine = openEngine(home);
  afterAll(() => engine.dispose());
  const run = (operation) => engine.runPromise(operation);
  const handle = (child) => ({
    ...checkout(child.checkout.root),
    id: child.id,
    child,
    record: () => run(Store.use((store) => store.run("child", child.id))),
    join: (options) => run(join(child.id, options)),
    undo: () => run(undo(child.id)),
    diff: () => run(diff(child.id)),
    retire: (spares = 4) => run(retire(child.id, { spares })),
    discard: (options) => run(discard(child.id, { spares: 4, ...options })),
    restore: async () => handle(await run(restore(child.id))),
  });
  return { home, run, fork: async (parent, name = "copy") => handle(await run(fork(name, parent.root))) };
}

/** Runs the built command in `cwd`, with `home` as its state folder. */
export function replicate(home, cwd, ...args) {
  const env = { ...process.env, REPLICATE_HOME: home };
  const { status, stdout, stderr } = spawnSync(process.execPath, [builtFile("cli.js"), ...args], {
    cwd,
    env,
    encoding: "utf8",
    maxBuffer: 1 << 28,
  });
  return { status, stdout, stderr, json: args.includes("--json") && stdout ? JSON.parse(stdout) : undefined };
}

/** Every file under `root` but `.git`, as `{ path: "permissions bytes" }`, with one character for each byte. */
export function filesUnder(root, folder = "") {
  const at = (path) => Buffer.concat([Buffer.from(`${root}/`), Buffer.from(path, "latin1")]);
  const entries = readdirSync(at(folder), "latin1")
    .filter((name) => name !== ".git")
    .flatMap((name) => {
      const path = folder + name;
      const stats = lstatSync(at(path));
      if (stats.isDirectory()) return Object.entries(filesUnder(root, `${path}/`));
      if (stats.isSymbolicLink()) return [[path, `-> ${readlinkSync(at(path), "latin1")}`]];
      return stats.isFile()
        ? [[path, `${(stats.mode & 0o777).toString(8)} ${readFileSync(at(path), "latin1")}`]]
        : [];
    });
  return Object.fromEntries(entries);
}

/** The tree that `git add -A` makes of the working files, on a copy of the index. */
export function treeByGit(repo) {
  const index = `${scratch()}/index`;
  const real = repo.git("rev-parse", "--path-format=absolute", "--git-path", "index");
  if (existsSync(real)) {
    copyFileSync(real, index);
    execFileSync("touch", ["-r", real, index]);
  }
  const options = {
    cwd: repo.root,
    env: { ...process.env, GIT_INDEX_FILE: index },
    encoding: "utf8",
    stdio: "pipe",
  };
  execFileSync("git", ["add", "-A"], options);
  return execFileSync("git", ["write-tree"], options).trim();
}

/** What no operation may change in the parent: HEAD, index, config, stash and hooks. */
export function gitState(repo) {
  const gitDir = repo.git("rev-parse", "--absolute-git-dir");
  const common = repo.git("rev-parse", "--path-format=absolute", "--git-common-dir");
  const digest = (file) => existsSync(file) && createHash("sha1").update(readFileSync(file)).digest("hex");
  return {
    files: [`${gitDir}/HEAD`, `${gitDir}/index`, `${common}/config`].map(digest),
    head: repo.git("rev-parse", "HEAD"),
    stash: repo.git("stash", "list"),
    hooks: existsSync(`${common}/hooks`) && filesUnder(`${common}/hooks`),
  };
}
