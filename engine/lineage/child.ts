// The stored record of one child. A change to these shapes needs a new store format and a migration.
import * as Schema from "effect/Schema";
import { AgentRun } from "./agent-run.ts";
import { State } from "./state.ts";

const Text = Schema.String;
const Texts = Schema.Array(Schema.String);
const optional = Schema.optional;

export const StoredProcess = Schema.Struct({ boot: Text, pid: Schema.Number, start: Text });

/** One repository's share of a snapshot: the checkout's own first, then each nested one. */
export const Part = Schema.Struct({
  /** Its folder in the checkout, as a repository path. */
  prefix: Text,
  /** Its common Git directory. */
  repository: Text,
  commit: Text,
  /** In a checkpoint, where the copy's HEAD was. */
  head: optional(Text),
  /** The vault's list of what the commit cannot show, if there is any. */
  unseen: optional(Text),
});
export type Part = typeof Part.Type;

/** Where the parent's HEAD stood in one repository, for the rules that hold a join. */
export const Position = Schema.Struct({
  prefix: Text,
  commit: optional(Text),
  branch: optional(Text),
  /** Identifies a merge, rebase or bisect that was already open. */
  operation: optional(Text),
});
export type Position = typeof Position.Type;

/** A checkout that a copy joins into. For a copy's checkout, `id` is that copy's id. */
export const Target = Schema.Struct({ id: Text, root: Text });
export type Target = typeof Target.Type;

export const JoinOutcome = Schema.Struct({
  status: Schema.Literals(["applied", "unchanged", "conflict", "held"]),
  /** The files written or removed, relative to the target's root. */
  paths: Texts,
  conflicts: Schema.Array(Schema.Struct({ path: Text, kind: Text, detail: Text })),
  /** Why the join is held. */
  reason: optional(Text),
  /** Sentences about what else the parent should know: commits, ignored files, nested repositories. */
  notes: Texts,
});
export type JoinOutcome = typeof JoinOutcome.Type;

/** The linked worktree of a replica or of a managed child. */
export const Checkout = Schema.Struct({
  root: Text,
  /** Without `refs/heads/`. */
  branch: Text,
  /** Whether it still has its branch, which a replica keeps only while in use. */
  attached: Schema.Boolean,
  /** The common Git directory. */
  repository: Text,
  /** The commit that the checkout started from. */
  start: Text,
  /** False until the folder is complete, and again once it is freed. */
  present: Schema.Boolean,
});
export type Checkout = typeof Checkout.Type;

/** What ties a replica's files to its parent's. */
export const Fork = Schema.Struct({
  target: Target,
  positions: Schema.Array(Position),
  /** The snapshot that the checkout started from. */
  start: Schema.Array(Part),
  /** The joins so far, oldest first. The last one's checkpoint is the base of the next. */
  joins: Schema.Array(
    Schema.Struct({
      id: Text,
      at: Schema.Number,
      target: Target,
      checkpoint: Schema.Array(Part),
      wrote: Schema.Boolean,
    }),
  ),
  /** The latest checkpoint of the copy's files. */
  saved: optional(Schema.Array(Part)),
  /** The paths that `.worktreeinclude` brought in, as repository paths. */
  included: Texts,
  /** Some of the parent's ignored folders, which the copy lacks. */
  lacks: Texts,
});
export type Fork = typeof Fork.Type;

export const Child = Schema.Struct({
  id: Text,
  name: Text,
  /** The parent's session name, pane name or folder, as a person wrote it. */
  origin: Text,
  state: State,
  createdAt: Schema.Number,
  updatedAt: Schema.Number,
  /** The process that made the record. If it dies during `forking`, recovery clears up. */
  creator: StoredProcess,
  /** `worktree` is snapshotted and joined, `managed` is neither, and `shared` has no checkout. */
  mode: Schema.Literals(["worktree", "shared", "managed"]),
  parentCwd: Text,
  /** The child's working folder: the parent's, until it has a checkout. */
  cwd: Text,
  checkout: optional(Checkout),
  fork: optional(Fork),
  /** Of the latest join or undo. */
  outcome: optional(JoinOutcome),
  agent: optional(AgentRun),
});
export type Child = typeof Child.Type;

export function titleOf(child: Child): string {
  return `${child.name} ← ${child.origin}`;
}
