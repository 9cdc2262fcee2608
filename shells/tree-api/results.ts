// The engine's endings in the API's words.
import { randomUUID } from "node:crypto";
import type { Report } from "../../engine/agent/report.ts";
import type { ManagedState } from "../../engine/checkout/managed.ts";
import type { Ending } from "../../engine/lineage/agent-run.ts";
import type { Child } from "../../engine/lineage/child.ts";
import type * as Api from "./api.ts";
import type { TreeFolder, TreeNode } from "./tree-folder.ts";

const MAX_MESSAGE = 4000;

export const CANCELLED = "The tree was cancelled.";

const OUTCOMES: Record<Ending["outcome"], readonly [Api.SubagentChildOutcome, code?: string]> = {
  answered: ["clean"],
  empty: ["empty"],
  "provider-error": ["error", "provider_error"],
  lost: ["error", "runtime_error"],
  interrupted: ["unexpected-abort", "runtime_error"],
  cancelled: ["unexpected-abort", "runtime_error"],
  "failed-start": ["unexpected-abort", "launch_failed"],
};

function errorOf(code: string, message: string): Api.SubagentError {
  return { code, message: message.slice(0, MAX_MESSAGE).toWellFormed() };
}

function aborted(error: Api.SubagentError): Api.SubagentChildResult {
  return {
    resultId: randomUUID(),
    assistantEntryId: randomUUID(),
    answer: null,
    outcome: "unexpected-abort",
    error,
  };
}

/** The result of a node that never became a child. */
export function unlaunched(folder: TreeFolder, node: TreeNode, why: string): Api.SubagentChildResult {
  const error = folder.read("cancelled")
    ? errorOf("tree_cancelled", CANCELLED)
    : errorOf("launch_failed", why);
  return { ...aborted(error), metadata: node.metadata };
}

function worktreeOf(
  folder: TreeFolder,
  node: TreeNode,
  { checkout, agent }: Child,
  state: ManagedState | undefined,
): Api.SubagentWorktree {
  const placement = agent?.placement;
  const paneId = placement?.host === "headless" ? undefined : placement?.pane.id;
  return {
    path: checkout?.root,
    branch: checkout?.branch,
    baseRef: node.worktree?.base ?? "HEAD",
    baseSha: checkout?.start,
    paneId,
    // Herdr's pane ids start with their workspace's.
    workspaceId: placement?.host === "herdr" ? paneId?.split(":")[0] : undefined,
    manifestFile: folder.file(`node-${node.nodeId}`),
    headSha: state?.head ?? null,
    commitsAhead: state?.commitsAhead ?? null,
    clean: state?.clean ?? null,
    conflicted: state?.conflicted ?? null,
    changedFiles: state?.changedFiles ?? null,
    untrackedFiles: state?.untrackedFiles ?? null,
  };
}

export function childResult(
  folder: TreeFolder,
  node: TreeNode,
  { child, ending, answer, answerEntry, sessionFile, spend }: Report,
  worktree: ManagedState | undefined,
): Api.SubagentChildResult {
  const [outcome, code] = OUTCOMES[ending.outcome];
  const cancelled = ending.outcome === "cancelled" && folder.read("cancelled");
  return {
    resultId: randomUUID(),
    assistantEntryId: answerEntry ?? randomUUID(),
    answer: answer ?? null,
    outcome,
    sessionReference: child.agent.placement && sessionFile,
    error: code ? errorOf(cancelled ? "tree_cancelled" : code, ending.error ?? "") : undefined,
    worktree: child.mode === "managed" ? worktreeOf(folder, node, child, worktree) : undefined,
    metadata: node.metadata,
    join: child.outcome,
    spend,
  };
}

export interface SettledNode {
  readonly node: TreeNode;
  readonly result: Api.SubagentChildResult;
  readonly open: boolean;
}

/** `survivors` says why some of the tree's processes are not known to be gone, if that is so. */
export function treeResult(
  callerMetadata: Api.SubagentTreeMetadata,
  settled: readonly SettledNode[],
  { cancelled, survivors }: { cancelled: boolean; survivors: string | undefined },
): Api.SubagentTreeResult {
  const root = settled.find(({ node }) => node.parentId === callerMetadata.callerId)?.result;
  const nodes = settled.map(({ node: { nodeId, parentId }, result, open }) => {
    const { outcome, sessionReference, error } = result;
    return { nodeId, parentId, outcome, open, sessionReference, error };
  });
  const common = { terminalId: randomUUID(), callerMetadata, nodes };
  // A root that answered before the cancel reached it may have been joined, so its answer stands.
  if (root && (!cancelled || root.outcome === "clean")) {
    const succeeded = root.outcome === "clean" || root.outcome === "empty";
    return { ...common, state: succeeded ? "completed" : "failed", rootResult: root };
  }
  const error = survivors
    ? errorOf("cancel_termination_failed", survivors)
    : errorOf("tree_cancelled", CANCELLED);
  const rootResult = root ? { ...root, outcome: "unexpected-abort" as const, error } : aborted(error);
  if (!survivors) return { ...common, state: "cancelled", rootResult };
  return {
    ...common,
    state: "failed",
    rootResult,
    error,
    nodes: nodes.map((row) => ({ ...row, open: true })),
  };
}
