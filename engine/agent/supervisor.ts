// One shell's children in one open session: launches them, follows them, joins them and delivers each
// result once. Every step is recorded, so a later supervisor carries on wherever this one stops.
import { setMaxListeners } from "node:events";
import { existsSync } from "node:fs";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import { type Engine, openEngine, type Operation } from "../engine.ts";
import { toFault } from "../fault.ts";
import { childFolder, homeFolder, openHome } from "../home.ts";
import type { Lease } from "../lineage/agent-run.ts";
import type { AgentChild } from "../lineage/agent-transactions.ts";
import { Store } from "../lineage/store.ts";
import { keepingThreads } from "../pool/threads.ts";
import { expire } from "../replica/prune.ts";
import { DEFAULT_SETTINGS, type Settings } from "../settings/settings.ts";
import { conclude } from "./conclude.ts";
import { resultFile } from "./files.ts";
import { follow } from "./follow.ts";
import { type Followed, FollowedChildren } from "./followed.ts";
import { Gate } from "./gate.ts";
import { joinFinished } from "./join-finished.ts";
import { admitChild } from "./launch.ts";
import { LeaseHolder } from "./lease.ts";
import { markAsOwner } from "./ownership.ts";
import { type ChildPlan, type Parent, settingsOf } from "./plan.ts";
import { processOf } from "./processes.ts";
import { bookSpend, entriesAbout } from "./receipts.ts";
import { readReport, type Report } from "./report.ts";
import { isLetter, type Letter, SessionInbox } from "./session-inbox.ts";
import { postRows } from "./status.ts";
import { closeChild } from "./stop.ts";
import { Tasks } from "./tasks.ts";
import { giveOrder, type Order, type Receipt } from "./wire.ts";

/** After a failure of the store itself, such as a full disk, a step is tried again this much later. */
const RETRY_MS = 10_000;
/** How long an order waits for a child to start, and for its run to be aborted. */
const START_MS = 30_000;
const ABORT_MS = 5000;

interface Consumer {
  /** Stored with each child. A session has at most one supervisor of a name. */
  readonly name: string;
  /** Its results may be awaited inside a tool call, so its joins cannot wait for that call to end. */
  readonly awaitedInTools?: boolean;
  /**
   * Takes a result, and returns the message to put in the session, if any. If it throws or the process
   * dies first, it is called again with the same result; the session still gets one message.
   */
  receive(report: Report): Letter | undefined | Promise<Letter | undefined>;
}

/** A mistake in the settings is reported at the next launch, and must not hold up a result. */
function sparesOf(ctx: ExtensionContext): Pick<Settings, "spares"> {
  try {
    return settingsOf(ctx);
  } catch {
    return DEFAULT_SETTINGS;
  }
}

export class Supervisor {
  readonly home = openHome(homeFolder());
  readonly #pi: ExtensionAPI;
  readonly #ctx: ExtensionContext;
  readonly #consumer: Consumer;
  readonly #engine: Engine = openEngine(this.home);
  readonly #holder = new LeaseHolder(this.home);
  readonly #session: string;
  /** Whose children it looks after, each with the promise that they have been taken over. */
  readonly #owners = new Map<string, Promise<void>>();
  readonly #listening: Promise<void>;
  readonly #gate: Gate;
  readonly #inbox: SessionInbox;
  readonly #children = new FollowedChildren(this.home, (rows) => {
    if (this.#closing.signal.aborted) return;
    postRows(this.#pi, { source: this.#holder.lease.token, rows });
    this.#inbox.wake();
  });
  /** Work on children that have ended. Results wait for all of it, so that they share a turn. */
  readonly #settling = new Tasks();
  /** Everything that closing must wait for. */
  readonly #tasks = new Tasks();
  readonly #closing = new AbortController();
  readonly #closed = Promise.withResolvers<undefined>();
  readonly #spares: Pick<Settings, "spares">;
  /** Settles once the children of earlier processes have been taken over. */
  readonly ready: Promise<void>;

  /** It closes with the session. `starting` is true while Pi has yet to read its first prompt. */
  constructor(pi: ExtensionAPI, ctx: ExtensionContext, consumer: Consumer, starting: boolean) {
    this.#pi = pi;
    this.#ctx = ctx;
    this.#consumer = consumer;
    this.#spares = sparesOf(ctx);
    this.#session = ctx.sessionManager.getSessionId();
    setMaxListeners(0, this.#closing.signal);
    // Pi calls these in order: the gate opens, the joins behind it finish, and the inbox takes their results.
    this.#gate = new Gate(pi, ctx, consumer.awaitedInTools === true);
    pi.on("turn_end", async () => {
      if (!this.#gate.heldByUser) await this.#settling.drained();
      // What has just settled is posted a few promises later, and must not miss this turn.
      await nextTurn();
    });
    this.#inbox = new SessionInbox(pi, ctx, () => this.#children.expecting(), starting);
    pi.on("session_shutdown", () => this.#close());
    this.#listening = this.#holder.listen();
    this.ready = this.attend(this.#session);
  }

  /** Takes over the children of an owner, as it does those of its session. */
  attend(owner: string): Promise<void> {
    const adopted =
      this.#owners.get(owner) ?? this.#tasks.add(this.#listening.then(() => this.#adopt(owner)));
    this.#owners.set(owner, adopted);
    return adopted;
  }

  run<Value>(operation: Operation<Value>): Promise<Value> {
    return this.#tasks.add(this.#engine.runPromise(operation));
  }

  /** Runs a join or an undo between the session's tool calls. Gives `undefined` if the session closes first. */
  changeFiles<Value>(operation: Operation<Value>): Promise<Value | undefined> {
    return this.#gate.between(() => this.run(operation));
  }

  /** Resolves once the child is recorded and the parent's files are snapshotted. Its Pi starts afterwards. */
  launch(plan: ChildPlan, parent: Parent): Promise<AgentChild> {
    const { owner = this.#session } = plan;
    if (owner === this.#session) markAsOwner(this.#pi, this.#ctx, this.#consumer.name);
    const admitted = this.attend(owner).then(async () => {
      const { child, start } = await this.run(admitChild(plan, parent, this.#addressOf(owner)));
      this.#track(child, this.run(start));
      return child;
    });
    return this.#tasks.add(admitted);
  }

  /** As `giveOrder`, but it waits for a child that is still starting, and for an interrupt to take effect. */
  async order(id: string, order: Order): Promise<Receipt> {
    const within = (ms: number): AbortSignal =>
      AbortSignal.any([this.#closing.signal, AbortSignal.timeout(ms)]);
    await this.#children.until(id, within(START_MS), ({ standing }) => standing);
    const receipt = await giveOrder(this.home, id, order);
    if (order.type === "interrupt" && receipt.busy)
      await this.#children.until(id, within(ABORT_MS), ({ standing }) => standing?.rest);
    return receipt;
  }

  /** Puts a passing notice in the session. Unlike a result, it is lost if the session closes first. */
  notify(letter: Letter): void {
    this.#inbox.post(letter).catch((error) => this.#complain(toFault(error).message));
  }

  #addressOf(owner: string): { owner: string; consumer: string; lease: Lease } {
    return { owner, consumer: this.#consumer.name, lease: this.#holder.lease };
  }

  async #adopt(owner: string): Promise<void> {
    const { adopted, rivals } = await this.run(
      Store.use((store) => store.run("adopt", this.#addressOf(owner))),
    );
    for (const child of adopted) this.#track(child, undefined);
    const takeOver = async (): Promise<void> => {
      // The socket of a killed process closes a moment before the process counts as gone.
      await sleep(100);
      for (const each of this.#owners.keys()) await this.#adopt(each);
    };
    for (const rival of rivals) this.#holder.watch(rival, () => this.#background(takeOver));
  }

  #track(child: AgentChild, start: Promise<AgentChild> | undefined): void {
    const tracked = this.#children.add(child);
    const adopted = start === undefined;
    const seeThrough = async (): Promise<void> => {
      const starting = start;
      start = undefined;
      if (starting) this.#children.update(tracked, { child: await starting });
      await this.#follow(tracked, adopted);
      if (!tracked.child.agent.delivered && !this.#closing.signal.aborted)
        await this.#deliver(tracked, adopted);
      if (!tracked.child.agent.delivered) return;
      await this.run(closeChild(child.id, this.#spares));
      await this.run(Effect.ignore(expire));
    };
    this.#background(() => keepingThreads(seeThrough));
  }

  async #follow(tracked: Followed, adopted: boolean): Promise<void> {
    const process = tracked.child.agent.ending ? undefined : await processOf(this.home, tracked.child);
    if (!process) return;
    const child = { home: this.home, id: tracked.child.id, process };
    await follow(child, this.#closing.signal, (news) => {
      if (news.type === "status")
        return this.#children.update(tracked, { activity: news.activity, below: news.below });
      this.#children.update(tracked, { standing: news });
      if (news.results > 0) this.#background(() => this.#deliverTasks(tracked, adopted));
    });
  }

  /** Delivers each task result that a persistent child has written and its owner lacks. */
  #deliverTasks(tracked: Followed, adopted: boolean): Promise<void> {
    const { id } = tracked.child;
    const deliver = async (): Promise<void> => {
      let task = tracked.child.agent.reported ?? 0;
      while (existsSync(resultFile(childFolder(this.home, id), ++task))) {
        if (!(await this.#handOver(await this.run(readReport(id, task)), adopted))) return;
        await this.#mark(tracked, { reported: task });
      }
    };
    return (tracked.reporting = Promise.resolve(tracked.reporting).then(deliver, deliver));
  }

  async #deliver(tracked: Followed, adopted: boolean): Promise<void> {
    const endedBefore = adopted && tracked.child.agent.ending !== undefined;
    const report = await this.#settling.add(this.#settle(tracked));
    await this.#settling.drained();
    await this.#deliverTasks(tracked, adopted);
    if (report && (await this.#handOver(report, endedBefore))) await this.#mark(tracked, { delivered: true });
  }

  async #mark(tracked: Followed, marks: { reported: number } | { delivered: true }): Promise<void> {
    const { id } = tracked.child;
    this.#children.update(tracked, {
      child: await this.run(Store.use((store) => store.run("markRun", { id, ...marks }))),
    });
  }

  /** Adds a result's cost and message to the session, unless it holds them. Gives false if the session closes first. */
  async #handOver(report: Report, maybeElsewhere: boolean): Promise<boolean> {
    const { signal } = this.#closing;
    const earlier = signal.aborted ? [] : await entriesAbout(this.#ctx, report.child.id, maybeElsewhere);
    if (signal.aborted) return false;
    bookSpend(this.#pi, report, earlier);
    const letter = await Promise.race([this.#consumer.receive(report), this.#closed.promise]);
    if (signal.aborted) return false;
    if (!letter || earlier.some((entry) => isLetter(entry, letter))) return true;
    return (await Promise.race([this.#inbox.post(letter).then(() => true), this.#closed.promise])) ?? false;
  }

  /** Ends the record, then joins the child's work or saves it. */
  async #settle(tracked: Followed): Promise<Report | undefined> {
    const { id } = tracked.child;
    const child = await this.run(conclude(id));
    this.#children.update(tracked, { child, below: [] });
    if (child.agent.ending?.outcome !== "answered") {
      // Work that cannot be saved stays in its checkout, and the parent must still hear of the failure.
      await this.run(Effect.ignore(closeChild(id, this.#spares)));
    } else if (child.state === "finished" && child.mode === "worktree") {
      if (!(await this.changeFiles(joinFinished(child, this.#ctx.cwd, this.#spares.spares))))
        return undefined;
    }
    const report = await this.run(readReport(id));
    this.#children.update(tracked, { child: report.child });
    return report;
  }

  #complain(message: string): void {
    if (this.#ctx.hasUI) this.#ctx.ui.notify(message, "error");
    else console.error(message);
  }

  /** Runs a step that may be repeated, until it succeeds or the session closes. */
  #background(step: () => Promise<void>): void {
    const { signal } = this.#closing;
    const persist = async (): Promise<void> => {
      for (let told = false; !signal.aborted; told = true) {
        try {
          return await step();
        } catch (error) {
          if (!told && !signal.aborted)
            this.#complain(`pi-replicate: ${toFault(error).message} It will try again.`);
          await sleep(RETRY_MS, undefined, { signal }).catch(() => {});
        }
      }
    };
    void this.#tasks.add(persist());
  }

  /** Children keep running. A join that has begun is finished, and the rest waits for the session to reopen. */
  async #close(): Promise<void> {
    this.#inbox.close();
    this.#closing.abort();
    this.#closed.resolve(undefined);
    this.#gate.close();
    await this.#tasks.drained();
    try {
      for (const owner of this.#owners.keys())
        await this.run(Store.use((store) => store.run("releaseLease", this.#addressOf(owner))));
    } finally {
      this.#holder.close();
      await this.#engine.dispose();
    }
  }
}
