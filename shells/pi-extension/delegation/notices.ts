// Tells the parent of a subagent that has fallen silent. A notice never stops or restarts anything.
import { randomUUID } from "node:crypto";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import prettyMs from "pretty-ms";
import { thisChild } from "../../../engine/agent/brief.ts";
import { settingsOf } from "../../../engine/agent/plan.ts";
import { type Row, watchTree } from "../../../engine/agent/status.ts";
import type { Supervisor } from "../../../engine/agent/supervisor.ts";
import { isResponsive } from "../../../engine/agent/wire.ts";
import { Store } from "../../../engine/lineage/store.ts";
import { inert } from "../../../engine/text.ts";
import { loadConfig } from "./config.ts";
import { CONSUMER } from "./declarations.ts";
import { profileOf } from "./profile.ts";

/** A Pi that is starting has no socket yet, and may be installing packages. */
const START_MS = 120_000;

/** How soon one that has stalled is tried again. */
const RETRY_MS = 2000;

type Notice = "stalled" | "no-progress" | "recovered";

interface Watch {
  row: Row;
  /** Unset while a look is under way. */
  timer?: NodeJS.Timeout | undefined;
  /** The trouble that the parent has been told of. */
  told?: Notice | undefined;
  /** The start of the silence that it was about. */
  since?: number;
}

function wording(
  notice: Notice,
  { name, id, tool, lastActivity, sessionFile }: Row,
  persistent: boolean,
): string {
  const silence = prettyMs(Date.now() - lastActivity, { compact: true, verbose: true });
  const options = `You can wait, or use subagent_interrupt or ${persistent ? "subagent_stop" : "subagent_cancel"}. Session: ${sessionFile}`;
  const text = {
    stalled: `has stalled: its process does not answer. ${options}`,
    "no-progress": `has made no progress for ${silence}, waiting for ${tool ? `its ${tool} call` : "its model"}. ${options}`,
    recovered: "has recovered. Its result will arrive by itself.",
  };
  return inert(`The subagent "${name}" (id ${id}) ${text[notice]}`);
}

export function watchForSilence(pi: ExtensionAPI, ctx: ExtensionContext, supervisor: Supervisor): void {
  const watches = new Map<string, Watch>();
  const isWatched = (watch: Watch): boolean => watches.get(watch.row.id) === watch;

  /** A file that has become invalid is reported by the next launch, and must not stop the watch. */
  function limits(): { quiet: number; hang: number } | undefined {
    try {
      const { notices, hangWarningMinutes } = loadConfig();
      return notices
        ? { quiet: settingsOf(ctx).status.quietThresholdMs, hang: hangWarningMinutes * 60_000 || Infinity }
        : undefined;
    } catch {
      return undefined;
    }
  }

  async function look(watch: Watch): Promise<void> {
    const { id } = watch.row;
    const answers = await isResponsive(supervisor.home, id);
    if (!isWatched(watch)) return;
    const child = await supervisor.run(Store.use((store) => store.run("agentChild", id)));
    if (child.agent.consumer !== CONSUMER || child.agent.stop || !isWatched(watch)) return;
    const { interactive, persistent } = profileOf(child);
    const hang = limits()?.hang;
    if (interactive || !hang) return;
    const { row, told, since } = watch;
    const starting = row.phase === "starting" && Date.now() - row.startedAt < START_MS;
    const hung = row.phase === "working" && Date.now() - row.lastActivity >= hang;
    watch.since = row.lastActivity;
    watch.told = !answers && !starting ? "stalled" : hung ? "no-progress" : undefined;
    if (watch.told !== told || (watch.told === "no-progress" && since !== watch.since)) {
      const status = watch.told ?? "recovered";
      const details = { id: randomUUID(), subagent: id, name: row.name, status };
      supervisor.notify({
        customType: "subagent_status",
        content: wording(status, row, persistent),
        display: true,
        details,
      });
    }
    arm(watch);
  }

  /** Looks when the next limit may have passed. Activity in between only makes that look find nothing. */
  function arm(watch: Watch): void {
    const limit = limits();
    if (!limit) return;
    const untilHung = watch.row.lastActivity + limit.hang - Date.now();
    const next = watch.told === "stalled" ? RETRY_MS : untilHung > 0 ? untilHung : limit.hang;
    lookIn(watch, Math.min(next, limit.quiet, 2 ** 31 - 1));
  }

  function lookIn(watch: Watch, delay: number): void {
    clearTimeout(watch.timer);
    watch.timer = setTimeout(() => {
      watch.timer = undefined;
      // A store that fails here also fails the delivery, which reports it.
      look(watch).catch(() => {});
    }, delay).unref();
  }

  function follow(rows: readonly Row[]): void {
    const own = rows.filter(
      ({ parent, state, rest }) => parent === thisChild()?.brief.id && state === "running" && !rest,
    );
    for (const [id, { timer }] of watches) {
      if (own.some((row) => row.id === id)) continue;
      clearTimeout(timer);
      watches.delete(id);
    }
    for (const row of own) {
      const watch = watches.get(row.id) ?? { row };
      watch.row = row;
      if (!watches.has(row.id)) arm(watch);
      else if (watch.told && watch.timer && watch.since !== row.lastActivity) lookIn(watch, 0);
      watches.set(row.id, watch);
    }
  }

  const stop = watchTree(pi, follow);
  pi.on("session_shutdown", () => {
    stop();
    follow([]);
  });
}
