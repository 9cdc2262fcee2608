// Finds the programs that a shell command would run, so that quoted text is not mistaken for one.
import { basename } from "node:path";

const HERE_DOCUMENT = /^(.*?)(?<!<)<<-?[ \t]*(["']?)(\w+)\2(.*)\n([^]*?)^\t*\3$/gm;
const TOKEN =
  /#.*|(?<word>(?:\\[^]|'[^']*'|"(?:\\[^]|[^"\\])*"|\$\{[^}]*\}|[^\s"'\\;&|()`])+)|(?<end>[\n;&|()`])/g;
const QUOTING = /\\([^])|'([^']*)'|"((?:\\[^]|[^"\\])*)"/g;
const SUBSTITUTION = /\\[^]|\$\(([^)]*)|`([^`]*)`/g;
const SHELL = /^(ba|da|k|z)?sh$/;
/** These run the command that follows their own options. */
const WRAPPER =
  /^(if|then|elif|else|do|while|until|!|\{|time|command|exec|env|sudo|nice|nohup|setsid|xargs|timeout)$/;
/** An assignment, a wrapper's option or a duration. */
const PRELUDE = /^(\w+=|-|\d)/;
const TAKES_VALUE = /^-[uCIs]$/;

function unquote(word: string): string {
  return word.replace(
    QUOTING,
    (_whole, escaped?: string, single?: string, double?: string) =>
      escaped ?? single ?? (double as string).replace(/\\(["\\$`])/g, "$1"),
  );
}

/** The scripts that a word's double quotes run. Outside quotes, the brackets end a command anyway. */
function substitutionsIn(word: string): string[] {
  return [...word.matchAll(QUOTING)]
    .flatMap(([, , , double = ""]) => [...double.matchAll(SUBSTITUTION)])
    .flatMap(([, bracketed, ticked]) => bracketed ?? ticked ?? []);
}

/** What one simple command runs, past its wrappers and through a shell. */
function unwrap(words: readonly string[]): string[][] {
  const [first, ...rest] = words;
  if (first === undefined) return [];
  if (PRELUDE.test(first)) return unwrap(rest.slice(TAKES_VALUE.test(first) ? 1 : 0));
  const program = basename(first);
  if (WRAPPER.test(program)) return unwrap(rest);
  if (program === "eval") return commandsIn(rest.join(" "));
  const option = SHELL.test(program) ? rest.findIndex((word) => /^-\w*c\w*$/.test(word)) : -1;
  return option === -1 ? [[program, ...rest]] : commandsIn(rest[option + 1] ?? "");
}

/** Each command as its program's name and its arguments. Variables and aliases are not expanded. */
export function commandsIn(script: string): string[][] {
  const code = script
    .replace(HERE_DOCUMENT, (_whole, before: string, _quote, _mark, after: string, body: string) =>
      /(^|[\s/;&|])(ba|da|k|z)?sh(\s+-\w+)*\s*$/.test(before) ? `${before}${after}\n${body}` : before + after,
    )
    .replaceAll("\\\n", "");
  const commands: string[][] = [];
  let words: string[] = [];
  for (const { groups: { word, end } = {} } of code.matchAll(TOKEN)) {
    if (word) {
      commands.push(...substitutionsIn(word).flatMap(commandsIn));
      words.push(unquote(word));
    } else if (end) {
      commands.push(...unwrap(words));
      words = [];
    }
  }
  return [...commands, ...unwrap(words)];
}
