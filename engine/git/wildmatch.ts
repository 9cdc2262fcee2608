// Git's path patterns, over byte strings. Time is at most the pattern's length times the path's.
import type { RepoPath } from "./path.ts";

/** A byte, a set of bytes (1 at each member), or `STAR`. */
type Token = number | Uint8Array;
/** The tokens between two slashes, or `FOLDERS`. */
type Segment = Token[];

const STAR = -1;
/** Any number of whole segments. */
const FOLDERS: Segment = [];
const ANY_BYTE = new Uint8Array(256).fill(1);

const CLASSES = new Map(
  Object.entries({
    alnum: /[0-9A-Za-z]/,
    alpha: /[A-Za-z]/,
    blank: /[ \t]/,
    cntrl: /[^ -~\x80-\xff]/,
    digit: /[0-9]/,
    graph: /[!-~]/,
    lower: /[a-z]/,
    print: /[ -~]/,
    punct: /[!-/:-@[-`{-~]/,
    space: /[ \t\n\r]/,
    upper: /[A-Z]/,
    xdigit: /[0-9A-Fa-f]/,
  }),
);

/** Git ignores the case of ASCII letters only. */
export function foldCase(text: RepoPath): RepoPath {
  return text.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());
}

/** The bracket expression whose members start at `start`, unless it is malformed. */
function parseSet(
  pattern: string,
  start: number,
  ignoreCase: boolean,
): { set: Uint8Array; end: number } | undefined {
  const set = new Uint8Array(256);
  const negated = pattern[start] === "!" || pattern[start] === "^";
  let at = negated ? start + 1 : start;
  // Paths arrive folded. Like Git, fold a range or a class to meet them, but not a single member.
  const addAll = (has: (byte: number) => boolean): void => {
    for (let byte = 0; byte < 256; byte++) {
      if (has(byte) || (ignoreCase && byte >= 0x61 && byte <= 0x7a && has(byte - 32))) set[byte] = 1;
    }
  };
  const literal = (): number => pattern.charCodeAt((at += pattern[at] === "\\" ? 2 : 1) - 1);
  let previous: number | undefined;
  do {
    if (at >= pattern.length) return undefined;
    const className = pattern[at] === "[" ? /^\[:([^\]]*):\]/.exec(pattern.slice(at)) : null;
    if (className) {
      const members = CLASSES.get(className[1] as string);
      if (!members) return undefined;
      addAll((byte) => members.test(String.fromCharCode(byte)));
      at += className[0].length;
      previous = undefined;
    } else if (pattern[at] === "-" && previous !== undefined && (pattern[at + 1] ?? "]") !== "]") {
      at++;
      const [low, high] = [previous, literal()];
      addAll((byte) => byte >= low && byte <= high);
      previous = undefined;
    } else set[(previous = literal())] = 1;
  } while (pattern[at] !== "]");
  return { set: negated ? set.map((member) => 1 - member) : set, end: at + 1 };
}

/** `undefined` for a malformed pattern, which matches nothing. */
function parse(pattern: string, ignoreCase: boolean): Segment[] | undefined {
  const folded = ignoreCase ? foldCase(pattern) : pattern;
  const segments: Segment[] = [];
  let tokens: Token[] = [];
  const endSegment = (plainSlash: boolean): void => {
    if (tokens.length < 2 || tokens.some((token) => token !== STAR)) segments.push(tokens);
    // Only `**/` can stand for no folder at all.
    else segments.push(...(plainSlash ? [FOLDERS] : [[STAR], FOLDERS]));
    tokens = [];
  };
  for (let at = 0; at < pattern.length;) {
    const char = pattern[at++];
    if (char === "/") endSegment(true);
    else if (char === "*") tokens.push(STAR);
    else if (char === "?") tokens.push(ANY_BYTE);
    else if (char === "[") {
      const parsed = parseSet(pattern, at, ignoreCase);
      if (!parsed) return undefined;
      tokens.push(parsed.set);
      at = parsed.end;
    } else if (char !== "\\") tokens.push(folded.charCodeAt(at - 1));
    else if (at === pattern.length) return undefined;
    else if (pattern[at++] === "/") endSegment(false);
    else tokens.push(pattern.charCodeAt(at - 1));
  }
  endSegment(false);
  return segments;
}

/** Whether `pattern` covers `length` items. Only the latest `wildcard` ever needs to take more of them. */
function covers<T>(
  pattern: readonly T[],
  wildcard: T,
  length: number,
  fits: (part: T, item: number) => boolean,
): boolean {
  let part = 0;
  let retryPart = -1;
  let retryItem = 0;
  for (let item = 0; item < length;) {
    if (pattern[part] === wildcard) {
      retryPart = ++part;
      retryItem = item;
    } else if (part < pattern.length && fits(pattern[part] as T, item)) {
      part++;
      item++;
    } else if (retryPart === -1) return false;
    else {
      part = retryPart;
      item = ++retryItem;
    }
  }
  while (pattern[part] === wildcard) part++;
  return part === pattern.length;
}

function matchesName(tokens: Segment, name: string): boolean {
  return covers(tokens, STAR, name.length, (token, at) =>
    typeof token === "number" ? token === name.charCodeAt(at) : token[name.charCodeAt(at)] === 1,
  );
}

/** Tests a path relative to the pattern's folder, and its last name. Both are folded if case is ignored. */
export type PathMatcher = (path: RepoPath, name: RepoPath) => boolean;

/** A pattern with no slash matches a name at any depth. Any other is tied to its folder. */
export function compilePattern(pattern: string, ignoreCase: boolean): PathMatcher {
  const anchored = pattern.includes("/");
  const glob = pattern.replace(/^\//, "");
  const folded = ignoreCase ? foldCase(glob) : glob;
  // Plain text at either end rejects most paths at once.
  const head = /^[^*?[\\]*/.exec(folded)?.[0] ?? "";
  if (head === folded) return anchored ? (path) => path === head : (_, name) => name === head;
  const lastSpecial = Math.max(...[..."*?[]/"].map((char) => glob.lastIndexOf(char)));
  const tail = glob.includes("\\") ? "" : folded.slice(lastSpecial + 1);
  const segments = parse(glob, ignoreCase);
  if (!segments) return () => false;
  const [first = []] = segments;
  if (!anchored) return (_, name) => name.endsWith(tail) && name.startsWith(head) && matchesName(first, name);
  return (path) => {
    if (!path.endsWith(tail) || !path.startsWith(head)) return false;
    const names = path.split("/");
    return covers(segments, FOLDERS, names.length, (tokens, at) => matchesName(tokens, names[at] as string));
  };
}
