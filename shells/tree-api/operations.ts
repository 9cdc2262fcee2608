// What a tree asks of the engine. This half of the shell is loaded on first use.
import * as Effect from "effect/Effect";
import { attempt } from "../../engine/agent/attempt.ts";
import { processOf } from "../../engine/agent/processes.ts";
import { readReport, type Report } from "../../engine/agent/report.ts";
import { awaitExit, cancel, closeChild } from "../../engine/agent/stop.ts";
import { openEngine, type Operation } from "../../engine/engine.ts";
import { hostOf } from "../../engine/hosts/choose.ts";
import { keepsPane } from "../../engine/lineage/agent-run.ts";
import type { AgentChild } from "../../engine/lineage/agent-transactions.ts";
import { Store } from "../../engine/lineage/store.ts";
import { isAlive } from "../../engine/platform/process.ts";
import { inspectManaged } from "../../engine/replica/managed.ts";
import type { Settings } from "../../engine/settings/settings.ts";
import type { SubagentChildResult, SubagentTreeResult } from "./api.ts";
import { CANCELLED, childResult, type SettledNode, treeResult, unlaunched } from "./results.ts";
import type { Identity, TreeFolder, TreeNode } from "./tree-folder.ts";

export { captureParent, settingsOf } from "../../engine/agent/plan.ts";
export { closeChild };
export { Supervisor } from "../../engine/agent/supervisor.ts";

type Spares = Pick<Settings, "spares">;

const GRACE_MS = 3000;

const INTERRUPTED = "The Pi that was starting it ended first.";

/** For work that must be done although the tree's session has closed. */
export async function runAlone<Value>(operation: Operation<Value>): Promise<Value> {
  const engine = openEngine();
  return engine.runPromise(operation).finally(() => engine.dispose());
}

function recordOf({ nodeId }: TreeNode): Operation<AgentChild | undefined> {
  return Store.use((store) => store.run("findChild", nodeId)) as Operation<AgentChild | undefined>;
}

/** Gives a node whose child has ended its one result. */
export function saveResult(folder: TreeFolder, report: Report): Operation<SubagentChildResult> {
  return Effect.gen(function* () {
    const { child } = report;
    const worktree =
      child.mode === "managed"
        ? yield* Effect.orElseSucceed(inspectManaged(child), () => undefined)
        : undefined;
    return yield* attempt(() => {
      const node = folder.read(`node-${child.id}`) as TreeNode;
      return folder.settle(`result-${child.id}`, childResult(folder, node, report, worktree));
    });
  });
}

/** Gives a result to each of these nodes that a crash left without a child. Nobody may be launching them. */
export function failUnlaunched(folder: TreeFolder, nodes: readonly TreeNode[]): Operation<void> {
  return Effect.gen(function* () {
    for (const node of nodes) {
      if (yield* recordOf(node)) continue;
      yield* attempt(() => folder.write(`result-${node.nodeId}`, unlaunched(folder, node, INTERRUPTED)));
    }
  });
}

/** Stops the root and all below it. Returns false if the root had answered first. */
export function stopRoot(root: TreeNode, settings: Spares): Operation<boolean> {
  return Effect.gen(function* () {
    if (!(yield* recordOf(root))) return true;
    // Whatever is left over shows when the tree is closed.
    yield* Effect.ignore(cancel(root.nodeId, settings, CANCELLED));
    return (yield* recordOf(root))?.agent.ending?.outcome !== "answered";
  });
}

/** A node cannot see a cancellation through, since it is among the stopped. It sets one off for the caller to finish. */
export function signalRoot({ nodeId: id }: TreeNode): Operation<void> {
  return Effect.gen(function* () {
    const store = yield* Store;
    const root = (yield* store.run("stopTree", { id, reason: CANCELLED })).at(-1) as AgentChild;
    const signal = (name: NodeJS.Signals): Operation<unknown> =>
      attempt(async () => {
        const pi = await processOf(store.home, root);
        return pi && isAlive(pi) && process.kill(pi.pid, name);
      });
    yield* signal("SIGTERM");
    // Pi waits for its tools before it exits, and one of them may be waiting for this very node.
    yield* Effect.sleep(GRACE_MS);
    yield* signal("SIGKILL");
  });
}

const settleNode = Effect.fnUntraced(function* (folder: TreeFolder, node: TreeNode, cancelled: boolean) {
  const agent = (yield* recordOf(node))?.agent;
  // A node that failed left its children's results unread.
  const result =
    folder.read(`result-${node.nodeId}`) ??
    (agent?.ending
      ? yield* saveResult(folder, yield* readReport(node.nodeId))
      : folder.settle(`result-${node.nodeId}`, unlaunched(folder, node, INTERRUPTED)));
  let paneOpen = agent?.placement !== undefined && keepsPane(agent);
  if (paneOpen && cancelled && agent?.placement)
    paneOpen = yield* Effect.isFailure(hostOf(agent.placement).close(agent.placement));
  // What a successful child left running is no concern of the tree's.
  const pi = agent?.ending?.outcome === "answered" ? agent.placement?.process : undefined;
  const running = pi ? isAlive(pi) : agent?.closed === false;
  return { node, result, open: paneOpen || running } satisfies SettledNode;
});

/** Sees the processes of a tree whose root has ended gone, and gives the tree its one result. */
export function closeTree(
  folder: TreeFolder,
  root: TreeNode | undefined,
  settings: Spares,
): Operation<SubagentTreeResult> {
  return Effect.gen(function* () {
    const store = yield* Store;
    let survivors: string | undefined;
    const child = root && (yield* recordOf(root));
    if (child?.fork && child.agent.ending?.outcome === "answered") {
      // Freeing a large checkout takes long and changes no result, so it is left for afterwards.
      yield* awaitExit(child.agent.placement?.process);
    } else if (child) {
      const advice = `Run "replicate cancel ${child.id}" to try again.`;
      survivors = yield* Effect.match(closeChild(child.id, settings), {
        onSuccess: (gone) => (gone ? undefined : `Some of the tree's processes did not end. ${advice}`),
        onFailure: ({ message }) => `${message} ${advice}`,
      });
    }
    const cancelled = folder.read("cancelled") === true;
    const settled = yield* Effect.forEach(folder.nodes(), (node) => settleNode(folder, node, cancelled));
    // The session may close before its supervisor can say so.
    if (child) yield* store.run("markRun", { id: child.id, delivered: true });
    const { callerMetadata } = folder.read("tree") as Identity;
    return yield* attempt(() =>
      folder.settle("terminal", treeResult(callerMetadata, settled, { cancelled, survivors })),
    );
  });
}
