import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { type Activity, type Row, watchTree } from "../status.ts";
import { subjectOf } from "../transcript.ts";
import { tokensOf } from "../usage.ts";
import type { Life } from "./life.ts";

/** Changes are gathered this long, and output that is merely streaming is reported this rarely. */
const GATHER_MS = 50;
const STREAMING_MS = 1000;

/** Tells whoever is connected what the child is doing, and passes on what its descendants say. */
export function reportStatus(pi: ExtensionAPI, life: Life): void {
  const tools = new Map<string, Pick<Activity, "tool" | "subject">>();
  let phase: Activity["phase"] = life.assigned ? "waiting" : "starting";
  let below: readonly Row[] = [];
  let lastActivity = Date.now();
  let timer: NodeJS.Timeout | undefined;

  const changed = (): void => {
    timer ??= setTimeout(() => {
      timer = undefined;
      const { total } = life.meter;
      const call = [...tools.values()].at(-1) ?? { tool: undefined };
      life.publish({
        type: "status",
        below,
        activity: { phase, ...call, tokens: tokensOf(total), cost: total.cost, lastActivity },
      });
    }, GATHER_MS).unref();
  };
  const active = (ctx: ExtensionContext, now: Activity["phase"] = "working"): void => {
    phase = now;
    lastActivity = Date.now();
    life.meter.read(ctx);
    changed();
  };
  const streaming = (_event: unknown, ctx: ExtensionContext): void => {
    if (Date.now() - lastActivity >= STREAMING_MS) active(ctx);
  };

  watchTree(pi, (rows) => {
    below = rows;
    changed();
  });
  pi.on("turn_start", (_event, ctx) => active(ctx));
  pi.on("agent_settled", (_event, ctx) => active(ctx, "waiting"));
  pi.on("message_update", streaming);
  pi.on("tool_execution_update", streaming);
  pi.on("tool_execution_start", (event, ctx) => {
    tools.set(event.toolCallId, { tool: event.toolName, subject: subjectOf(event.args) });
    active(ctx);
  });
  pi.on("tool_execution_end", (event, ctx) => {
    tools.delete(event.toolCallId);
    active(ctx);
  });
}
