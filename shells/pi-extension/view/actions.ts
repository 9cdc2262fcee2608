// What the keys of /replicas do to a copy. Each gives a sentence for the user, or a question.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import { thisChild } from "../../../engine/agent/brief.ts";
import { cancel } from "../../../engine/agent/stop.ts";
import type { Supervisor } from "../../../engine/agent/supervisor.ts";
import { sendToChild } from "../../../engine/agent/wire.ts";
import type { Operation } from "../../../engine/engine.ts";
import { Fault } from "../../../engine/fault.ts";
import type { Changes } from "../../../engine/join/changes.ts";
import type { AgentChild } from "../../../engine/lineage/agent-transactions.ts";
import type { JoinOutcome } from "../../../engine/lineage/child.ts";
import { Store } from "../../../engine/lineage/store.ts";
import { diff } from "../../../engine/replica/diff.ts";
import { joinAndRetire, type JoinOptions } from "../../../engine/replica/join.ts";
import { asCopy } from "../../../engine/replica/locked.ts";
import { undo } from "../../../engine/replica/undo.ts";
import type { Settings } from "../../../engine/settings/settings.ts";
import { counted } from "../../../engine/text.ts";
import { type ChangeDetails, changeMessage } from "../change-message.ts";
import { isLive } from "./marks.ts";

export interface Reply {
  readonly text: string;
  readonly tone: "success" | "warning" | "error" | "muted";
  /** Makes it a question, and runs if the user says yes. */
  readonly yes?: Step;
}

/** `doing` is shown until `run` has finished. */
export interface Step {
  readonly doing: string;
  run(): Promise<Reply | undefined>;
}

export function canAccept({ fork, state }: AgentChild): boolean {
  return fork !== undefined && !isLive(state) && state !== "finished" && state !== "joined";
}

export function canUndo({ fork }: AgentChild): boolean {
  return fork?.joins.at(-1)?.wrote === true;
}

function conflictIn({ conflicts }: JoinOutcome): string {
  const more = conflicts.length > 1 ? ` and ${conflicts.length - 1} more` : "";
  return `${conflicts[0]?.path}${more}`;
}

type Change = ChangeDetails["change"];

/** The other agent whose files a change would write, unless they are this session's. */
const agentAbove = Effect.fnUntraced(function* (child: AgentChild, change: Change) {
  const copy = yield* asCopy(child);
  const store = yield* Store;
  const joined = copy.fork.joins.at(-1)?.target;
  const above =
    change === "undo"
      ? joined && (yield* store.run("findChild", joined.id))
      : (yield* store.run("route", copy.id)).above;
  return above?.agent && above.id !== thisChild()?.brief.id ? above : undefined;
});

/** Only a copy's own process can keep a change apart from its tool calls. */
const checkTargetAtRest = Effect.fnUntraced(function* (child: AgentChild, change: Change) {
  const above = yield* agentAbove(child, change);
  if (!above || above.agent?.ending) return;
  const advice = "Send it a message, or try again once it has ended.";
  yield* Effect.fail(
    new Fault("busy", `Nothing was changed: ${above.name} is still working in those files. ${advice}`),
  );
});

export class Actions {
  readonly #pi: ExtensionAPI;
  readonly #supervisor: Supervisor;
  readonly #settings: Settings;
  readonly #cwd: string;
  readonly #session: string;

  constructor(
    pi: ExtensionAPI,
    supervisor: Supervisor,
    here: { settings: Settings; cwd: string; session: string },
  ) {
    this.#pi = pi;
    this.#supervisor = supervisor;
    this.#settings = here.settings;
    this.#cwd = here.cwd;
    this.#session = here.session;
  }

  diff({ id }: AgentChild): Promise<Changes> {
    return this.#supervisor.run(diff(id));
  }

  send({ id, name }: AgentChild, text: string): Step {
    return {
      doing: `Sending to ${name}…`,
      run: async () => {
        await sendToChild(this.#supervisor.home, id, text);
        return { text: `Sent. ${name} reads it after its current step.`, tone: "success" };
      },
    };
  }

  /** Descendants stop with them. */
  cancel(children: readonly AgentChild[], what: string): Reply {
    const run = async (): Promise<Reply> => {
      const ends = await Promise.all(
        children.map(({ id }) => this.#supervisor.run(cancel(id, this.#settings))),
      );
      if (ends.includes("unconfirmed"))
        return { text: `Cancelled ${what}, but some processes may still be running.`, tone: "warning" };
      if (!ends.includes("confirmed")) return { text: "Nothing was still running.", tone: "muted" };
      return { text: `Cancelled ${what}. No work was discarded.`, tone: "success" };
    };
    return { text: `Cancel ${what}?`, tone: "warning", yes: { doing: `Cancelling ${what}…`, run } };
  }

  /** The work of a copy that never answered may be half done, so the user is asked first. */
  acceptUnfinished(child: AgentChild): Reply {
    return {
      text: `${child.name} did not finish. Join what it had done?`,
      tone: "warning",
      yes: this.accept(child),
    };
  }

  accept(child: AgentChild, options: JoinOptions = {}): Step {
    const { id, name, agent } = child;
    const into = agent.owner === this.#session ? this.#cwd : undefined;
    const run = async (): Promise<Reply> => {
      const outcome = await this.#change(
        child,
        "join",
        joinAndRetire(id, { ...options, into, spares: this.#settings.spares }),
      );
      const { status, paths, reason } = outcome;
      if (status === "held") {
        return options.force
          ? { text: `${reason}`, tone: "error" }
          : {
              text: `${reason} Join anyway?`,
              tone: "warning",
              yes: this.accept(child, { ...options, force: true }),
            };
      }
      if (status === "conflict" && paths.length === 0) {
        const text = `It conflicts in ${conflictIn(outcome)}, so nothing was written.`;
        return options.markers
          ? { text, tone: "error" }
          : {
              text: `${text} Join with conflict markers?`,
              tone: "warning",
              yes: this.accept(child, { ...options, markers: true }),
            };
      }
      if (status === "conflict")
        return { text: `Joined ${name}. Resolve ${conflictIn(outcome)}.`, tone: "warning" };
      return { text: `Joined ${name}: ${counted(paths.length, "file")} changed.`, tone: "success" };
    };
    return { doing: `Joining ${name} as soon as no tool is running…`, run };
  }

  undo(child: AgentChild): Step {
    const run = async (): Promise<Reply> => {
      const outcome = await this.#change(child, "undo", undo(child.id));
      if (outcome.status === "held") return { text: `Nothing was undone. ${outcome.reason}`, tone: "error" };
      if (outcome.status === "conflict")
        return { text: `Nothing was undone: later edits conflict in ${conflictIn(outcome)}.`, tone: "error" };
      return {
        text: `Undid ${child.name}: ${counted(outcome.paths.length, "file")} changed back.`,
        tone: "success",
      };
    };
    return { doing: `Undoing ${child.name} as soon as no tool is running…`, run };
  }

  /** Changes files between the session's tool calls, and tells the model whose files they are. */
  async #change(child: AgentChild, change: Change, operation: Operation<JoinOutcome>): Promise<JoinOutcome> {
    // Otherwise a model would hear of the change first, and then read a result that denies it.
    if (!child.agent.delivered)
      throw new Fault(
        "busy",
        `The result of ${child.name} has yet to reach its parent. Try again once it has.`,
      );
    const outcome = await this.#supervisor.changeFiles(
      Effect.andThen(checkTargetAtRest(child, change), operation).pipe(
        Effect.tap((outcome) => this.#tellModel(child, change, outcome)),
      ),
    );
    if (!outcome) throw new Fault("busy", "The session closed first, so nothing was changed.");
    return outcome;
  }

  #tellModel(child: AgentChild, change: Change, outcome: JoinOutcome): Operation<void> {
    return Effect.map(agentAbove(child, change), (above) => {
      // A copy that has ended has no model left to tell.
      if (outcome.paths.length > 0 && !above)
        this.#pi.sendMessage(changeMessage(child, change, outcome), { triggerTurn: false });
    });
  }
}
