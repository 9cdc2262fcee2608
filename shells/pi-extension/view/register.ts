// What the views need at Pi's start. The widget and /replicas load on first use.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { thisChild } from "../../../engine/agent/brief.ts";
import { type Row, watchTree } from "../../../engine/agent/status.ts";
import type { Supervisor } from "../../../engine/agent/supervisor.ts";
import { toFault } from "../../../engine/fault.ts";
import { inert } from "../../../engine/text.ts";
import { CHANGE_MESSAGE, RESULT_MESSAGE } from "../tool.ts";
import { changeCard, resultCard } from "./cards.ts";
import { SHORTCUT } from "./marks.ts";

/** Call it before anything that can post rows. */
export function registerViews(
  pi: ExtensionAPI,
  supervise: (ctx: ExtensionContext) => Promise<Supervisor>,
): void {
  let rows: readonly Row[] = [];
  /** Set while a session is open in a terminal. */
  let session: ExtensionContext | undefined;
  let showRows: ((rows: readonly Row[]) => void) | undefined;
  let browsing = false;

  async function updateWidget(): Promise<void> {
    if (!session || (!showRows && rows.length === 0)) return;
    const { liveWidget } = await import("./widget.ts");
    if (session) (showRows ??= liveWidget(session))(rows);
  }

  async function browse(ctx: ExtensionContext): Promise<void> {
    if (ctx.mode !== "tui")
      return ctx.ui.notify(
        "/replicas needs Pi's terminal interface. Use `replicate list` in a shell.",
        "warning",
      );
    if (browsing) return;
    browsing = true;
    try {
      const { browseReplicas } = await import("./browse.ts");
      await browseReplicas(pi, ctx, await supervise(ctx), {
        rows: () => rows,
        notify: (text, level) => session?.ui.notify(text, level),
      });
    } catch (error) {
      session?.ui.notify(inert(toFault(error).message), "error");
    } finally {
      browsing = false;
    }
  }

  pi.on("session_start", (_event, ctx) => {
    session = ctx.mode === "tui" ? ctx : undefined;
    void updateWidget();
  });
  pi.on("session_shutdown", () => void (session = undefined));
  watchTree(pi, (latest) => {
    rows = latest;
    void updateWidget();
  });
  pi.registerMessageRenderer(RESULT_MESSAGE, resultCard);
  pi.registerMessageRenderer(CHANGE_MESSAGE, changeCard);
  // Pi shows a user's message as it is, and in a copy's pane that message is a task that a model wrote.
  if (thisChild())
    pi.registerMarkdownTransformer(inert, {
      messageTypes: ["user", "assistant", "assistant-thinking", "custom", "summary"],
    });
  const description = "Watch, steer, review and cancel this session's copies";
  pi.registerCommand("replicas", { description, handler: (_given, ctx) => browse(ctx) });
  pi.registerShortcut(SHORTCUT, { description, handler: browse });
}
