// How this Pi was started, and which part of that a child repeats. Pi's own parser is out of reach: a
// bundle that Node loads cannot import the running Pi's modules.
import { existsSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";

const words = (text: string): Set<string> => new Set(text.split(" "));

const SHORT: Record<string, string> = {
  "-e": "--extension",
  "-t": "--tools",
  "-xt": "--exclude-tools",
  "-nt": "--no-tools",
  "-nbt": "--no-builtin-tools",
  "-ne": "--no-extensions",
  "-ns": "--no-skills",
  "-np": "--no-prompt-templates",
  "-nc": "--no-context-files",
  "-na": "--no-approve",
  "-a": "--approve",
  "-c": "--continue",
  "-r": "--resume",
  "-p": "--print",
  "-n": "--name",
};
const SWITCHES = words(
  "--continue --resume --print --no-session --approve --no-approve --verbose --offline --no-tools --no-builtin-tools --no-extensions --no-mcp --no-skills --no-prompt-templates --no-themes --no-context-files",
);
/** Their values may start with a dash. */
const FREE_TEXT = words("--api-key --name --system-prompt --append-system-prompt --tools --exclude-tools");
const RESOURCES = words("--extension --skill --prompt-template --theme");
/** These choose the parent's own session, mode, model, key or trust. A child is told its own. */
const NOT_INHERITED = words(
  "--continue --resume --print --mode --name --no-session --session --session-id --session-dir --fork --agent-dir --provider --model --models --thinking --api-key --approve --no-approve",
);

export type Flag = readonly [name: string, value?: string];

export interface Invocation {
  /** The program and leading arguments that start this Pi. */
  readonly program: readonly string[];
  /** Pi's flags and extensions' flags that a child inherits, with absolute paths. */
  readonly flags: readonly Flag[];
  readonly apiKey: string | undefined;
  readonly hasPrompt: boolean;
}

/** A path as Pi's flags and file tools read it. */
export function resolveAsPi(path: string, cwd: string): string {
  if (path.startsWith("file://")) return fileURLToPath(path);
  return resolve(cwd, path.replace(/^~(?=\/|$)/, homedir));
}

export function parseFlags(args: readonly string[], cwd: string): Omit<Invocation, "program"> {
  const flags: Flag[] = [];
  let apiKey: string | undefined;
  let hasPrompt = false;
  for (let at = 0; at < args.length; at++) {
    const word = args[at] as string;
    if (word === "--") return { flags, apiKey, hasPrompt: hasPrompt || at + 1 < args.length };
    hasPrompt ||= !word.startsWith("-");
    if (!word.startsWith("-")) continue;
    const name = SHORT[word] ?? word;
    const next = args[at + 1];
    const takesValue =
      !SWITCHES.has(name) && !name.includes("=") && (FREE_TEXT.has(name) || !/^[-@]/.test(next ?? "-"));
    let value = takesValue ? args[++at] : undefined;
    if (name === "--api-key") apiKey = value;
    if (NOT_INHERITED.has(name)) continue;
    if (value && RESOURCES.has(name) && !/^(npm|git|github|https?|ssh|builtin):/.test(value)) {
      value = resolveAsPi(value, cwd);
    } else if (value && name.endsWith("system-prompt") && existsSync(resolve(cwd, value))) {
      value = resolve(cwd, value);
    }
    flags.push(value === undefined ? [name] : [name, value]);
  }
  return { flags, apiKey, hasPrompt };
}

export function thisInvocation(): Invocation {
  // A program that embeds Pi's SDK must not be started again in Pi's place.
  if (!/^pi(-rpc)?$/.test(process.title)) return { program: ["pi"], ...parseFlags([], process.cwd()) };
  const script = process.argv[1] ?? "";
  // In a compiled Pi the script is virtual, and the executable is all that is needed.
  const program = script.includes("$bunfs") ? [] : [realpathSync(script).replace(/rpc-entry\.js$/, "cli.js")];
  return { program: [process.execPath, ...program], ...parseFlags(process.argv.slice(2), process.cwd()) };
}
