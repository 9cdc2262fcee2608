import type { Operation } from "../../engine/engine.ts";
import { Fault, hasCode, toFault } from "../../engine/fault.ts";
import { inert, inertJson } from "../../engine/text.ts";

/** A command's result, for programs and for people. */
export interface Output {
  readonly json: unknown;
  /** Control characters are escaped on the way out, except in bytes that go to a pipe or a file. */
  readonly text: string | Uint8Array;
  readonly status?: number;
  /** They go to standard error, also with `--json`. */
  readonly warnings?: readonly string[];
}

export interface Handler<Options> {
  /** Shown in a terminal while the work takes long. */
  readonly progress: string;
  /** It recovers for itself, or must change nothing. Any other command first clears up after dead processes. */
  readonly skipsRecovery?: boolean;
  run(options: Options & { readonly name: string }): Operation<Output>;
}

const PROGRESS_AFTER_MS = 400;

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

function warn(message: string): void {
  console.error(`replicate: ${inert(message)}`);
}

export function reportFailure(error: unknown, json: boolean): void {
  const { code, message } = toFault(error);
  process.exitCode = 2;
  warn(message);
  if (json) console.log(inertJson({ error: { code, message } }));
}

/** Starts a spinner once the work has proved slow, and returns the function that ends it. */
function showProgress(text: string): () => Promise<void> {
  let spinner: Promise<{ stop(): unknown }> | undefined;
  const start = (): unknown =>
    (spinner = import("yocto-spinner").then((module) =>
      module.default({ text, handleSignals: false }).start(),
    ));
  const timer = process.stderr.isTTY ? setTimeout(start, PROGRESS_AFTER_MS) : undefined;
  return async () => {
    clearTimeout(timer);
    (await spinner)?.stop();
  };
}

/** The first signal stops the command at its next safe point. A second kills it, which recovery can mend. */
function stopOnSignal(): AbortSignal {
  const controller = new AbortController();
  const stop = (): void => {
    for (const name of SIGNALS) process.off(name, stop);
    controller.abort(
      new Fault("busy", 'Interrupted. Nothing is half done; "replicate list" shows where each copy stands.'),
    );
  };
  for (const name of SIGNALS) process.on(name, stop);
  return controller.signal;
}

function print({ json, text }: Output, asJson: boolean | undefined): void {
  process.stdout.on("error", (error) => hasCode(error, "EPIPE") || reportFailure(error, false));
  if (asJson) console.log(inertJson(json));
  else if (typeof text === "string") process.stdout.write(text && `${inert(text)}\n`);
  else process.stdout.write(process.stdout.isTTY ? inert(Buffer.from(text).toString()) : text);
}

export async function run<Options>(
  handler: Handler<Options>,
  options: Options & { name: string; json?: boolean },
): Promise<void> {
  const { execute } = await import("./execute.ts");
  const signal = stopOnSignal();
  const stopProgress = showProgress(handler.progress);
  const warnings: string[] = [];
  const output = await execute(handler.run(options), {
    signal,
    recovered: handler.skipsRecovery ? undefined : warnings,
  }).finally(async () => {
    await stopProgress();
    warnings.forEach(warn);
  });
  process.exitCode = output.status ?? 0;
  print(output, options.json);
  output.warnings?.forEach(warn);
}
