// Random edits to working files, and what real Git makes of them.
import { execFileSync, spawnSync } from "node:child_process";
import { lstatSync, mkdirSync, rmSync, statSync, utimesSync } from "node:fs";
import * as fc from "fast-check";
import { filesUnder } from "../support/engine.ts";
import { repository, scratch } from "../support/repo.ts";
import { chmod, link, move } from "./support.ts";

const FOLDERS = ["", "src/", "src/deep/", "lib/", "out/"];
const NAMES = ["a", "b.txt", "c.log", "deep"];
const IGNORES = ["*.log\n", "out/\n", "*\n!*/\n!*.txt\n", "deep\n!c.log\n", ""];
const ATTRIBUTES = ["*.txt text\n", "* text eol=crlf\n", "* -text\n", "a merge=union\n"];

const text = (label) => Array.from({ length: 12 }, (_, line) => `${label} ${line} 0\n`).join("");

export function startingRepository() {
  const paths = ["a", "b.txt", "src/a", "src/b.txt", "src/deep/a", "src/deep/b.txt", "lib/a", "lib/c.log"];
  const repo = repository({
    ...Object.fromEntries(paths.map((path) => [path, text(path)])),
    "lib/b.txt": text("lib/b.txt").replaceAll("\n", "\r\n"),
  });
  repo.write({ ".gitignore": "*.log\n", "src/c.log": "ignored\n" });
  return repo;
}

/** Removes whatever keeps a file from being made at `path`. */
function clearWay(repo, path) {
  const names = path.split("/");
  for (let count = 1; count <= names.length; count++) {
    const at = repo.path(names.slice(0, count).join("/"));
    const stats = lstatSync(at, { throwIfNoEntry: false });
    if (!stats) return;
    if (count === names.length || !stats.isDirectory()) return rmSync(at, { recursive: true });
  }
}

function put(repo, path, content) {
  clearWay(repo, path);
  repo.write({ [path]: content });
}

function relocate(repo, from, to) {
  if (`${to}/`.startsWith(`${from}/`) || from.startsWith(`${to}/`)) return;
  clearWay(repo, to);
  move(repo, from, to);
}

function changeLine(repo, file, n, change) {
  const lines = repo.read(file).split("\n");
  repo.write({ [file]: lines.with(n % lines.length, change(lines[n % lines.length])).join("\n") });
}

/** `file` is an existing regular file; `path` and `folder` may or may not exist. */
const EDITS = {
  add: (repo, { path, n }) => put(repo, path, text(`new ${n % 3}`)),
  edit: (repo, { file, n }) => changeLine(repo, file, n, (line) => `edited ${line}`),
  append: (repo, { file, n }) => repo.write({ [file]: `${repo.read(file)}more ${n % 2}\n` }),
  sameSize(repo, { file, n }) {
    const { atime, mtime } = statSync(repo.path(file));
    changeLine(repo, file, n, (line) => line.replace(/\d(?=\r?$)/, (digit) => (Number(digit) + 1) % 10));
    utimesSync(repo.path(file), atime, mtime);
  },
  rename: (repo, { file, path }) => relocate(repo, file, path),
  renameFolder(repo, { file, n }) {
    if (file.includes("/")) relocate(repo, file.replace(/\/[^/]*$/, ""), ["moved", "lib", "src/in"][n % 3]);
  },
  remove: (repo, { file }) => repo.write({ [file]: null }),
  removeFolder: (repo, { file }) => repo.write({ [file.replace(/\/[^/]*$/, "")]: null }),
  mode: (repo, { file, n }) => chmod(repo, file, [0o755, 0o644, 0o600][n % 3]),
  symlink(repo, { path, n }) {
    clearWay(repo, path);
    link(repo, path, ["a", "../lib", "nowhere"][n % 3]);
  },
  fileToFolder: (repo, { file }) => put(repo, `${file}/a`, text("inner")),
  folderToFile: (repo, { file }) => put(repo, file.replace(/\/[^/]*$/, ""), text("outer")),
  ignore: (repo, { folder, n }) => put(repo, `${folder}.gitignore`, IGNORES[n % IGNORES.length]),
  attributes: (repo, { folder, n }) =>
    put(repo, `${folder}.gitattributes`, ATTRIBUTES[n % ATTRIBUTES.length]),
  stage: (repo, { file }) => repo.git("add", "-f", "--", file),
  untrack: (repo, { file }) => repo.git("rm", "-rqf", "--cached", "--ignore-unmatch", "--", file),
  commit: (repo) => repo.commit(),
};

export const edits = (maxLength) =>
  fc.array(
    fc.record({
      kind: fc.constantFrom(...Object.keys(EDITS), "edit", "edit", "add", "rename"),
      folder: fc.constantFrom(...FOLDERS),
      name: fc.constantFrom(...NAMES),
      pick: fc.nat(59),
      n: fc.nat(59),
    }),
    { maxLength, size: "max" },
  );

export function applyEdits(repo, list) {
  for (const { kind, folder, name, pick, n } of list) {
    const files = Object.entries(filesUnder(repo.root))
      .filter(([path, content]) => !content.startsWith("->") && !/\.git/.test(path))
      .map(([path]) => path)
      .sort();
    const choice = { file: files[pick % files.length], path: folder + name, folder, n };
    EDITS[choice.file ? kind : "add"](repo, choice);
  }
}

/** The same cases each time. `CASES` in the environment multiplies their number. */
export const runs = (count, environment) => ({
  seed: 20,
  numRuns: count * Number(environment.CASES ?? 1),
  endOnFailure: true,
});

/** Real Git, with its new objects kept apart so that they cannot stand in for any that the engine failed to store. */
export function oracleFor(parent) {
  const folder = scratch();
  mkdirSync(`${folder}/objects`);
  const env = {
    ...process.env,
    GIT_INDEX_FILE: `${folder}/index`,
    GIT_OBJECT_DIRECTORY: `${folder}/objects`,
    GIT_ALTERNATE_OBJECT_DIRECTORIES: parent.path(".git/objects"),
  };
  const git = (repo, args, input) =>
    execFileSync("git", args, { cwd: repo.root, env, input, encoding: "latin1", stdio: "pipe" });
  const lines = (output) => output.split("\n").filter(Boolean);
  const commit = (tree, ...parents) => git(parent, ["commit-tree", "-m", "side", ...parents, tree]).trim();

  return {
    /** `git add -A`, on an index that has no stats to trust and also tracks the paths of `base`. */
    add(repo, base) {
      const onDisk = filesUnder(repo.root);
      const tracked = [
        ...lines(base ? git(repo, ["ls-tree", "-r", base]) : ""),
        ...lines(repo.git("ls-files", "-s")),
      ].filter((line) => line.split("\t")[1] in onDisk);
      rmSync(env.GIT_INDEX_FILE, { force: true });
      git(repo, ["update-index", "--index-info"], tracked.map((line) => `${line}\n`).join(""));
      git(repo, ["add", "-A"]);
      return git(repo, ["write-tree"]).trim();
    },
    /** The merged tree, or nothing for a conflict. */
    merge(base, ours, theirs) {
      const args = ["merge-tree", "--write-tree", commit(ours, "-p", base), commit(theirs, "-p", base)];
      const { status, stdout, stderr } = spawnSync("git", args, { cwd: parent.root, env, encoding: "utf8" });
      if (status !== 0 && status !== 1) throw new Error(stderr);
      return status === 0 ? stdout.trim() : undefined;
    },
    paths: (tree) => lines(git(parent, ["ls-tree", "-r", "--name-only", tree])),
    /** A tree in the form of `filesUnder`. */
    files(tree) {
      const entries = lines(git(parent, ["ls-tree", "-r", tree])).map((line) => line.split(/\s/));
      const input = entries.map(([, , id]) => `${id}\n`).join("");
      const blobs = git(parent, ["cat-file", "--batch=%%"], input)
        .split(/(?:^|\n)%\n|\n$/)
        .slice(1);
      const forms = { 100644: "644", 100755: "755", 120000: "->" };
      return Object.fromEntries(entries.map(([mode, , , path], at) => [path, `${forms[mode]} ${blobs[at]}`]));
    },
  };
}
