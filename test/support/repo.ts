import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

/** A new empty folder, removed when the test file ends. */
export const scratch = () => mkdtempSync(join(tmpdir(), "t"));

/** Lines "1" to "count", with some replaced: `numbered(3, { 2: "two" })`. */
export const numbered = (count, edits = {}) =>
  Array.from({ length: count }, (_, index) => `${edits[index + 1] ?? index + 1}\n`).join("");

/** A working folder, driven by real Git. */
export function checkout(root) {
  const path = (name) => join(root, name);
  const git = (...args) =>
    execFileSync("git", args, { cwd: root, encoding: "utf8", stdio: "pipe", maxBuffer: 1 << 28 }).trimEnd();
  /** Writes `{ name: content }`; `null` removes the file or folder. */
  const write = (files) => {
    for (const [name, content] of Object.entries(files)) {
      if (content === null) rmSync(path(name), { recursive: true });
      else {
        mkdirSync(dirname(path(name)), { recursive: true });
        writeFileSync(path(name), content);
      }
    }
  };
  return {
    root,
    path,
    git,
    write,
    read: (name) => readFileSync(path(name), "utf8"),
    has: (name) => existsSync(path(name)),
    commit(files = {}) {
      write(files);
      git("add", "-A");
      git("commit", "--allow-empty", "-qm", "change");
      return git("rev-parse", "HEAD");
    },
  };
}

/** A new repository named `project`, with `files` as its first commit if any are given. */
export function repository(files, ...initArguments) {
  const repo = checkout(join(scratch(), "project"));
  mkdirSync(repo.root);
  repo.git("init", "-q", ...initArguments);
  if (files) repo.commit(files);
  return repo;
}
