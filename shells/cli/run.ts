import type { Operation } from "../../engine/engine.ts";
import { hasCode, toFault } from "../../engine/fault.ts";
import { inert } from "../../engine/text.ts";

/** A command's result, for programs and for people. */
export interface Output {
  readonly json: unknown;
  /** Control characters are escaped on the way out, except in bytes that go to a pipe or a file. */
  readonly text: string | Uint8Array;
  readonly status?: number;
}

export interface Handler<Options> {
  /** Shown in a terminal while the work takes long. */
  readonly progress: string;
  run(options: Options & { readonly name: string }): Operation<Output>;
}

const PROGRESS_AFTER_MS = 400;

export function reportFailure(error: unknown, json: boolean): void {
  const { code, message } = toFault(error);
  process.exitCode = 2;
  console.error(`replicate: ${inert(message)}`);
  if (json) console.log(JSON.stringify({ error: { code, message } }));
}

/** Starts a spinner once the work has proved slow, and returns the function that ends it. */
function showProgress(text: string): () => Promise<void> {
  let spinner: Promise<{ stop(): unknown }> | undefined;
  const start = (): unknown =>
    (spinner = import("yocto-spinner").then((module) => module.default({ text }).start()));
  const timer = process.stderr.isTTY ? setTimeout(start, PROGRESS_AFTER_MS) : undefined;
  return async () => {
    clearTimeout(timer);
    (await spinner)?.stop();
  };
}

export async function run<Options>(
  handler: Handler<Options>,
  options: Options & { name: string; json?: boolean },
): Promise<void> {
  const engine = (await import("../../engine/engine.ts")).openCommandEngine();
  const stop = showProgress(handler.progress);
  try {
    const { json, text, status } = await engine.runPromise(handler.run(options)).finally(stop);
    process.exitCode = status ?? 0;
    process.stdout.on("error", (error) => hasCode(error, "EPIPE") || reportFailure(error, false));
    if (options.json) console.log(JSON.stringify(json));
    else if (typeof text === "string") process.stdout.write(text && `${inert(text)}\n`);
    else process.stdout.write(process.stdout.isTTY ? inert(Buffer.from(text).toString()) : text);
  } finally {
    await engine.dispose();
  }
}
