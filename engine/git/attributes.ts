import { systemFile } from "./config-files.ts";
import { parseFlag } from "./config.ts";
import { nameOf, pathText, type RepoPath } from "./path.ts";
import { unquote } from "./quoting.ts";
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

/** A path's attributes among those that affect conversion and merging. An unspecified one is absent. */
export type Attributes = ReadonlyMap<string, string | boolean>;

export interface AttributeRules {
  /** Of every source so far. */
  readonly fingerprint: string;
  /** The rules for paths beneath `folder`, given its `.gitattributes`. */
  enter(folder: RepoPath, gitattributes: Buffer): AttributeRules;
  of(path: RepoPath): Attributes;
}

/** `undefined` makes the attribute unspecified again. Lists of settings and of rules are strongest first. */
type Setting = readonly [name: string, value: string | boolean | undefined];

interface Rule {
  readonly matches: PathMatcher;
  readonly settings: readonly Setting[];
}

interface Parsed {
  readonly rules: Rule[];
  readonly macros: Map<string, readonly Setting[]>;
}

const USED = new Set([
  "text",
  "eol",
  "crlf",
  "ident",
  "filter",
  "working-tree-encoding",
  "merge",
  "diff",
  "conflict-marker-size",
]);
const BUILT_IN = Buffer.from("[attr]binary -diff -merge -text");
const MACRO = "[attr]";
/** Git skips a line of this length or more. */
const MAX_LINE_BYTES = 2048;
const NONE: Attributes = new Map();

function isName(name: string): boolean {
  return /^(?!-|builtin_)[-\w.]+$/.test(name);
}

function parseSetting(word: string): Setting {
  const [, sign, name = "", value] = /^([-!]?)([^=]*)(?:=(.*))?$/s.exec(word) ?? [];
  return [name, sign === "!" ? undefined : sign === "-" ? false : value === undefined || pathText(value)];
}

function parseLines(lines: string[], ignoreCase: boolean): Parsed {
  const parsed: Parsed = { rules: [], macros: new Map() };
  for (const whole of lines) {
    const line = whole.replace(/^[ \t\r]+/, "");
    if (line === "" || line.startsWith("#") || whole.length >= MAX_LINE_BYTES) continue;
    const quoted = unquote(line);
    const pattern = quoted?.text ?? (line.split(/[ \t\r]/, 1)[0] as string);
    const words = (quoted?.rest ?? line.slice(pattern.length)).match(/[^ \t\r]+/g) ?? [];
    const settings = words.map(parseSetting).reverse();
    if (!settings.every(([name]) => isName(name))) continue;
    if (pattern.startsWith(MACRO) && pattern !== MACRO)
      parsed.macros.set(pattern.slice(MACRO.length), settings);
    // Git forbids negation here, and a pattern for folders says nothing about the files in them.
    else if (!/^!|\/$/.test(pattern))
      parsed.rules.push({ matches: compilePattern(pattern, ignoreCase), settings });
  }
  parsed.rules.reverse();
  return parsed;
}

/** `files` is strongest first. */
function lookupIn(files: readonly RuleFile<Parsed>[], ignoreCase: boolean): (path: RepoPath) => Attributes {
  // A file in a subfolder cannot define macros.
  const macros = new Map(
    files.toReversed().flatMap((file) => (file.folder === "" ? [...file.rules().macros] : [])),
  );
  const matters = ({ settings }: Rule): boolean =>
    settings.some(([name]) => USED.has(name) || macros.has(name));
  const layers = files
    .map((file) => ({ folder: file.folder, rules: file.rules().rules.filter(matters) }))
    .filter(({ rules }) => rules.length > 0);
  if (layers.length === 0) return () => NONE;
  return (path) => {
    const folded = ignoreCase ? foldCase(path) : path;
    const name = nameOf(folded);
    const decided = new Set<string>();
    const attributes = new Map<string, string | boolean>();
    for (const { folder, rules } of layers) {
      const relative = beneath(folder, folded);
      for (const rule of rules) {
        if (!rule.matches(relative, name)) continue;
        const pending = rule.settings.toReversed();
        for (let setting = pending.pop(); setting; setting = pending.pop()) {
          const [attribute, value] = setting;
          if (decided.has(attribute)) continue;
          decided.add(attribute);
          if (value !== undefined && USED.has(attribute)) attributes.set(attribute, value);
          if (value === true) pending.push(...(macros.get(attribute)?.toReversed() ?? []));
        }
      }
    }
    return attributes;
  };
}

/** The rules from outside the work tree. Enter each folder that has a `.gitattributes`, the root included. */
export function attributeRules(repo: Repository): AttributeRules {
  const ignoreCase = repo.config.flag("core.ignoreCase", false);
  const fileOf = (folder: RepoPath, text: Buffer): RuleFile<Parsed> =>
    ruleFile(folder, text, (lines) => parseLines(lines, ignoreCase));
  const info = readRules(`${repo.commonDir}/info/attributes`);
  const strongest = fileOf("", info);
  const rulesOf = (files: readonly RuleFile<Parsed>[], fingerprint: string): AttributeRules => {
    let lookup: AttributeRules["of"] | undefined;
    return {
      fingerprint,
      enter: (folder, text) =>
        rulesOf([fileOf(folder, text), ...files], extendFingerprint(fingerprint, folder, text)),
      of: (path) => (lookup ??= lookupIn([strongest, ...files], ignoreCase))(path),
    };
  };
  const system = parseFlag(process.env.GIT_ATTR_NOSYSTEM ?? "")
    ? []
    : [readRules(systemFile("gitattributes"))];
  return [BUILT_IN, ...system, readUserRules(repo, "core.attributesFile", "attributes")].reduce(
    (rules, text) => rules.enter("", text),
    rulesOf([], extendFingerprint(String(ignoreCase), "", info)),
  );
}
