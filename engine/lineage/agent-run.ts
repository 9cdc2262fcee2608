import * as Schema from "effect/Schema";
import { Placement, Process } from "../hosts/placement.ts";
import type { Key } from "./tables.ts";

const Text = Schema.String;
const Amount = Schema.Number;
const optional = Schema.optional;

/** Tokens, and dollars. */
export const Spend = Schema.Struct({
  input: Amount,
  output: Amount,
  cacheRead: Amount,
  cacheWrite: Amount,
  cost: Amount,
});
export type Spend = typeof Spend.Type;

export const Ending = Schema.Struct({
  outcome: Schema.Literals([
    /** The only success: a final answer, given after its descendants and background work had ended. */
    "answered",
    "empty",
    "provider-error",
    /** Escape, a closed pane or a signal. */
    "interrupted",
    /** By a user, by `maxCost`, or because its parent ended. */
    "cancelled",
    "failed-start",
    /** Its process went without a word. */
    "lost",
  ]),
  /** Sentences that say what happened, unless it answered. */
  error: optional(Text),
  /** Its own, without its descendants'. */
  spend: Spend,
});
export type Ending = typeof Ending.Type;

/** One supervisor's hold on a child. It listens on a socket named by `token` for as long as it lives. */
export const Lease = Schema.Struct({
  token: Text,
  process: Process,
});
export type Lease = typeof Lease.Type;

/** The part of a child's record that exists when an agent works in it. An ending not yet delivered is the inbox. */
export const AgentRun = Schema.Struct({
  task: Text,
  provider: Text,
  model: Text,
  /** Whose result this is: a session's id, or a branch of a tree. */
  owner: Text,
  /** Which of the owner's shells receives it. */
  consumer: Text,
  /** The session at the top of the tree, whose limits hold for all of it. */
  root: Text,
  /** The child that launched this one. */
  parent: optional(Text),
  /** The root's own children are at depth 1. */
  depth: Amount,
  /** The tool call that launched it. */
  toolCallId: optional(Text),
  /** What its shell keeps about it. */
  data: optional(Schema.Unknown),
  /** Its join waits for the user. */
  review: Schema.Boolean,
  /** Only this supervisor joins and delivers it. */
  lease: optional(Lease),
  /** Its creator is still making its folder or starting its process. */
  launching: Schema.Boolean,
  placement: optional(Placement),
  /** When its pane stays open, with a shell, after it has ended. A cancel closes it in any case. */
  keepPane: optional(Schema.Literals(["always", "on-failure"])),
  /** Why it must stop. Set before any signal, so that whoever ends the record gives the true reason. */
  stop: optional(Text),
  stopAt: optional(Amount),
  /** How many of a persistent child's task results its owner holds. They come before its ending. */
  reported: optional(Amount),
  ending: optional(Ending),
  /** Its processes are gone and its work is saved. */
  closed: Schema.Boolean,
  /** Its owner holds the result, or was itself a child that has ended. */
  delivered: Schema.Boolean,
});
export type AgentRun = typeof AgentRun.Type;

/** No process of it can still run. */
export function isSettled(run: AgentRun): boolean {
  return run.closed;
}

/** Whether the pane of a child that has ended is left open. */
export function keepsPane({ keepPane, ending }: AgentRun): boolean {
  if (!keepPane || ending?.outcome === "cancelled") return false;
  return keepPane === "always" || (ending?.outcome !== "answered" && ending?.outcome !== "empty");
}

export function isDelivered(run: AgentRun): boolean {
  return run.delivered;
}

/** The index entries under which `childrenUnder` finds a child with this run. */
export function agentIndexes(run: AgentRun): Key[] {
  return [
    ["root", run.root],
    ["owner", run.owner],
    ...(run.parent ? [["parent", run.parent]] : []),
    ...(run.ending ? [] : [["live", run.root]]),
    ...(run.closed && run.delivered ? [] : [["open", run.owner, run.consumer]]),
  ];
}
