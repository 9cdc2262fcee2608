import { isatty } from "node:tty";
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
  /** Shown in a terminal during the work. */
  readonly progress: string;
  /** It recovers for itself, or must change nothing. Any other command first clears up after dead processes. */
  readonly skipsRecovery?: boolean;
  run(options: Options & { readonly name: string }): Operation<Output>;
}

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

/** The spinner starts at once, since the work keeps this thread from running a timer. */
async function showProgress(text: string): Promise<{ stop(): unknown } | undefined> {
  if (!isatty(2)) return undefined;
  return (await import("yocto-spinner")).default({ text, handleSignals: false }).start();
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
  const spinner = await showProgress(handler.progress);
  const warnings: string[] = [];
  const output = await execute(handler.run(options), {
    signal,
    recovered: handler.skipsRecovery ? undefined : warnings,
  }).finally(() => {
    spinner?.stop();
    warnings.forEach(warn);
  });
  process.exitCode = output.status ?? 0;
  print(output, options.json);
  output.warnings?.forEach(warn);
}
