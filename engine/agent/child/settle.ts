// When a child begins, and when and how it ends.
import type {
  ExtensionAPI,
  ExtensionCommandContext,
  ExtensionContext,
} from "@earendil-works/pi-coding-agent";
import { toFault } from "../../fault.ts";
import { CHILD_COMMAND } from "../brief.ts";
import type { Order } from "../wire.ts";
import { firstMessage } from "./instructions.ts";
import type { Life } from "./life.ts";
import { trackPendingWork } from "./pending-work.ts";
import { prepareChild } from "./prepare.ts";
import { judge, type Verdict } from "./verdict.ts";

/** An idle child looks again after this long, in case a hand-off was missed. It limits no work. */
const IDLE_MS = 10_000;
/** Nobody can see a child that rests without a pane, so it ends once its parent has been closed this long. */
const ABANDONED_MS = 60 * 60 * 1000;

/** The results of a persistent child's tasks have gone before. */
const STOPPED: Verdict = { outcome: "answered", answer: "It was stopped between tasks." };
const ABANDONED: Verdict = {
  outcome: "cancelled",
  error: "It had no task, and its parent had been closed for an hour.",
};

export function runToEnding(pi: ExtensionAPI, life: Life): void {
  /** Undefined while the session is not open: Pi's objects throw once it has closed. */
  let session: ExtensionContext | undefined;
  /** A prompt has been sent, and Pi looks idle until its run starts. */
  let expectingRun = false;
  /** The run that is being aborted was interrupted by an order. */
  let interrupting = false;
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
      if (session?.isIdle()) interrupting = false;
      consider();
    }, IDLE_MS).unref();
    if (isWorking(session)) return;
    const { persistent } = life.brief;
    if (life.task && !life.paused) {
      if (!life.autoExit && !persistent && life.question === undefined) return;
      const verdict = judge(session, life);
      const mayGoOn = verdict.outcome === "answered" || verdict.outcome === "empty";
      if (mayGoOn && hasPendingWork()) return;
      if (!persistent) return end(session, verdict);
      life.meter.read(session);
      life.report({ ...verdict, spend: life.meter.total });
    }
    // A person's own turn in a specialist's pane is no task.
    if (!life.task) life.rest = "idle";
    if (life.finishing) end(session, STOPPED);
    else if (life.rest && session.mode !== "tui" && life.aloneMs >= ABANDONED_MS) end(session, ABANDONED);
  }

  function isWorking(ctx: ExtensionContext): boolean {
    return expectingRun || !ctx.isIdle() || ctx.hasPendingMessages();
  }

  function say(text: string): void {
    expectingRun = true;
    life.rest = undefined;
    pi.sendUserMessage(text, { deliverAs: "steer" });
    consider();
  }

  function obey(ctx: ExtensionContext, order: Order): boolean {
    const working = isWorking(ctx);
    const busy = working || life.finishing || (life.task !== undefined && !life.paused);
    if (order.type === "interrupt") {
      // A run that has yet to start is aborted as it does.
      interrupting = working;
      if (!ctx.isIdle()) ctx.abort();
      if (!working && life.paused) life.rest = "interrupted";
      return working;
    }
    if (order.type === "finish") {
      life.finishing = true;
      setImmediate(consider);
    } else if (order.type === "say" || !busy) {
      const task = { text: order.text, since: ctx.sessionManager.getLeafId() as string };
      if (!life.task || (order.type === "task" && life.brief.persistent)) life.task = task;
      life.question = undefined;
      say(order.text);
    }
    return busy;
  }

  function stopIfOverBudget(ctx: ExtensionContext): void {
    life.meter.read(ctx);
    const error = life.meter.overBudget();
    if (error) end(ctx, { outcome: "cancelled", error });
  }

  function bind(ctx: ExtensionContext): void {
    life.bind({
      obey: (order) => obey(ctx, order),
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
  pi.on("agent_start", (_event, ctx) => {
    life.rest = undefined;
    if (life.ended || interrupting) ctx.abort();
  });
  pi.on("turn_start", (_event, ctx) => stopIfOverBudget(ctx));
  pi.on("tool_call", (_event, ctx) => {
    stopIfOverBudget(ctx);
    return life.ended ? { block: true, reason: "This copy has ended." } : undefined;
  });
  pi.on("agent_settled", ({ aborted }, ctx) => {
    if (!life.assigned || life.ended) return;
    expectingRun = false;
    life.paused = aborted && (interrupting || life.brief.outlastsEscape);
    if (life.paused && interrupting) life.rest = "interrupted";
    interrupting = false;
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
    const atEase = ctx.isIdle() && !hasPendingWork();
    if (atEase && !life.task) return end(ctx, STOPPED);
    const finished = atEase && !life.autoExit && !life.brief.persistent;
    end(
      ctx,
      finished ? judge(ctx, life) : { outcome: "interrupted", error: "It was closed before it finished." },
    );
  });
}
