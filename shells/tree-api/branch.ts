// One owner's part of a tree: the caller's, or a node's. It lasts as long as the process, so that handles
// and promises from before a reload still work once the tree is attached again.
import type { Report } from "../../engine/agent/report.ts";
import { toFault } from "../../engine/fault.ts";
import { newChildId } from "../../engine/lineage/new-child.ts";
import type { SubagentChildHandle, SubagentChildResult, SubagentTreeResult } from "./api.ts";
import { SubagentTreeError, SubagentTreeOwnershipError, SubagentTreeValidationError } from "./errors.ts";
import { checkLaunch, checkMetadata, type LaunchOptions, type Planner } from "./options.ts";
import { unlaunched } from "./results.ts";
import { loadOperations, type Session } from "./session.ts";
import type { Identity, TreeFolder, TreeNode } from "./tree-folder.ts";

/** In a node's process, the path of its file in the tree's folder. */
export const CONTEXT_VARIABLE = "PI_SUBAGENT_TREE_CONTEXT";

type Callback = (result: SubagentTreeResult) => void | Promise<void>;

export class Branch {
  readonly identity: Identity;
  readonly ownerId: string;
  readonly children = new Map<string, SubagentChildHandle>();
  readonly #folder: TreeFolder;
  readonly #result = Promise.withResolvers<SubagentTreeResult>();
  /** The children that have no result yet. */
  readonly #awaited = new Map<string, { node: TreeNode; resolve(result: SubagentChildResult): void }>();
  readonly #launches = new Map<string, Promise<void>>();
  #session: Session;
  #root: TreeNode | undefined;
  #terminal: SubagentTreeResult | undefined;
  #closing: Promise<void> | undefined;
  #callback: { readonly call: Callback; readonly session: Session } | undefined;
  /** Callbacks run one at a time. */
  #delivery = Promise.resolve();

  constructor(folder: TreeFolder, ownerId: string, session: Session) {
    this.#folder = folder;
    this.identity = folder.read("tree") as Identity;
    this.ownerId = ownerId;
    this.#session = session;
    for (const node of folder.nodes()) this.#know(node);
    this.#publish();
  }

  get result(): Promise<SubagentTreeResult> {
    return this.#result.promise;
  }

  get #isCaller(): boolean {
    return this.ownerId === this.identity.callerId;
  }

  /** Carries on in this session from wherever the last one, or the last process, stopped. */
  attach(session: Session): void {
    this.#session = session;
    const cancelled = this.#isCaller && this.#folder.read("cancelled");
    if (this.#terminal || (this.children.size === 0 && !cancelled)) return;
    const unsettled = [...this.#awaited.values()].map(({ node }) => node);
    const idle = unsettled.filter(({ nodeId }) => !this.#launches.has(nodeId));
    const resume = async (): Promise<void> => {
      await this.#attend();
      await session.run((await loadOperations()).failUnlaunched(this.#folder, idle));
      await (cancelled ? this.cancel() : this.#advance());
    };
    void this.#reporting(resume());
  }

  async launch(options: LaunchOptions): Promise<SubagentChildHandle> {
    const { ownerId: parentId, identity } = this;
    const session = this.#session;
    if (this.#terminal || this.#folder.read("cancelled"))
      throw new SubagentTreeError("The tree is terminal: it has finished or was cancelled. Create another.");
    if (!session.open)
      throw new SubagentTreeError("The tree's session has closed. Call attachSubagentTree in the new one.");
    if (options.parentId !== parentId)
      throw new SubagentTreeOwnershipError(
        `This handle launches only with its ownerId, ${parentId}, as parentId.`,
      );
    const value = checkMetadata(options.metadata);
    const planner = checkLaunch(session.pi, session.ctx, options);
    if (this.#isCaller && this.#root)
      throw new SubagentTreeOwnershipError("The tree already has a root child. Create a tree for each.");
    const nodeId = newChildId();
    const { callerId, treeId } = identity;
    const node: TreeNode = {
      nodeId,
      parentId,
      launchedAt: performance.timeOrigin + performance.now(),
      metadata: { value, callerId, treeId, ownerId: parentId, nodeId, parentId },
      worktree: "worktree" in options ? options.worktree : undefined,
    };
    this.#folder.write(`node-${nodeId}`, node);
    this.#know(node);
    const launch = this.#start(node, planner).finally(() => this.#launches.delete(nodeId));
    this.#launches.set(nodeId, launch);
    await session.holdOpen(nodeId, launch);
    await this.#reporting(this.#advance());
    return this.children.get(nodeId) as SubagentChildHandle;
  }

  bindFinalCallback(call: Callback): void {
    if (!this.#isCaller)
      throw new SubagentTreeOwnershipError("Only the tree's original caller may bind the final callback.");
    if (typeof call !== "function") throw new SubagentTreeValidationError("The callback must be a function.");
    this.#callback = { call, session: this.#session };
    this.#deliver();
  }

  async cancel(): Promise<SubagentTreeResult> {
    if (this.#terminal) return this.#terminal;
    const rootEnded = this.#isCaller && this.#root && this.#awaited.size === 0;
    if (!rootEnded) this.#folder.write("cancelled", true);
    const { runAlone, signalRoot, stopRoot } = await loadOperations();
    await Promise.all(this.#launches.values());
    const [root, session] = [this.#root, this.#session];
    if (root && !this.#isCaller) await session.holdOpen(root.nodeId, runAlone(signalRoot(root)));
    else if (!root || rootEnded || (await session.run(stopRoot(root, await session.spares()))))
      await this.#close();
    return this.result;
  }

  #know(node: TreeNode): void {
    const { nodeId, parentId } = node;
    if (parentId === this.identity.callerId) this.#root = node;
    if (parentId !== this.ownerId) return;
    const { promise: result, resolve } = Promise.withResolvers<SubagentChildResult>();
    this.children.set(nodeId, Object.freeze({ nodeId, parentId, result }));
    this.#awaited.set(nodeId, { node, resolve });
  }

  #attend(): Promise<void> {
    const session = this.#session;
    return session.attend(this.ownerId, async (report: Report) => {
      await session.run((await loadOperations()).saveResult(this.#folder, report));
      await this.#advance();
      // `pi -p` stays open until this returns.
      await this.#delivery;
    });
  }

  /** From here on, every failure is the node's result. */
  async #start(node: TreeNode, planner: Planner): Promise<void> {
    const { nodeId: id } = node;
    const session = this.#session;
    try {
      const plan = planner();
      const context = this.#folder.file(`node-${id}`);
      const env = {
        ...plan.env,
        [CONTEXT_VARIABLE]: context,
        PI_SUBAGENT_ID: id,
        PI_SUBAGENT_NAME: plan.name,
      };
      await this.#attend();
      if (this.#folder.read("cancelled")) throw new Error("The tree was cancelled first.");
      await session.launch({ ...plan, id, owner: this.ownerId, env });
    } catch (error) {
      this.#folder.write(`result-${id}`, unlaunched(this.#folder, node, toFault(error).message));
    }
  }

  /** Hands out the results that have been saved. Once the root has one, so has the tree. */
  async #advance(): Promise<void> {
    this.#publish();
    if (this.#isCaller && this.#root && this.#awaited.size === 0) await this.#close();
  }

  #close(): Promise<void> {
    const close = async (): Promise<void> => {
      const { closeChild, closeTree } = await loadOperations();
      const [root, session] = [this.#root, this.#session];
      const spares = await session.spares();
      const { rootResult } = await session.run(closeTree(this.#folder, root, spares));
      if (root && rootResult.join) void this.#reporting(session.run(closeChild(root.nodeId, spares)));
      this.#publish();
    };
    if (this.#terminal) return Promise.resolve();
    return (this.#closing ??= close().finally(() => (this.#closing = undefined)));
  }

  #publish(): void {
    for (const [id, { resolve }] of this.#awaited) {
      const result = this.#folder.read(`result-${id}`);
      if (result && this.#awaited.delete(id)) resolve(result);
    }
    if (this.#terminal || !(this.#terminal = this.#folder.read("terminal"))) return;
    this.#result.resolve(this.#terminal);
    this.#deliver();
  }

  #deliver(): void {
    const terminal = this.#terminal;
    if (!terminal) return;
    const attempt = async (): Promise<void> => {
      const callback = this.#callback;
      this.#callback = undefined;
      // One from a session that has closed would use Pi objects that throw.
      if (!callback?.session.open || this.#folder.read("delivered")) return;
      await callback.call(terminal);
      this.#folder.write("delivered", true);
    };
    // After a failure the result is still owed, to the next callback.
    this.#delivery = this.#delivery.then(attempt).catch(() => {});
  }

  /** A step that fails is repeated at the next attachment or cancel. */
  #reporting(step: Promise<unknown>): Promise<unknown> {
    const session = this.#session;
    return step.catch((error) => session.complain(`Tree ${this.identity.treeId}: ${toFault(error).message}`));
  }
}
