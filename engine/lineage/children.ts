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
function replaceChild(tables: Tables, before: Child | undefined, child: Child): Child {
  if (before && !canMove(before.state, child.state)) {
    throw new Fault("busy", `${child.name} is ${before.state}, so it cannot become ${child.state}.`);
  }
  const stored = decodeChild({ ...child, updatedAt: Date.now() });
  tables.put(["child", child.id], stored);
  // Each key that is touched is another page to sync.
  const outdated = new Map((before ? indexesOf(before) : []).map((key) => [key.join("\0"), key]));
  for (const key of indexesOf(stored)) if (!outdated.delete(key.join("\0"))) tables.put(key, true);
  for (const key of outdated.values()) tables.remove(key);
  return stored;
}

export function putChild(tables: Tables, child: Child): Child {
  return replaceChild(tables, findChild(tables, child.id), child);
}

/** `change` may be a function of the record as it stands. */
export function updateChild(
  tables: Tables,
  id: string,
  change: Partial<Child> | ((child: Child) => Partial<Child>),
): Child {
  const before = getChild(tables, id);
  return replaceChild(tables, before, {
    ...before,
    ...(typeof change === "function" ? change(before) : change),
  });
}
