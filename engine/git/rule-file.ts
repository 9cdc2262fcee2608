// What ignore files and attribute files have in common.
import { hash } from "node:crypto";
import { hasCode } from "../fault.ts";
import { userFile } from "./config-files.ts";
import { expandPath } from "./config.ts";
import { readOptional } from "./files.ts";
import type { RepoPath } from "./path.ts";
import type { Repository } from "./repository.ts";

/** The rules of one file, which apply beneath `folder`. They are parsed when first needed. */
export interface RuleFile<Rules> {
  readonly folder: RepoPath;
  rules(): Rules;
}

export function ruleFile<Rules>(
  folder: RepoPath,
  text: Buffer,
  parse: (lines: string[]) => Rules,
): RuleFile<Rules> {
  let rules: Rules | undefined;
  const lines = (): string[] =>
    text
      .toString("latin1")
      .replace(/^\xef\xbb\xbf/, "")
      .split("\n")
      .map((line) => line.replace(/\r$/, "").split("\0", 1)[0] as string);
  return { folder, rules: () => (rules ??= parse(lines())) };
}

/** The part of `path` beneath `folder`. */
export function beneath(folder: RepoPath, path: RepoPath): RepoPath {
  return folder === "" ? path : path.slice(folder.length + 1);
}

export function extendFingerprint(fingerprint: string, folder: RepoPath, text: Buffer): string {
  return hash("sha1", Buffer.concat([Buffer.from(`${fingerprint}\0${folder}\0`), text]), "base64url").slice(
    0,
    16,
  );
}

/** Like Git, treats a file that is absent or closed to us as empty. */
export function readRules(path: string): Buffer {
  try {
    return readOptional(path) ?? Buffer.alloc(0);
  } catch (error) {
    if (hasCode(error, "EACCES")) return Buffer.alloc(0);
    throw error;
  }
}

/** The user's own rules: the file that `key` names, or else `name` in their Git folder. */
export function readUserRules({ config, root }: Repository, key: string, name: string): Buffer {
  const value = config.get(key);
  return readRules(value === undefined ? userFile(name) : expandPath(root, value));
}
