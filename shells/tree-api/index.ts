// The package root. Importing it registers nothing and loads no engine.
import { dirname } from "node:path";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { thisChild } from "../../engine/agent/brief.ts";
import { isAlive, sameProcess, thisProcess } from "../../engine/platform/process.ts";
import type * as Api from "./api.ts";
import { Branch, CONTEXT_VARIABLE } from "./branch.ts";
import { SubagentTreeOwnershipError } from "./errors.ts";
import { checkMetadata, sessionFileOf } from "./options.ts";
import { Session } from "./session.ts";
import { type Binding, type Identity, TreeFolder } from "./tree-folder.ts";

export { SubagentTreeError, SubagentTreeOwnershipError, SubagentTreeValidationError } from "./errors.ts";

const CREDENTIALS = ["callerId", "treeId", "ownershipToken"] as const;

/** By owner. Node keeps this module across Pi's reloads. */
const branches = new Map<string, Branch>();

function refuse(message: string): never {
  throw new SubagentTreeOwnershipError(message);
}

function readOnly<Key, Value>(map: Map<Key, Value>): ReadonlyMap<Key, Value> {
  const view: ReadonlyMap<Key, Value> = {
    get size() {
      return map.size;
    },
    get: (key) => map.get(key),
    has: (key) => map.has(key),
    keys: () => map.keys(),
    values: () => map.values(),
    entries: () => map.entries(),
    forEach: (visit, self) => map.forEach((value, key) => visit.call(self, value, key, view)),
    [Symbol.iterator]: () => map.entries(),
  };
  return Object.freeze(view);
}

function open(
  folder: TreeFolder,
  ownerId: string,
  { pi, ctx }: Api.CreateSubagentTreeOptions,
): Api.SubagentTreeHandle {
  const session = Session.of(pi, ctx);
  const branch = branches.get(ownerId) ?? new Branch(folder, ownerId, session);
  branches.set(ownerId, branch);
  branch.attach(session);
  const { callerId, treeId, ownershipToken } = branch.identity;
  return Object.freeze<Api.SubagentTreeHandle>({
    callerId,
    treeId,
    ownershipToken,
    ownerId,
    children: readOnly(branch.children),
    result: branch.result,
    launchChild: (options) => branch.launch(options),
    bindFinalCallback: (callback) => branch.bindFinalCallback(callback),
    cancel: () => branch.cancel(),
  });
}

/** A fork inherits a consumer's saved credentials, so it must show that it comes from the bound session. */
function checkLineage(ctx: ExtensionContext, bound: Binding, lineage: Api.ForkLineage | undefined): void {
  const parent = ctx.sessionManager.getHeader()?.parentSession;
  if (lineage === undefined && !parent) return;
  const previous = lineage?.previousSessionFile;
  if (!previous) refuse("A forked session needs fork lineage: give forkLineage.previousSessionFile.");
  if (previous !== bound.sessionFile)
    refuse(`The fork lineage does not match: the tree is bound to ${bound.sessionFile}, not ${previous}.`);
  if (previous !== parent) refuse(`The fork lineage does not match: this session is no fork of ${previous}.`);
}

/** Makes this process and session the caller's. A refusal changes nothing. */
function bindCaller(folder: TreeFolder, ctx: ExtensionContext, lineage?: Api.ForkLineage): void {
  const sessionFile = sessionFileOf(ctx);
  const process = thisProcess();
  const bindings = folder.bindings();
  const bound = bindings.at(-1);
  const here = sameProcess(bound?.process, process);
  if (here && bound?.sessionFile === sessionFile) return;
  if (bound && !here && isAlive(bound.process))
    refuse(`The tree is owned by another process, ${bound.process.pid}, until that exits.`);
  if (bound && !bindings.some((known) => known.sessionFile === sessionFile))
    checkLineage(ctx, bound, lineage);
  if (!folder.write(`binding-${bindings.length}`, { process, sessionFile }))
    refuse("The tree is owned by another process, which has just attached it.");
}

/** The node that this process was launched as. A Pi that merely inherits its environment is none. */
function thisNode(): { folder: TreeFolder; nodeId: string } | undefined {
  const [context, nodeId] = [process.env[CONTEXT_VARIABLE], thisChild()?.brief.id];
  if (!context || !nodeId) return undefined;
  const folder = new TreeFolder(dirname(context));
  return folder.file(`node-${nodeId}`) === context ? { folder, nodeId } : undefined;
}

export const createSubagentTree: typeof Api.createSubagentTree = (options) => {
  const value = checkMetadata(options.metadata);
  sessionFileOf(options.ctx);
  const folder = TreeFolder.create(value);
  bindCaller(folder, options.ctx);
  return open(folder, (folder.read("tree") as Identity).callerId, options);
};

export const attachSubagentTree: typeof Api.attachSubagentTree = (options) => {
  const given = CREDENTIALS.filter((key) => options[key] !== undefined);
  if (given.length > 0 && given.length < CREDENTIALS.length)
    refuse("callerId, treeId and ownershipToken must be given together.");
  const fits = (folder: TreeFolder): boolean => {
    const identity = folder.read("tree");
    return identity !== undefined && given.every((key) => options[key] === identity[key]);
  };
  const node = thisNode();
  if (node && fits(node.folder)) return open(node.folder, node.nodeId, options);
  if (given.length === 0) refuse("This Pi is no node of a tree, so it needs the tree's credentials.");
  const folder = TreeFolder.of(options.treeId);
  if (!folder || !fits(folder)) refuse("The credentials are invalid: they match no tree.");
  bindCaller(folder, options.ctx, options.forkLineage);
  return open(folder, options.callerId as string, options);
};
