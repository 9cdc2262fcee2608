// A tree's identity and the results that its consumer was given. Its children's states are in the store,
// but attaching is synchronous, and Pi's thread never opens the store. Every file here is written once,
// and kept: a session of any age may hold the credentials.
import { randomUUID } from "node:crypto";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { readIfWritten, writeOnce } from "../../engine/agent/files.ts";
import { homeFolder, privateFolder } from "../../engine/home.ts";
import type { ProcessId } from "../../engine/platform/process.ts";
import type { SubagentChildResult, SubagentTreeMetadata, SubagentTreeResult } from "./api.ts";

export interface Identity {
  readonly callerId: string;
  readonly treeId: string;
  readonly ownershipToken: string;
  readonly callerMetadata: SubagentTreeMetadata;
}

/** Written before the launch. Its id is also the child's id in the store. */
export interface TreeNode {
  readonly nodeId: string;
  readonly parentId: string;
  readonly launchedAt: number;
  readonly metadata: SubagentTreeMetadata;
  readonly worktree: { readonly branch: string; readonly base?: string | undefined } | undefined;
}

/** Where the caller was attached. The one with the highest number holds now. */
export interface Binding {
  readonly process: ProcessId;
  readonly sessionFile: string;
}

interface Files {
  tree: Identity;
  cancelled: true;
  terminal: SubagentTreeResult;
  /** The final callback has succeeded. */
  delivered: true;
  [node: `node-${string}`]: TreeNode;
  [result: `result-${string}`]: SubagentChildResult;
  [binding: `binding-${number}`]: Binding;
}

function treesFolder(): string {
  return join(homeFolder(), "trees");
}

function deepFreeze<Value>(value: Value): Value {
  if (typeof value === "object" && value !== null) Object.values(Object.freeze(value)).forEach(deepFreeze);
  return value;
}

export class TreeFolder {
  readonly path: string;

  constructor(path: string) {
    this.path = path;
  }

  static create(value: unknown): TreeFolder {
    const [callerId, treeId, ownershipToken] = [randomUUID(), randomUUID(), randomUUID()];
    const folder = new TreeFolder(privateFolder(join(treesFolder(), treeId)));
    const callerMetadata = { value, callerId, treeId, ownerId: callerId, nodeId: callerId };
    folder.write("tree", { callerId, treeId, ownershipToken, callerMetadata });
    return folder;
  }

  /** The folder that a tree with this id would have. Any other text is never used as a path. */
  static of(treeId: unknown): TreeFolder | undefined {
    const valid = typeof treeId === "string" && /^[0-9a-f-]{36}$/.test(treeId);
    return valid ? new TreeFolder(join(treesFolder(), treeId)) : undefined;
  }

  file(name: keyof Files): string {
    return join(this.path, `${name}.json`);
  }

  read<Name extends keyof Files>(name: Name): Files[Name] | undefined {
    return deepFreeze(readIfWritten(this.file(name)));
  }

  /** Returns false, and changes nothing, if the file exists. */
  write<Name extends keyof Files>(name: Name, value: Files[Name]): boolean {
    return writeOnce(this.file(name), value);
  }

  /** The first value ever offered for the file. */
  settle<Name extends keyof Files>(name: Name, value: Files[Name]): Files[Name] {
    this.write(name, value);
    return this.read(name) as Files[Name];
  }

  nodes(): TreeNode[] {
    return readdirSync(this.path)
      .flatMap((name) => /^node-(\w+)\.json$/.exec(name)?.[1] ?? [])
      .map((id) => this.read(`node-${id}`) as TreeNode)
      .sort((a, b) => a.launchedAt - b.launchedAt);
  }

  bindings(): Binding[] {
    const found: Binding[] = [];
    for (let next; (next = this.read(`binding-${found.length}`));) found.push(next);
    return found;
  }
}
