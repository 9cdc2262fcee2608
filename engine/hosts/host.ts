import type * as Effect from "effect/Effect";
import type { Fault } from "../fault.ts";
import type { Placement } from "./placement.ts";

export type HostName = Placement["host"];
export type Environment = Readonly<Record<string, string | undefined>>;

/** Where Herdr puts a pane: in tabs shared by this parent's children, in its own tab, or beside the parent. */
export interface Layout {
  readonly mode: "grouped" | "tab" | "split";
  readonly direction: "right" | "down";
  readonly maxPerTab: number;
}

export interface Launch {
  /** Any text; the host makes it safe to show. */
  readonly title: string;
  /** A program and its arguments. No shell reads them. */
  readonly command: readonly string[];
  readonly cwd: string;
  /** The child's whole environment, apart from the variables that describe a pane. */
  readonly env: Environment;
  /** Gets the child's stderr, and its stdout when it has no pane. Appended to, and made with mode 0600. */
  readonly logFile: string;
  /** The child's linked worktree and the repository's main checkout. Herdr gives it a workspace. */
  readonly checkout?: { readonly path: string; readonly primary: string } | undefined;
  /** For a Herdr pane with no `checkout`. By default it gets a tab. */
  readonly layout?: Layout | undefined;
  /** When the child exits, its pane stays, with a shell, until `close`. By default it goes with the child. */
  readonly keepOpen?: boolean | undefined;
  /** The session is the user's own: its pane takes the focus, and Herdr may restore it after a restart. */
  readonly focus?: boolean | undefined;
}

/** A place for child processes to run, where they outlive the process that started them. */
export interface Host {
  readonly name: HostName;
  /** Whether a child gets a terminal that a person can see and type into. */
  readonly hasPane: boolean;
  /** The name that the user gave the parent's pane, if there is one and the server answers. */
  readonly paneName: Effect.Effect<string | undefined>;
  /** Starts a child. It cannot be interrupted, so a child never runs without its placement being returned. */
  open(launch: Launch): Effect.Effect<Placement, Fault>;
  /** Closes the child's pane if it is still there and provably ours. To stop a child, use `terminateTree`. */
  close(placement: Placement): Effect.Effect<void, Fault>;
}
