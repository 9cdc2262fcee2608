// A real Pi that a benchmark can prompt and measure from outside.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createInterface } from "node:readline";

export interface Vitals {
  readonly delayP99Ms: number;
  readonly delayMaxMs: number;
  readonly cpuMs: number;
  readonly peakRssMb: number;
}

export interface OpenPi {
  /** Resolves once Pi has accepted it. */
  prompt(message: string): Promise<void>;
  /** Resolves the next time that Pi's agent comes to rest. */
  settled(): Promise<void>;
  /** Runs an extension's command, which answers with JSON in a notice. */
  ask<Answer>(command: string): Promise<Answer>;
  /** The event loop's delay and the processor time since the last call. Without `watch`, no timer runs. */
  vitals(watch?: "watch"): Promise<Vitals>;
  close(): Promise<unknown>;
}

/** An extension that answers `/vitals`. The histogram counts its own 1 ms interval, which is taken off. */
const PROBE = `
import { monitorEventLoopDelay } from "node:perf_hooks";
export default (pi) => {
  const delay = monitorEventLoopDelay({ resolution: 1 });
  let since = process.cpuUsage();
  pi.registerCommand("vitals", { handler(watch, ctx) {
    const { user, system } = process.cpuUsage(since);
    const ms = (nanoseconds) => Math.max(0, nanoseconds / 1e6 - 1);
    const peakRssMb = process.resourceUsage().maxRSS * 1024 / 1e6;
    ctx.ui.notify(JSON.stringify({ delayP99Ms: ms(delay.percentile(99)), delayMaxMs: ms(delay.max), cpuMs: (user + system) / 1000, peakRssMb }));
    delay.disable();
    delay.reset();
    if (watch) delay.enable();
    since = process.cpuUsage();
  } });
};`;

export function openPi(
  args: readonly string[],
  cwd: string,
  env: NodeJS.ProcessEnv & { HOME: string },
): OpenPi {
  const probe = `${env.HOME}/probe.mjs`;
  writeFileSync(probe, PROBE);
  const pi = spawn(process.execPath, [...args, "--extension", probe, "--mode", "rpc"], {
    cwd,
    env,
    stdio: ["pipe", "pipe", "inherit"],
  });
  const closed = once(pi, "close");
  const lines = createInterface(pi.stdout);

  const next = (wanted: (event: Record<string, string>) => boolean): Promise<Record<string, string>> =>
    new Promise((resolve, reject) => {
      lines.on("line", function listen(line) {
        const event = JSON.parse(line) as Record<string, string>;
        if (!wanted(event)) return;
        lines.off("line", listen);
        resolve(event);
      });
      void closed.then(() => reject(new Error("Pi exited early.")));
    });

  async function prompt(message: string): Promise<void> {
    pi.stdin.write(`${JSON.stringify({ type: "prompt", message })}\n`);
    const { error } = await next(({ type }) => type === "response");
    if (error) throw new Error(error);
  }

  async function ask<Answer>(command: string): Promise<Answer> {
    const answers = ({ method, type }: Record<string, string>): boolean =>
      method === "notify" || type === "extension_error";
    const [{ message, error }] = await Promise.all([next(answers), prompt(command)]);
    if (error) throw new Error(error);
    return JSON.parse(message as string) as Answer;
  }

  return {
    prompt,
    settled: async () => void (await next(({ type }) => type === "agent_settled")),
    ask,
    vitals: (watch) => ask(`/vitals ${watch ?? ""}`),
    close: () => (pi.stdin.end(), closed),
  };
}

/** A session of about `megabytes`, nearly all of it before a compaction, as a long one is. */
export function writeLongSession(file: string, cwd: string, megabytes: number): void {
  const timestamp = new Date().toISOString();
  const count = megabytes * 100;
  const link = (at: number): object => ({
    id: `e${at}`,
    parentId: at === 0 ? null : `e${at - 1}`,
    timestamp,
  });
  const entries = [
    { type: "session", version: 3, id: crypto.randomUUID(), timestamp, cwd },
    ...Array.from({ length: count }, (_, at) => ({
      type: "message",
      ...link(at),
      message: {
        role: "user",
        content: `Message ${at}. `.padEnd(10_000, "Some more words. "),
        timestamp: Date.now(),
      },
    })),
    {
      type: "compaction",
      ...link(count),
      summary: "Much was said.",
      firstKeptEntryId: `e${count - 1}`,
      tokensBefore: 100_000,
    },
  ];
  writeFileSync(file, entries.map((entry) => `${JSON.stringify(entry)}\n`).join(""));
}
