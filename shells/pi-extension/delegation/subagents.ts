// One session's subagents: the supervisor that they share, the last steps of a launch, and finding one by name.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { childFile } from "../../../engine/agent/files.ts";
import { captureParent, type ChildPlan, type Parent } from "../../../engine/agent/plan.ts";
import { type Row, watchTree } from "../../../engine/agent/status.ts";
import { Supervisor } from "../../../engine/agent/supervisor.ts";
import { builtFile } from "../../../engine/built-file.ts";
import { Fault } from "../../../engine/fault.ts";
import { childFolder } from "../../../engine/home.ts";
import { chooseHost } from "../../../engine/hosts/choose.ts";
import type { AgentChild } from "../../../engine/lineage/agent-transactions.ts";
import { newChildId } from "../../../engine/lineage/new-child.ts";
import { Store } from "../../../engine/lineage/store.ts";
import { inertLine } from "../../../engine/text.ts";
import { type Config, loadConfig } from "./config.ts";
import { CHILD_TOOLS, CONSUMER } from "./declarations.ts";
import { resultMessage } from "./messages.ts";
import { watchForSilence } from "./notices.ts";
import { type Profile, profileOf } from "./profile.ts";

const MAX_NAME_LENGTH = 100;
const OWN_TOOLS = Object.keys(CHILD_TOOLS);

export interface Target {
  readonly id?: string;
  readonly name?: string;
}

function checkedName(given: string): string {
  const name = inertLine(given.trim());
  if (name && name.length <= MAX_NAME_LENGTH) return name;
  throw new Fault("invalid", `Give the subagent a name of 1 to ${MAX_NAME_LENGTH} characters.`);
}

/** Every subagent may ask for help, and only one that does not end by itself can say that it is done. */
function withOwnTools({ only, deny = [] }: Profile["tools"], saysDone: boolean): Profile["tools"] {
  return {
    only: only && [...new Set([...only, ...OWN_TOOLS])],
    deny: saysDone ? deny : [...deny, "subagent_done"],
  };
}

/** An allowlist on the parent's command line binds its children too, and must not hide those tools. */
function flagsForOwnTools({ invocation }: Parent): string[] {
  const list = invocation.flags.findLast(([name]) => name === "--tools")?.[1];
  return list && !/^[+-]/.test(list) ? ["--tools", [list, ...OWN_TOOLS].join()] : [];
}

export class Subagents {
  readonly pi: ExtensionAPI;
  readonly #ctx: ExtensionContext;
  readonly #approved: boolean;
  readonly #starting: boolean;
  #supervisor: Supervisor | undefined;
  #rows: readonly Row[] = [];
  #launches: Promise<unknown> = Promise.resolve();
  #warned = false;

  constructor(pi: ExtensionAPI, ctx: ExtensionContext, approved: boolean, starting: boolean) {
    this.pi = pi;
    this.#ctx = ctx;
    this.#approved = approved;
    this.#starting = starting;
    watchTree(pi, (rows) => (this.#rows = rows));
  }

  get supervisor(): Supervisor {
    if (this.#supervisor) return this.#supervisor;
    const supervisor: Supervisor = new Supervisor(
      this.pi,
      this.#ctx,
      { name: CONSUMER, receive: (report) => resultMessage(report, supervisor) },
      this.#starting,
    );
    watchForSilence(this.pi, this.#ctx, supervisor);
    return (this.#supervisor = supervisor);
  }

  config(): Config {
    const config = loadConfig();
    if (config.warning && !this.#warned) this.#ctx.ui.notify(config.warning, "warning");
    this.#warned = true;
    return config;
  }

  parent(ctx: ExtensionContext): Parent {
    return captureParent(this.pi, ctx, this.#approved);
  }

  sessionFile(id: string): string {
    return childFile(childFolder(this.supervisor.home, id), "session");
  }

  row(id: string): Row | undefined {
    return this.#rows.find((row) => row.id === id);
  }

  record(id: string): Promise<AgentChild> {
    return this.supervisor.run(Store.use((store) => store.run("agentChild", id)));
  }

  /** A session's subagents, oldest first. */
  async ownedBy(owner: string = this.#ctx.sessionManager.getSessionId()): Promise<AgentChild[]> {
    const children = await this.supervisor.run(Store.use((store) => store.run("agents", ["owner", owner])));
    return children.filter(({ agent }) => agent.consumer === CONSUMER);
  }

  async specialists(): Promise<AgentChild[]> {
    return (await this.ownedBy()).filter((child) => profileOf(child).persistent && !child.agent.ending);
  }

  /** A name means the one running subagent that has it, or else the last that had it. */
  async find({ id, name }: Target): Promise<AgentChild> {
    if (!id && !name) throw new Fault("invalid", "Give the subagent's id or name.");
    await this.#launches;
    const all = await this.ownedBy();
    const running = (children: AgentChild[]): AgentChild[] => children.filter(({ agent }) => !agent.ending);
    const list = (children: AgentChild[]): string =>
      children.map((child) => `${child.name} (${child.id})`).join(", ");
    const named = all.filter((child) => (id ? child.id === id.trim() : child.name === name?.trim()));
    if (running(named).length > 1)
      throw new Fault("invalid", `The name "${name}" is ambiguous. Give an id: ${list(running(named))}.`);
    const found = running(named)[0] ?? named.at(-1);
    if (found) return found;
    throw new Fault(
      "missing",
      `This session has no subagent "${id || name}". Running now: ${list(running(all)) || "none"}.`,
    );
  }

  /** Launches take turns, so that two calls in one batch cannot both pass a check that only one should. */
  inTurn<Value>(launch: () => Promise<Value>): Promise<Value> {
    const launched = this.#launches.then(launch);
    this.#launches = launched.catch(() => {});
    return launched;
  }

  /** `advice` tells the caller how to do without a person. */
  async launch(plan: ChildPlan, profile: Profile, parent: Parent, advice: string): Promise<AgentChild> {
    const name = checkedName(plan.name);
    const { layout, maxSpecialists } = this.config();
    const { persistent, interactive } = profile;
    const { hasPane } = await this.supervisor.run(
      chooseHost(parent.settings.host, parent.env, parent.interactive),
    );
    if (interactive && !hasPane) {
      throw new Fault(
        "unsupported",
        `"${name}" is interactive, but there is no pane where a person could type to it. ${advice}, or have the user run Pi inside tmux or Herdr.`,
      );
    }
    if (persistent && (await this.specialists()).length >= maxSpecialists) {
      throw new Fault(
        "limit",
        `At most ${maxSpecialists} specialists may be kept (persistent.maxAgents). Use one through subagent_send, or close one with subagent_stop.`,
      );
    }
    const id = newChildId();
    return this.supervisor.launch(
      {
        ...plan,
        id,
        name,
        data: profile,
        persistent,
        thinking: profile.thinking,
        // Without a pane, nobody could prompt one that forgot to say that it was done.
        autoExit: plan.autoExit || !hasPane,
        tools: withOwnTools(profile.tools, !plan.autoExit && !persistent),
        pane: { layout, keep: plan.workspace === "shared" ? undefined : "always" },
        extensions: [builtFile("delegation/child-tools.js")],
        flags: flagsForOwnTools(parent),
        env: { PI_SUBAGENT_ID: id },
      },
      parent,
    );
  }
}
