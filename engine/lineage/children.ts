// Children's records and their indexes, inside a transaction.
import { createHash } from "node:crypto";
import * as Schema from "effect/Schema";
import { Fault, toFault } from "../fault.ts";
import { agentIndexes } from "./agent-run.ts";
import { Child } from "./child.ts";
import { canMove } from "./state.ts";
import type { Key, Tables } from "./tables.ts";

const decodeChild = Schema.decodeUnknownSync(Child);

/** Paths can outgrow LMDB's keys, so the index holds a digest. */
export function repositoryIndex(repository: string): Key {
  return ["repository", createHash("sha1").update(repository).digest("hex")];
}

function indexesOf(child: Child): Key[] {
  return [
    ["state", child.state],
    ["name", child.name.slice(0, 200)],
    child.checkout ? repositoryIndex(child.checkout.repository) : ["placeless"],
    ...(child.agent ? agentIndexes(child.agent) : []),
  ].map((key) => ["index", ...key, child.id]);
}

export function findChild(tables: Tables, id: string): Child | undefined {
  const stored = tables.get(["child", id]);
  try {
    return stored === undefined ? undefined : decodeChild(stored);
  } catch (error) {
    throw new Fault(
      "corrupt",
      `The record of copy ${id} is damaged: ${toFault(error).message}\nRun "replicate recover" in each repository.`,
    );
  }
}

export function getChild(tables: Tables, id: string): Child {
  const child = findChild(tables, id);
  if (!child) throw new Fault("missing", `No copy has the id ${id}.`);
  return child;
}

/** The children with an index entry that starts with `index`, oldest first. */
export function childrenUnder(tables: Tables, index: Key): Child[] {
  return tables
    .range(["index", ...index])
    .map(({ key }) => getChild(tables, String(key.at(-1))))
    .sort((a, b) => a.createdAt - b.createdAt);
}

export function removeChild(tables: Tables, id: string): Child | undefined {
  const child = findChild(tables, id);
  for (const key of child ? [["child", id], ...indexesOf(child)] : []) tables.remove(key);
  return child;
}

/** The only way to store a record, so every change of state passes the state machine. */
export function putChild(tables: Tables, child: Child): Child {
  const before = removeChild(tables, child.id);
  if (before && !canMove(before.state, child.state)) {
    throw new Fault("busy", `${child.name} is ${before.state}, so it cannot become ${child.state}.`);
  }
  const stored = decodeChild({ ...child, updatedAt: Date.now() });
  tables.put(["child", child.id], stored);
  for (const key of indexesOf(stored)) tables.put(key, true);
  return stored;
}

export function updateChild(tables: Tables, id: string, change: Partial<Child>): Child {
  return putChild(tables, { ...getChild(tables, id), ...change });
}
