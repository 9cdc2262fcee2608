// The project as it would be published or cloned. Everything is built in a copy, since other tests are using dist/.
import { execFile, execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { userEnvironment } from "../support/isolate.ts";
import { scratch } from "../support/repo.ts";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

/** The user's own npm, with its registry and cache, but without what `npm test` says of this project. */
const npmEnvironment = Object.fromEntries(
  Object.entries(userEnvironment).filter(
    ([name]) =>
      !/^(npm_(package_|lifecycle_|config_local_prefix)|GIT_(DIR|INDEX_FILE|WORK_TREE)$)/.test(name),
  ),
);

export const npm = (cwd, ...args) =>
  promisify(execFile)("npm", args, {
    cwd,
    env: { ...npmEnvironment, npm_config_prefer_offline: "true", npm_config_audit: "false" },
  });

/** A folder with the files that `git add -A` would take. */
export function copyWorkingTree() {
  const copy = join(scratch(), "pi-replicate");
  const listing = ["-c", `safe.directory=*`, "ls-files", "-z", "--cached", "--others", "--exclude-standard"];
  for (const path of execFileSync("git", listing, { cwd: ROOT, encoding: "utf8" }).split("\0")) {
    if (path && existsSync(join(ROOT, path))) cpSync(join(ROOT, path), join(copy, path));
  }
  return copy;
}

/** Runs `npm pack`, and returns the tarball's path. */
export async function pack() {
  const [copy, destination] = [copyWorkingTree(), scratch()];
  symlinkSync(join(ROOT, "node_modules"), join(copy, "node_modules"));
  await npm(copy, "pack", "--pack-destination", destination);
  return join(destination, readdirSync(destination)[0]);
}

/** A folder whose node_modules holds the packed package and, from this checkout, only the packages named. */
export async function consumerFolder(...packages) {
  const folder = scratch();
  const installed = join(folder, "node_modules/pi-replicate");
  mkdirSync(installed, { recursive: true });
  execFileSync("tar", ["-xzf", await pack(), "--strip-components=1", "-C", installed]);
  for (const name of packages)
    symlinkSync(join(ROOT, "node_modules", name), join(folder, "node_modules", name));
  return folder;
}
