import { accessSync, constants, mkdirSync, statSync, writeFileSync } from "node:fs";
import { delimiter, dirname, resolve } from "node:path";
import { Fault } from "../fault.ts";
import type { Launch } from "./host.ts";

/** With the parent's values of these, a child would report itself as the occupant of the parent's pane. */
const PARENT_PANE = /^(TMUX_PANE|HERDR_(ENV|PANE_ID|TAB_ID|WORKSPACE_ID))$/;

/** A process that is ready to start. */
export interface Start {
  readonly program: string;
  readonly args: readonly string[];
  readonly cwd: string;
  readonly env: Readonly<Record<string, string>>;
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** Checks a launch and makes its log, so that every host refuses the same things, before any pane exists. */
export function prepare({ command: [name = "", ...args], cwd, env, logFile }: Launch): Start {
  if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) {
    throw new Fault("missing", `Cannot start ${name} in ${cwd}: there is no such folder.`);
  }
  const folders = name.includes("/") ? [cwd] : (env.PATH?.split(delimiter) ?? []);
  const program = folders.map((folder) => resolve(cwd, folder, name)).find(isProgram);
  if (!program) throw new Fault("missing", `Cannot start ${name}: no such program was found.`);

  const variables = Object.entries(env).filter(
    (entry): entry is [string, string] => entry[1] !== undefined && !PARENT_PANE.test(entry[0]),
  );
  if ([...args, ...variables.flat()].some((text) => text.includes("\0"))) {
    throw new Fault("invalid", `Cannot start ${name}: an argument or a variable holds a NUL character.`);
  }
  mkdirSync(dirname(logFile), { recursive: true, mode: 0o700 });
  writeFileSync(logFile, "", { flag: "a", mode: 0o600 });
  return { program, args, cwd: resolve(cwd), env: Object.fromEntries(variables) };
}
