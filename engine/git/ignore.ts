import { nameOf, type RepoPath } from "./path.ts";
import type { Repository } from "./repository.ts";
import {
  beneath,
  extendFingerprint,
  readRules,
  readUserRules,
  type RuleFile,
  ruleFile,
} from "./rule-file.ts";
import { compilePattern, foldCase, type PathMatcher } from "./wildmatch.ts";

export interface IgnoreRules {
  /** Of every source so far. */
  readonly fingerprint: string;
  /** The rules for paths beneath `folder`, given its `.gitignore`. */
  enter(folder: RepoPath, gitignore: Buffer): IgnoreRules;
  /** Judges this path alone. Whatever lies in an ignored folder is ignored too, which is the caller's to know. */
  ignores(path: RepoPath, isFolder: boolean): boolean;
}

interface Rule {
  readonly matches: PathMatcher;
  readonly negated: boolean;
  readonly foldersOnly: boolean;
}

/** Trailing spaces go, unless a backslash protects them. */
function trimSpaces(line: string): string {
  let end = 0;
  for (let at = 0; at < line.length; at++) {
    if (line[at] !== " ") end = (line[at] === "\\" ? ++at : at) + 1;
  }
  return line.slice(0, end);
}

/** Strongest first. */
function parseRules(lines: string[], ignoreCase: boolean): Rule[] {
  return lines
    .map(trimSpaces)
    .filter((line) => line !== "" && !line.startsWith("#"))
    .map((line) => {
      const negated = line.startsWith("!");
      const foldersOnly = line.endsWith("/");
      return {
        negated,
        foldersOnly,
        matches: compilePattern(line.slice(negated ? 1 : 0, foldersOnly ? -1 : undefined), ignoreCase),
      };
    })
    .reverse();
}

function rulesOf(files: readonly RuleFile<Rule[]>[], fingerprint: string, ignoreCase: boolean): IgnoreRules {
  return {
    fingerprint,
    enter(folder, text) {
      const file = ruleFile(folder, text, (lines) => parseRules(lines, ignoreCase));
      return rulesOf([file, ...files], extendFingerprint(fingerprint, folder, text), ignoreCase);
    },
    ignores(path, isFolder) {
      const folded = ignoreCase ? foldCase(path) : path;
      const name = nameOf(folded);
      for (const file of files) {
        const relative = beneath(file.folder, folded);
        for (const rule of file.rules()) {
          if ((isFolder || !rule.foldersOnly) && rule.matches(relative, name)) return !rule.negated;
        }
      }
      return false;
    },
  };
}

/** The rules of one file in gitignore syntax, at the root. */
export function patternRules(text: Buffer, ignoreCase: boolean): IgnoreRules {
  return rulesOf([], String(ignoreCase), ignoreCase).enter("", text);
}

/** The rules from outside the work tree. Enter each folder that has a `.gitignore`, the root included. */
export function ignoreRules(repo: Repository): IgnoreRules {
  const user = patternRules(
    readUserRules(repo, "core.excludesFile", "ignore"),
    repo.config.flag("core.ignoreCase", false),
  );
  return user.enter("", readRules(`${repo.commonDir}/info/exclude`));
}
