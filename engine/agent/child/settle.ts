// When a child begins, and when and how it ends.
import type {
  ExtensionAPI,
  ExtensionCommandContext,
  ExtensionContext,
} from "@earendil-works/pi-coding-agent";
import { toFault } from "../../fault.ts";
import { CHILD_COMMAND, type FullEnding } from "../brief.ts";
import { assistantIn, entriesSince, textOf } from "../transcript.ts";
import { firstMessage } from "./instructions.ts";
import type { Life } from "./life.ts";
import { trackPendingWork } from "./pending-work.ts";
import { prepareChild } from "./prepare.ts";

/** An idle child looks again after this long, in case a hand-off was missed. It limits no work. */
const IDLE_MS = 10_000;

type Verdict = Omit<FullEnding, "spend">;

/** How the child would end on its latest answer. Exit codes say nothing of this. */
function judge(ctx: ExtensionContext, life: Life): Verdict {
  for (const entry of entriesSince(ctx, life.brief.boundary.entry)) {
    const message = assistantIn(entry);
    if (!message) continue;
    const said = { answer: textOf(message) || undefined, answerEntry: entry.id };
    switch (message.stopReason) {
      case "error":
        return { ...said, outcome: "provider-error", error: `Its model failed: ${message.errorMessage}` };
      case "length":
        return {
          ...said,
          outcome: "provider-error",
          error: "Its answer was cut off at the model's output limit.",
        };
      case "aborted":
        return { ...said, outcome: "interrupted", error: "It was interrupted." };
      default:
        return said.answer
          ? { ...said, outcome: "answered" }
          : { ...said, outcome: "empty", error: "It ended without a summary." };
    }
  }
  return { outcome: "failed-start", error: "Pi started no turn on the assignment." };
}

export function runToEnding(pi: ExtensionAPI, life: Life): void {
  /** Undefined while the session is not open: Pi's objects throw once it has closed. */
  let session: ExtensionContext | undefined;
  /** A prompt has been sent, and Pi looks idle until its run starts. */
  let expectingRun = false;
  let idleTimer: NodeJS.Timeout | undefined;
  const hasPendingWork = trackPendingWork(pi, life, () => setImmediate(consider));

  function end(ctx: ExtensionContext, verdict: Verdict): void {
    if (life.ended) return;
    clearTimeout(idleTimer);
    life.meter.read(ctx);
    life.end({ ...verdict, spend: life.meter.own });
    if (!session) return;
    if (!ctx.isIdle()) ctx.abort();
    ctx.shutdown();
  }

  function consider(): void {
    if (!session || life.ended || !life.assigned) return;
    clearTimeout(idleTimer);
    idleTimer = setTimeout(() => {
      expectingRun = false;
      consider();
    }, IDLE_MS).unref();
    if (!life.autoExit || life.paused) return;
    if (expectingRun || !session.isIdle() || session.hasPendingMessages()) return;
    const verdict = judge(session, life);
    const mayGoOn = verdict.outcome === "answered" || verdict.outcome === "empty";
    if (!mayGoOn || !hasPendingWork()) end(session, verdict);
  }

  function say(text: string): void {
    expectingRun = true;
    pi.sendUserMessage(text, { deliverAs: "steer" });
    consider();
  }

  function stopIfOverBudget(ctx: ExtensionContext): void {
    life.meter.read(ctx);
    const error = life.meter.overBudget();
    if (error) end(ctx, { outcome: "cancelled", error });
  }

  function bind(ctx: ExtensionContext): void {
    life.bind({
      say,
      // A child that has just given its last answer spends no more, and may keep it.
      spent: () => (ctx.isIdle() && !hasPendingWork() ? undefined : stopIfOverBudget(ctx)),
      orphaned: () => end(ctx, { outcome: "cancelled", error: "The copy that started it had ended." }),
    });
  }

  async function begin(ctx: ExtensionCommandContext): Promise<void> {
    try {
      await prepareChild(pi, ctx, life);
      const message = firstMessage(pi, life.brief);
      life.assigned = true;
      say(message);
      bind(ctx);
    } catch (error) {
      end(ctx, { outcome: "failed-start", error: `It could not start: ${toFault(error).message}` });
    }
    // Without a terminal, Pi exits when its prompt returns. Holding it lets a child idle between runs.
    if (ctx.mode !== "tui") await life.untilEnded();
  }

  pi.registerCommand(CHILD_COMMAND, {
    description: "Used by pi-replicate to start and settle this copy",
    handler: async (_arguments, ctx) => (life.assigned ? void setImmediate(consider) : begin(ctx)),
  });

  pi.on("session_start", (_event, ctx) => {
    session = ctx;
    if (!life.assigned) return;
    // After a reload, other extensions have yet to report their work again.
    expectingRun = true;
    bind(ctx);
    consider();
  });
  pi.on("input", () => {
    expectingRun = true;
    return { action: life.ended ? "handled" : "continue" };
  });
  pi.on("agent_start", (_event, ctx) => (life.ended ? ctx.abort() : undefined));
  pi.on("turn_start", (_event, ctx) => stopIfOverBudget(ctx));
  pi.on("tool_call", (_event, ctx) => {
    stopIfOverBudget(ctx);
    return life.ended ? { block: true, reason: "This copy has ended." } : undefined;
  });
  pi.on("agent_settled", ({ aborted }, ctx) => {
    if (!life.assigned || life.ended) return;
    expectingRun = false;
    life.paused = aborted && life.brief.outlastsEscape;
    if (aborted && life.autoExit && !life.paused)
      return end(ctx, { outcome: "interrupted", error: "It was interrupted." });
    // Pi runs this once every other extension has had its chance to start another turn.
    pi.sendUserMessage(`/${CHILD_COMMAND}`, { expandPromptTemplates: true });
  });

  const keepSession = (_event: unknown, ctx: ExtensionContext): { cancel: true } => {
    ctx.ui.notify("A copy stays on its own session. Quit to end it.", "warning");
    return { cancel: true };
  };
  pi.on("session_before_switch", keepSession);
  pi.on("session_before_fork", keepSession);
  pi.on("session_shutdown", ({ reason }, ctx) => {
    session = undefined;
    clearTimeout(idleTimer);
    life.bind(undefined);
    if (reason === "reload") return;
    const finished = !life.autoExit && ctx.isIdle() && !hasPendingWork();
    end(
      ctx,
      finished ? judge(ctx, life) : { outcome: "interrupted", error: "It was closed before it finished." },
    );
  });
}
