import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { Fault } from "../../engine/fault.ts";
import { gitEnvironment } from "../../engine/git/program.ts";

/** A shell that stays open, so that a peer is not charged for forking this large process. */
export interface Shell {
  /** Runs one script at a time, and gives its last line of output. */
  run(script: string): Promise<string>;
  close(): void;
}

const END = "end of script, status ";

export function quote(word: string): string {
  return `'${word.replaceAll("'", "'\\''")}'`;
}

export function openShell(): Shell {
  const child = spawn("sh", { env: gitEnvironment(), stdio: ["pipe", "pipe", "ignore"] });
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  return {
    async run(script) {
      child.stdin.write(`(set -e; ${script}\n) 2>&1 </dev/null; echo "${END}$?"\n`);
      const output: string[] = [];
      for (let line = await lines.next(); !line.done; line = await lines.next()) {
        if (line.value.endsWith(`${END}0`)) return output.at(-1) ?? "";
        if (line.value.includes(END)) break;
        output.push(line.value);
      }
      throw new Fault(
        "program",
        `A step of the benchmark failed:\n${script}\n${output.slice(-20).join("\n")}`,
      );
    },
    close: () => void child.stdin.end(),
  };
}
