// The package's public types. The build ships this file as its declarations, so it holds no code and
// imports only Pi. The implementation is checked against it.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";

/** Starts a tree with no children. Throws a `SubagentTreeValidationError` for bad metadata or an unsaved session. */
export declare function createSubagentTree(options: CreateSubagentTreeOptions): SubagentTreeHandle;

/** Binds a tree to the present session: the caller's by its credentials, or a child's own branch without any. */
export declare function attachSubagentTree(options: AttachSubagentTreeOptions): SubagentTreeHandle;

/** The base of the API's errors. Thrown itself when a tree has ended or is not attached to an open session. */
export declare class SubagentTreeError extends Error {
  constructor(message: string);
}

/** An option is missing or wrong. Nothing was created. */
export declare class SubagentTreeValidationError extends SubagentTreeError {}

/** The tree, or that part of it, belongs to someone else. */
export declare class SubagentTreeOwnershipError extends SubagentTreeError {}

export interface CreateSubagentTreeOptions {
  readonly pi: ExtensionAPI;
  readonly ctx: ExtensionContext;
  /** Any JSON of up to 64 KiB. It comes back as `callerMetadata.value`. */
  readonly metadata?: unknown;
}

/** Give all three credentials, or none. */
export interface AttachSubagentTreeOptions {
  readonly pi: ExtensionAPI;
  readonly ctx: ExtensionContext;
  readonly callerId?: string;
  readonly treeId?: string;
  readonly ownershipToken?: string;
  /** Needed the first time that a forked session attaches. */
  readonly forkLineage?: ForkLineage;
}

export interface ForkLineage {
  /** As the `session_start` event gives it. */
  readonly previousSessionFile: string;
}

export interface SubagentTreeHandle {
  readonly callerId: string;
  readonly treeId: string;
  readonly ownershipToken: string;
  /** The `parentId` to launch with: `callerId` in the caller, and its own `nodeId` in a child. */
  readonly ownerId: string;
  /** This owner's direct children, by `nodeId`. */
  readonly children: ReadonlyMap<string, SubagentChildHandle>;
  /** Resolves in the caller once every node has settled. It never rejects. */
  readonly result: Promise<SubagentTreeResult>;
  /** Rejects only if nothing was created. A later failure is the child's result. */
  launchChild(options: LaunchChildOptions | LaunchReplicaOptions): Promise<SubagentChildHandle>;
  /** The callback succeeds once for the tree. If it throws, the next one that is bound gets the result. */
  bindFinalCallback(callback: (result: SubagentTreeResult) => void | Promise<void>): void;
  /** Stops the whole tree, unless it has finished, and gives its one result. */
  cancel(): Promise<SubagentTreeResult>;
}

export interface LaunchChildOptions {
  readonly parentId: string;
  readonly name: string;
  readonly task: string;
  /** The only tools that it may call. A role can take some away. */
  readonly tools: readonly string[];
  /** A role's name. */
  readonly agent?: string;
  /** Comma-separated skills to preload, in place of the role's. */
  readonly skills?: string;
  /** Where it works, or the repository that `worktree` comes from. */
  readonly cwd?: string;
  /** A new branch and worktree at `base`, by default the committed HEAD. Nothing joins or removes it. */
  readonly worktree?: { readonly branch: string; readonly base?: string };
  /** Any JSON of up to 64 KiB. It comes back as the result's `metadata.value`. */
  readonly metadata?: unknown;
}

/** A copy of the launching agent, with its conversation, tools and files. Its changes are joined when it answers. */
export interface LaunchReplicaOptions {
  readonly replica: true;
  readonly parentId: string;
  /** In lowercase kebab-case. */
  readonly name: string;
  readonly task: string;
  readonly metadata?: unknown;
}

export interface SubagentChildHandle {
  readonly nodeId: string;
  readonly parentId: string;
  /** It never rejects. */
  readonly result: Promise<SubagentChildResult>;
}

/** No result has `intentional-abort`: Escape leaves a child waiting. */
export type SubagentChildOutcome = "clean" | "empty" | "error" | "intentional-abort" | "unexpected-abort";

export interface SubagentChildResult {
  readonly resultId: string;
  /** The answer's entry in the child's session. Without one, an id that matches no entry. */
  readonly assistantEntryId: string;
  readonly answer: string | null;
  readonly outcome: SubagentChildOutcome;
  /** The child's session file. */
  readonly sessionReference?: string;
  readonly error?: SubagentError;
  readonly worktree?: SubagentWorktree;
  readonly metadata?: SubagentTreeMetadata;
  /** For a replica that answered in a checkout of its own. */
  readonly join?: SubagentJoin;
  /** With its descendants'. */
  readonly spend?: SubagentSpend;
}

export interface SubagentTreeResult {
  readonly terminalId: string;
  readonly state: "completed" | "failed" | "cancelled";
  readonly rootResult: SubagentChildResult;
  readonly callerMetadata: SubagentTreeMetadata;
  /** Every node at every depth, in the order of their launch. */
  readonly nodes: readonly SubagentNodeResult[];
  /** Set when a cancellation could not be confirmed. */
  readonly error?: SubagentError;
}

export interface SubagentNodeResult {
  readonly nodeId: string;
  readonly parentId: string;
  readonly outcome: SubagentChildOutcome;
  /** Its pane was left open, or its processes are not known to be gone. */
  readonly open: boolean;
  readonly sessionReference?: string;
  readonly error?: SubagentError;
}

export interface SubagentTreeMetadata {
  /** What the consumer gave, or null. */
  readonly value: unknown;
  readonly callerId?: string;
  readonly treeId?: string;
  readonly ownerId?: string;
  readonly nodeId?: string;
  readonly parentId?: string;
}

export interface SubagentError {
  /** `launch_failed`, `provider_error`, `runtime_error`, `tree_cancelled` or `cancel_termination_failed`. */
  readonly code: string;
  /** At most 4,000 characters. */
  readonly message: string;
}

/** A managed worktree as its child left it. Null means that Git could not tell. */
export interface SubagentWorktree {
  readonly path?: string;
  readonly branch?: string;
  readonly baseRef?: string;
  readonly baseSha?: string;
  /** In Herdr. */
  readonly workspaceId?: string;
  /** In Herdr or tmux. */
  readonly paneId?: string;
  /** The JSON file that records the launch. */
  readonly manifestFile?: string;
  readonly headSha?: string | null;
  readonly commitsAhead?: number | null;
  readonly clean?: boolean | null;
  readonly conflicted?: boolean | null;
  readonly changedFiles?: string[] | null;
  readonly untrackedFiles?: string[] | null;
}

export interface SubagentJoin {
  /** After `conflict` or `held` nothing was written, and `replicate join <nodeId>` can try again. */
  readonly status: "applied" | "unchanged" | "conflict" | "held";
  /** The files written or removed, relative to the checkout's root. */
  readonly paths: readonly string[];
  readonly conflicts: readonly { readonly path: string; readonly kind: string; readonly detail: string }[];
  /** Why it is held. */
  readonly reason?: string;
  readonly notes: readonly string[];
}

/** Tokens, and `cost` in dollars. */
export interface SubagentSpend {
  readonly input: number;
  readonly output: number;
  readonly cacheRead: number;
  readonly cacheWrite: number;
  readonly cost: number;
}

export type ThinkingLevel = "off" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max";
