import { hash } from "node:crypto";
import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { LRUCache } from "lru-cache";
import { Fault } from "../fault.ts";
import { homeFolder, outerConfigFiles } from "./config-files.ts";
import { isRacy, readOptional, statOf } from "./files.ts";
import { runGit, tryGit } from "./program.ts";

export interface ConfigEntry {
  /** `system`, `global`, `local`, `worktree` or `command`. */
  readonly scope: string;
  /** The section and the name are in lower case; a subsection is as written. */
  readonly key: string;
  /** A key with no `=` has the value `true`. */
  readonly value: string;
}

export interface Config {
  /** In the order that Git reads them: the last wins. */
  readonly entries: readonly ConfigEntry[];
  get(key: string): string | undefined;
  flag(key: string, fallback: boolean): boolean;
}

interface Loaded {
  readonly config: Config;
  /** The text of every file that the result depends on, including those that are absent. */
  readonly sources: ReadonlyMap<string, string | undefined>;
  /** Whether another worktree of the repository could get another result. */
  readonly particular: boolean;
}

const loaded = new LRUCache<string, Loaded>({ max: 64 });

/** Git's reading of a boolean, or `undefined` for any other text. */
export function parseFlag(value: string): boolean | undefined {
  if (/^(false|no|off|[-+]?0+[kmg]?|)$/i.test(value)) return false;
  return /^(true|yes|on|[-+]?\d+[kmg]?)$/i.test(value) ? true : undefined;
}

/** A short digest of some texts, for telling whether any of them changed. */
export function fingerprintOf(...parts: unknown[]): string {
  return hash("sha1", JSON.stringify(parts), "base64url").slice(0, 16);
}

/** A config value that names a file, as an absolute path. */
export function expandPath(folder: string, value: string): string {
  if (value.startsWith("~/")) return resolve(homeFolder(), `.${value.slice(1)}`);
  if (!/^(~|%\(prefix\)\/)/.test(value)) return resolve(folder, value);
  const expanded = runGit("/", ["config", "-z", "--type=path", `--default=${value}`, "replicate.unset"]);
  return expanded.toString().slice(0, -1);
}

function configOf(entries: readonly ConfigEntry[]): Config {
  const values = new Map<string, string | undefined>(entries.map(({ key, value }) => [key, value]));
  // Some keys are asked for once a file, so each spelling is resolved once.
  const get = (key: string): string | undefined => {
    if (!values.has(key))
      values.set(key, values.get(key.replace(/^[^.]*|[^.]*$/g, (part) => part.toLowerCase())));
    return values.get(key);
  };
  return {
    entries,
    get,
    flag(key, fallback) {
      const value = get(key);
      const flag = value === undefined ? fallback : parseFlag(value);
      if (flag !== undefined) return flag;
      throw new Fault("invalid", `Git's ${key} is "${value}". Set it to true or false.`);
    },
  };
}

function textOf(file: string): string | undefined {
  try {
    return readOptional(file)?.toString("latin1");
  } catch {
    // Whether an unreadable config file matters is for Git to say.
    return "\0unreadable";
  }
}

function isCurrent({ sources }: Pick<Loaded, "sources">): boolean {
  return [...sources].every(([file, text]) => textOf(file) === text);
}

/** Git leaves out the config of a repository that it will not use: another user's, or too new a format. */
function checkAccepted(folder: string): void {
  const { status, stderr } = tryGit(folder, ["rev-parse", "--git-dir"]);
  if (status === 0) return;
  const cause = stderr.toString().trim();
  const code = /extension|repo version/.test(cause) ? "unsupported" : "invalid";
  throw new Fault(code, `Git refuses the repository at ${folder}: ${cause}`);
}

function listConfig(folder: string, gitDir: string): { entries: ConfigEntry[]; files: Set<string> } {
  // `safe.bareRepository` may forbid Git to find a repository from inside its Git directory.
  const location = folder === gitDir ? ["--git-dir=."] : [];
  const fields = runGit(folder, [...location, "config", "--list", "-z", "--show-scope", "--show-origin"])
    .toString()
    .split("\0");
  const entries: ConfigEntry[] = [];
  const files = new Set<string>();
  for (let at = 0; at + 3 < fields.length; at += 3) {
    const [scope = "", origin = "", setting = ""] = fields.slice(at, at + 3);
    const [key = "", ...lines] = setting.split("\n");
    const value = lines.length > 0 ? lines.join("\n") : "true";
    entries.push({ scope, key, value });
    const file = origin.startsWith("file:") ? resolve(folder, origin.slice(5)) : undefined;
    if (file) files.add(file);
    if (/^include(if\..*)?\.path$/.test(key)) files.add(expandPath(file ? dirname(file) : folder, value));
    if (key.startsWith("includeif.onbranch:"))
      files.add(`${gitDir}/HEAD`).add(`${gitDir}/reftable/tables.list`);
  }
  if (!entries.some((entry) => entry.scope === "local")) checkAccepted(folder);
  return { entries, files };
}

function load(folder: string, gitDir: string, commonDir: string): Loaded {
  const worktreeFile = `${gitDir}/config.worktree`;
  let watched = [...outerConfigFiles(), `${commonDir}/config`, worktreeFile];
  for (;;) {
    const started = Date.now();
    const sources = new Map(watched.map((file) => [file, textOf(file)]));
    const { entries, files } = listConfig(folder, gitDir);
    const discovered = [...files].filter((file) => !sources.has(file));
    for (const file of discovered) sources.set(file, textOf(file));
    // A file that we read only after Git did must not have changed in between.
    if (discovered.some((file) => isRacy(statOf(file), started))) {
      watched = [...sources.keys()];
      continue;
    }
    const particular =
      sources.get(worktreeFile) !== undefined ||
      entries.some(({ key }) => /^includeif\.(gitdir|onbranch)/.test(key));
    if (!particular) sources.delete(worktreeFile);
    return { config: configOf(entries), sources, particular };
  }
}

/** The effective config of the worktree at `folder`. Git is asked again only when one of its files changed. */
export function readConfig(folder: string, gitDir: string, commonDir: string): Config {
  const environment = Object.keys(process.env)
    .filter((name) => /^(GIT_CONFIG_|(HOME|XDG_CONFIG_HOME|PATH)$)/.test(name))
    .map((name) => `${name}=${process.env[name]}`)
    .join("\0");
  const sharedKey = `shared\0${commonDir}\0${environment}`;
  const ownKey = `own\0${folder}\0${gitDir}\0${environment}`;
  const shared = existsSync(`${gitDir}/config.worktree`) ? undefined : loaded.get(sharedKey);
  for (const known of [shared, loaded.get(ownKey)]) if (known && isCurrent(known)) return known.config;
  const fresh = load(folder, gitDir, commonDir);
  // Git does not check who owns a directory that is named to it, so that result vouches for no work tree.
  loaded.set(fresh.particular || folder === gitDir ? ownKey : sharedKey, fresh);
  return fresh.config;
}
