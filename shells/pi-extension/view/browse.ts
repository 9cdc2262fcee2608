import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Row } from "../../../engine/agent/status.ts";
import type { Supervisor } from "../../../engine/agent/supervisor.ts";
import { Actions } from "./actions.ts";
import { Browser } from "./browser.ts";
import { Roster } from "./roster.ts";
import { viewSettings } from "./view-settings.ts";

/** Shows /replicas over the whole terminal until the user closes it. */
export async function browseReplicas(
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  supervisor: Supervisor,
  { rows, notify }: { rows(): readonly Row[]; notify(text: string, level: "info" | "warning"): void },
): Promise<void> {
  await supervisor.ready;
  const roster = new Roster(supervisor, ctx, rows);
  await roster.load();
  if (roster.entries().length === 0)
    return ctx.ui.notify("This session has no copies yet. Ask Pi to replicate itself to start one.", "info");
  const settings = viewSettings(ctx);
  const actions = new Actions(pi, supervisor, {
    settings,
    cwd: ctx.cwd,
    session: ctx.sessionManager.getSessionId(),
  });
  const given = { roster, actions, home: supervisor.home, quietMs: settings.status.quietThresholdMs };
  const stopWatching = await roster.watch();
  // A record may have changed before the watch began.
  roster.stale = true;
  await ctx.ui.custom<void>(
    (tui, theme, _keys, close) => new Browser({ ...given, tui, theme, notify, stopWatching, close }),
    {
      overlay: true,
      overlayOptions: { width: "100%", maxHeight: "100%", anchor: "top-left" },
    },
  );
}
