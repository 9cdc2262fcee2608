// Finding and ending a child's processes.
import { appendFile, readFile } from "node:fs/promises";
import { childFolder, privateFolder } from "../home.ts";
import type { AgentChild } from "../lineage/agent-transactions.ts";
import { markedProcesses } from "../platform/marked-processes.ts";
import { descendantsOf, terminateTree } from "../platform/process-tree.ts";
import { isAlive, type ProcessId } from "../platform/process.ts";
import { CHILD_VARIABLE } from "./brief.ts";
import { childFile, closeClaim } from "./files.ts";

/** The child's process. Without a placement, a launcher that died may still have started one. */
export async function processOf(home: string, { id, agent }: AgentChild): Promise<ProcessId | undefined> {
  return agent.placement?.process ?? closeClaim(privateFolder(childFolder(home, id)));
}

/** Ends the child's process and all that it started, orphans included. Returns whether they are all gone. */
export async function killProcesses(home: string, child: AgentChild): Promise<boolean> {
  const pi = await processOf(home, child);
  // One that outlives Pi leaves the tree, and may lack the mark. Only this list lets a later attempt find it.
  const list = childFile(childFolder(home, child.id), "signalled");
  const below = pi ? (await descendantsOf(pi)).filter(({ pid }) => pid !== process.pid) : [];
  const lines = below.map((id) => `${JSON.stringify(id)}\n`).join("");
  // A full disk must not prevent the kill, and may leave half a line.
  if (lines) await appendFile(list, lines, { mode: 0o600 }).catch(() => {});
  const stopped = !pi || (await terminateTree(pi));
  const listed = (await readFile(list, "utf8").catch(() => "")).match(/\{[^{}]*\}/g) ?? [];
  const left = [
    ...listed.map((line): ProcessId => JSON.parse(line)).filter(isAlive),
    ...(await markedProcesses(CHILD_VARIABLE, child.id)),
  ];
  return (await Promise.all(left.map((orphan) => terminateTree(orphan)))).every(Boolean) && stopped;
}
