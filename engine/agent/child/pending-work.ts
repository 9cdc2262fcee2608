import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { descendantsOf } from "../../platform/process-tree.ts";
import { isAlive, thisProcess } from "../../platform/process.ts";
import { watchTree } from "../status.ts";
import type { Life } from "./life.ts";

/** Any extension may emit `{ id, running }` here, to keep a child open while its own work goes on. */
export const WORK_CHANNEL = "pi-replicate:work:v1";

/**
 * Returns whether the child still has descendants or reported work. A tool reports a background process
 * by a `pid` in its result's details. The end of such a process calls no `changed`: its extension is
 * expected to start a turn with the outcome.
 */
export function trackPendingWork(pi: ExtensionAPI, life: Life, changed: () => void): () => boolean {
  const reported = new Set<unknown>();
  let descendants = 0;

  watchTree(pi, (rows) => {
    descendants = rows.filter(({ rest }) => !rest).length;
    if (descendants === 0) changed();
  });
  pi.events.on(WORK_CHANNEL, (data) => {
    const { id, running } = data as { id: unknown; running: boolean };
    if (running) reported.add(id);
    else if (reported.delete(id)) changed();
  });
  pi.on("tool_result", async ({ details }) => {
    const pid = (details as { pid?: unknown } | undefined)?.pid;
    const job = typeof pid === "number" && (await descendantsOf(thisProcess())).find((id) => id.pid === pid);
    if (job) for (const id of [job, ...(await descendantsOf(job))]) life.jobs.add(id);
  });

  return () => {
    for (const job of life.jobs) if (!isAlive(job)) life.jobs.delete(job);
    return descendants + reported.size + life.jobs.size > 0;
  };
}
