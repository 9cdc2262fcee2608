import { stripVTControlCharacters } from "node:util";
import * as Effect from "effect/Effect";
import { Fault } from "../fault.ts";
import { offer } from "./handover.ts";
import type { Host, Launch } from "./host.ts";
import type { Pane, Placement } from "./placement.ts";
import { prepare } from "./prepare.ts";

const MAX_TITLE = 120;
const TERMINAL_VARIABLES = ["TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION"];

/** A terminal server, as seen from one of its panes: the parent's. Failures are thrown with their cause. */
export interface PaneServer {
  readonly name: "tmux" | "herdr";
  readonly socket: string;
  /** The variables by which the server tells a process about its pane. */
  paneVariables(launch: Launch): string[];
  paneName(): Promise<string | undefined>;
  /** Runs `argv` in a new pane, and returns the pane's id. */
  create(argv: string[], launch: Launch): Promise<string>;
  /** Whether a process still runs in the pane. */
  isRunning(id: string): Promise<boolean>;
  /** Whether the pane exists, and is the one that was started with this root process. */
  isOurs(pane: Pane): Promise<boolean>;
  /** Closes a pane. One that has gone is no failure. */
  remove(id: string): Promise<void>;
}

/** One short line that a terminal shows as it stands. */
function plainTitle(title: string): string {
  const line = stripVTControlCharacters(title).replace(/[\p{Cc}\p{Bidi_Control}\s]+/gu, " ");
  return line.trim().slice(0, MAX_TITLE).toWellFormed();
}

async function open(server: PaneServer, launch: Launch): Promise<Placement> {
  const paneVariables = [...TERMINAL_VARIABLES, ...server.paneVariables(launch)];
  const start = prepare(launch);
  const handover = await offer(launch, { ...start, paneVariables });
  let id: string | undefined;
  try {
    const made = await server.create(handover.argv, {
      ...launch,
      cwd: start.cwd,
      title: plainTitle(launch.title),
    });
    id = made;
    const { process, root } = await handover.started(() => server.isRunning(made));
    return { host: server.name, process, pane: { socket: server.socket, id, root } };
  } catch (error) {
    // The first failure is the one to report.
    if (id) await server.remove(id).catch(() => {});
    throw error;
  } finally {
    // A pane that appears after a time-out finds no socket, and starts nothing.
    handover.close();
  }
}

/** The host that runs each child in a pane of `server`. */
export function paneHost(server: PaneServer): Host {
  const attempt = <A>(verb: string, advice: string, run: () => Promise<A>): Effect.Effect<A, Fault> =>
    Effect.tryPromise({
      try: run,
      catch: (cause) =>
        cause instanceof Fault
          ? cause
          : new Fault(
              "program",
              `Cannot ${verb} a ${server.name} pane: ${(cause as Error).message}\n${advice}`,
              { cause },
            ),
    });
  return {
    name: server.name,
    hasPane: true,
    paneName: Effect.promise(() =>
      server.paneName().then(
        (name) => plainTitle(name ?? "") || undefined,
        () => undefined,
      ),
    ),
    open: (launch) =>
      Effect.uninterruptible(
        attempt("open", 'To run without panes, set "host": "headless" in replicate.json.', () =>
          open(server, launch),
        ),
      ),
    close: (placement) =>
      attempt("close", "Close it by hand.", async () => {
        if (placement.host === "headless") return;
        if (await server.isOurs(placement.pane)) await server.remove(placement.pane.id);
      }),
  };
}
