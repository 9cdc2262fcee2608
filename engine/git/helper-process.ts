import { spawn } from "node:child_process";
import { chunksOf, type Content } from "./content.ts";
import { gitEnvironment } from "./program.ts";

/** A program that converts files, with its output to be read as it comes. */
export interface HelperProcess {
  readonly output: AsyncIterable<Buffer>;
  /** Resolves once the bytes are sent, or the program has stopped reading. */
  send(bytes: Buffer): Promise<void>;
  /** Closes its input and waits for it. Gives the reason if it failed. */
  finish(): Promise<string | undefined>;
  /** As `finish`, but drops its output, and kills it if it lingers. */
  stop(): Promise<string | undefined>;
  /** The end of what it has written to standard error. */
  complaint(): string;
}

const GRACE_MS = 5000;

export function startHelper(folder: string, program: string, args: readonly string[]): HelperProcess {
  const child = spawn(program, args, { cwd: folder, env: gitEnvironment() });
  let stderr = "";
  child.stderr.setEncoding("utf8").on("data", (text: string) => (stderr = (stderr + text).slice(-2000)));
  // A filter may exit without reading its input. Its status says whether that is a failure.
  child.stdin.on("error", () => {});
  const complaint = (): string => (stderr.trim() ? `: ${stderr.trim()}` : "");
  const ended = new Promise<string | undefined>((resolve) => {
    child.on("error", (error) => resolve(error.message));
    const describe = (status: number | null, signal: string | null): void =>
      resolve(status === 0 ? undefined : `it ended with ${signal ?? `status ${status}`}${complaint()}`);
    child.on("close", describe);
    // A daemon that it started may keep the pipes open, so success does not wait for them, nor failure for long.
    child.on("exit", (status, signal) => {
      if (status === 0) resolve(undefined);
      else setTimeout(describe, 200, status, signal).unref();
    });
  });
  const finish = (): Promise<string | undefined> => {
    child.stdin.end();
    return ended;
  };
  // Node discards the output of a program that exits before anything listens to it.
  child.stdout.on("readable", () => {});
  return {
    output: child.stdout,
    send: (bytes) => new Promise((resolve) => child.stdin.write(bytes, () => resolve())),
    finish,
    complaint,
    async stop() {
      const timer = setTimeout(() => child.kill("SIGKILL"), GRACE_MS);
      child.stdout.destroy();
      const failure = await finish();
      clearTimeout(timer);
      child.stderr.destroy();
      return failure;
    },
  };
}

/** What a program prints when given `input`. Its failure is thrown after the last chunk, as `fault` words it. */
export async function* pipeThrough(
  helper: HelperProcess,
  input: Content,
  fault: (cause: string) => Error,
): AsyncGenerator<Buffer> {
  let done = false;
  const feed = async (): Promise<void> => {
    try {
      for await (const chunk of chunksOf(input)) {
        if (done) return;
        await helper.send(chunk);
      }
    } finally {
      void helper.finish();
    }
  };
  const fed = feed();
  // A failure to read the input is thrown below, once the output has ended.
  fed.catch(() => {});
  try {
    yield* helper.output;
    await fed;
    const failure = await helper.finish();
    if (failure) throw fault(failure);
  } finally {
    done = true;
    await helper.stop();
  }
}
