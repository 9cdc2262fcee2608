// One extension's hold on one open session. All the trees that it attaches there share a supervisor.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { WORK_CHANNEL } from "../../engine/agent/child/pending-work.ts";
import type { ChildPlan } from "../../engine/agent/plan.ts";
import { isApproved, savedTrust } from "../../engine/agent/project.ts";
import { realPath } from "../../engine/agent/real-path.ts";
import type { Report } from "../../engine/agent/report.ts";
import { guardStaleWrites } from "../../engine/agent/stale-writes.ts";
import type { Supervisor } from "../../engine/agent/supervisor.ts";
import type { Operation } from "../../engine/engine.ts";
import { Fault } from "../../engine/fault.ts";
import { defaultAgentDir } from "../../engine/settings/files.ts";

export const loadOperations = (): Promise<typeof import("./operations.ts")> => import("./operations.ts");

const sessions = new WeakMap<ExtensionAPI, Session>();

/** The API first meets a session long after its start, so what was made since Pi started shows no approval. */
function wasApproved(ctx: ExtensionContext): boolean {
  const saved = savedTrust(defaultAgentDir(process.env), realPath(ctx.cwd));
  return isApproved(ctx, saved ? Infinity : performance.timeOrigin);
}

export class Session {
  readonly pi: ExtensionAPI;
  readonly ctx: ExtensionContext;
  /** Pi's objects throw once this is false. */
  open = true;
  /** What each owner does with its children's results. */
  readonly #receivers = new Map<string, (report: Report) => Promise<void>>();
  #supervisor: Supervisor | undefined;

  private constructor(pi: ExtensionAPI, ctx: ExtensionContext) {
    this.pi = pi;
    this.ctx = ctx;
    guardStaleWrites(pi);
    pi.on("session_shutdown", () => {
      this.open = false;
      sessions.delete(pi);
    });
  }

  static of(pi: ExtensionAPI, ctx: ExtensionContext): Session {
    const session = sessions.get(pi) ?? new Session(pi, ctx);
    sessions.set(pi, session);
    return session;
  }

  /** Takes over an owner's children, and passes their results to `receive`. */
  async attend(owner: string, receive: (report: Report) => Promise<void>): Promise<void> {
    this.#receivers.set(owner, receive);
    await (await this.#supervise()).attend(owner);
  }

  async launch(plan: ChildPlan): Promise<void> {
    const supervisor = await this.#supervise();
    const { captureParent } = await loadOperations();
    const parent = captureParent(this.pi, this.ctx, wasApproved(this.ctx));
    await supervisor.launch(
      plan.replica ? { ...plan, workspace: parent.settings.directoryMode } : plan,
      parent,
    );
  }

  /** If this process is a child, it does not settle before `work` has. */
  async holdOpen(id: string, work: Promise<void>): Promise<void> {
    const report = (running: boolean): void => {
      if (this.open) this.pi.events.emit(WORK_CHANNEL, { id, running });
    };
    report(true);
    await work.finally(() => report(false));
  }

  /** Runs an operation on the session's engine, or on one of its own once the session has closed. */
  async run<Value>(operation: Operation<Value>): Promise<Value> {
    const { runAlone } = await loadOperations();
    return this.open && this.#supervisor ? this.#supervisor.run(operation) : runAlone(operation);
  }

  /** A mistake in the settings fails a launch, and must not hold up a result. */
  async spares(): Promise<{ spares: number }> {
    const { settingsOf } = await loadOperations();
    try {
      return settingsOf(this.ctx);
    } catch {
      return { spares: 0 };
    }
  }

  complain(message: string): void {
    if (!this.open) return;
    if (this.ctx.hasUI) this.ctx.ui.notify(`pi-replicate: ${message}`, "error");
    else console.error(`pi-replicate: ${message}`);
  }

  async #supervise(): Promise<Supervisor> {
    const { Supervisor } = await loadOperations();
    if (!this.open) throw new Fault("busy", "Its session was closed first.");
    if (this.#supervisor) return this.#supervisor;
    const receive = async (report: Report): Promise<undefined> =>
      void (await this.#receivers.get(report.child.agent.owner)?.(report));
    const consumer = { name: "tree", awaitedInTools: true, receive };
    return (this.#supervisor = new Supervisor(this.pi, this.ctx, consumer, false));
  }
}
