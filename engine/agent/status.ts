// The live status of a tree. It travels over sockets and Pi's event bus, and never through the store.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { State } from "../lineage/state.ts";

/** What a running child says of itself. */
export interface Activity {
  /** `waiting` is idle: for descendants, background work or a message. */
  readonly phase: "starting" | "working" | "waiting";
  readonly tool: string | undefined;
  /** What that tool works on, such as a command or a path. */
  readonly subject?: string | undefined;
  /** With those of its descendants that have reported, so the rows of a tree add up. */
  readonly tokens: number;
  readonly cost: number;
  readonly lastActivity: number;
}

/** One child whose result has not been delivered yet. */
export interface Row extends Activity {
  readonly id: string;
  readonly parent: string | undefined;
  readonly depth: number;
  readonly name: string;
  readonly title: string;
  readonly state: State;
  /** Set while it has no task, with its process open. */
  readonly rest?: "idle" | "interrupted" | undefined;
  readonly startedAt: number;
  readonly sessionFile: string;
}

const CHANNEL = "pi-replicate:rows:v1";

interface Posting {
  readonly source: string;
  readonly rows: readonly Row[];
}

export function postRows(pi: ExtensionAPI, posting: Posting): void {
  pi.events.emit(CHANNEL, posting);
}

/**
 * Calls `listener` with every row below this session, from every shell, whenever one changes. A child
 * comes straight before its descendants. It loads nothing, so call it as the extension starts.
 */
export function watchTree(pi: ExtensionAPI, listener: (rows: readonly Row[]) => void): () => void {
  const sources = new Map<string, readonly Row[]>();
  return pi.events.on(CHANNEL, (posting) => {
    const { source, rows } = posting as Posting;
    listener([...sources.set(source, rows).values()].flat());
  });
}
