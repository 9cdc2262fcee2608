import { isUtf8 } from "node:buffer";
import { Fault } from "../fault.ts";
import type { Config } from "./config.ts";
import type { Content } from "./content.ts";
import { type Direction, FilterFailure, FilterProcess } from "./filter-process.ts";
import { pipeThrough, startHelper } from "./helper-process.ts";
import { pathText, type RepoPath } from "./path.ts";
import type { Repository } from "./repository.ts";

export interface Filters {
  /** Any failure is a fault, even if the filter is not required: to carry on could store plaintext. */
  apply(name: string, direction: Direction, path: RepoPath, content: Content): Promise<Content>;
  close(): Promise<void>;
}

export function hasDriver(config: Config, name: string): boolean {
  const hasCommand = ["clean", "smudge", "process"].some((key) => config.get(`filter.${name}.${key}`));
  return hasCommand || config.flag(`filter.${name}.required`, false);
}

/** The path as one shell word. An argument must be UTF-8, so the shell itself makes any other bytes. */
function shellWord(path: RepoPath): string {
  const quoted = `'${path.replaceAll("'", "'\\''")}'`;
  if (isUtf8(Buffer.from(path, "latin1"))) return pathText(quoted);
  return quoted.replace(/[\x80-\xff]/g, (byte) => `'"$(printf '\\${byte.charCodeAt(0).toString(8)}')"'`);
}

/** Runs filter drivers as Git does: through the shell, in the root. `collect` stores what they print. */
export function createFilters(
  { config, root }: Repository,
  collect: (chunks: AsyncIterable<Buffer>) => Promise<Content>,
): Filters {
  const processes = new Map<string, FilterProcess>();
  let lastTurn: Promise<unknown> = Promise.resolve();

  /** A process serves one file at a time. */
  const inTurn = <T>(work: () => Promise<T>): Promise<T> => {
    const turn = lastTurn.then(work);
    lastTurn = turn.catch(() => {});
    return turn;
  };

  return {
    async apply(name, direction, path, content) {
      const fault = (cause: string): Fault =>
        new Fault("program", `The "${name}" filter could not ${direction} ${pathText(path)}: ${cause}`);
      const askProcess = async (command: string): Promise<Content | undefined> => {
        const running = processes.get(command) ?? new FilterProcess(root, command);
        processes.set(command, running);
        try {
          return (await running.supports(direction))
            ? await collect(running.convert(direction, path, content))
            : undefined;
        } catch (error) {
          processes.delete(command);
          await running.helper.stop();
          throw error instanceof FilterFailure ? fault(error.message + running.helper.complaint()) : error;
        }
      };
      const runCommand = (command: string): Promise<Content> => {
        const expanded = command.replace(/%[%f]/g, (field) => (field === "%f" ? shellWord(path) : "%"));
        return collect(pipeThrough(startHelper(root, "/bin/sh", ["-c", expanded]), content, fault));
      };
      const longRunning = config.get(`filter.${name}.process`);
      const command = config.get(`filter.${name}.${direction}`);
      const result = longRunning
        ? await inTurn(() => askProcess(longRunning))
        : command
          ? await runCommand(command)
          : undefined;
      if (!result && config.flag(`filter.${name}.required`, false)) {
        throw fault(`it is required, but has no ${direction} command. Set filter.${name}.${direction}.`);
      }
      return result ?? content;
    },
    close: () =>
      inTurn(async () => {
        await Promise.all([...processes.values()].map((running) => running.helper.stop()));
        processes.clear();
      }),
  };
}
