// The one path by which any child starts. Children differ only by their `ChildPlan`.
import { basename, dirname } from "node:path";
import * as Effect from "effect/Effect";
import type { Operation } from "../engine.ts";
import { Fault } from "../fault.ts";
import { childFolder, privateFolder } from "../home.ts";
import { chooseHost } from "../hosts/choose.ts";
import type { Host } from "../hosts/host.ts";
import type { Placement } from "../hosts/placement.ts";
import type { Lease } from "../lineage/agent-run.ts";
import type { AgentChild } from "../lineage/agent-transactions.ts";
import { type Child, titleOf } from "../lineage/child.ts";
import { newChild } from "../lineage/new-child.ts";
import { Store } from "../lineage/store.ts";
import { eraseChild, snapshotParent } from "../replica/fork.ts";
import { makeManagedWorktree } from "../replica/managed.ts";
import { type Brief, CHILD_VARIABLE, type Confinement, HOME_VARIABLE, KEY_VARIABLE } from "./brief.ts";
import { additions, commandFor, inheritedEnvironment } from "./command.ts";
import { attempt } from "./attempt.ts";
import { writeSession } from "./conversation.ts";
import { childFile, writeOnceAsync } from "./files.ts";
import { openLedger, overBudget } from "./ledger.ts";
import type { ChildPlan, Parent } from "./plan.ts";
import { realPath } from "./real-path.ts";
import { NOTHING } from "./usage.ts";

export interface Launching {
  readonly child: AgentChild;
  /** Makes the folder and starts Pi. If that fails, the child ends as a failed start. */
  readonly start: Operation<AgentChild>;
}

function confinementOf(child: Child, parent: Parent, home: string): Confinement | undefined {
  const above = parent.self?.brief.guards.confinement;
  if (!child.checkout || !child.fork) return child.mode === "shared" ? above : undefined;
  const { root } = child.fork.target;
  // The prompt names the parent's folder as Pi was given it, which may be through a symlink.
  const asNamed = parent.cwd.slice(0, parent.cwd.length - (realPath(parent.cwd).length - root.length));
  const named = realPath(asNamed) === root ? [asNamed] : [];
  return {
    root: child.checkout.root,
    ancestors: [...new Set([root, ...named, ...(above?.ancestors ?? [])])],
    exempt: home,
  };
}

const startPi = Effect.fnUntraced(function* (
  made: Child,
  checkout: Operation<Child>,
  plan: ChildPlan,
  parent: Parent,
  host: Host,
) {
  const store = yield* Store;
  const folder = yield* attempt(() => privateFolder(childFolder(store.home, made.id)));
  const session = childFile(folder, "session");
  const parentSession = plan.standalone ? undefined : parent.sessionFile;
  const about = { cwd: made.cwd, title: titleOf(made), parentSession };
  const [boundary] = yield* Effect.all(
    [
      attempt(() => writeSession(session, plan.conversation?.entries ?? [], about)),
      Effect.uninterruptible(checkout),
    ],
    { concurrency: 2 },
  );
  const child = yield* store.run("agentChild", made.id);
  const { id, agent, cwd } = child;
  if (agent.stop) return undefined;
  const cacheKey = parent.self?.brief.pin?.cacheKey ?? parent.session;
  const brief: Brief = {
    id,
    parent: agent.parent,
    root: agent.root,
    depth: agent.depth,
    consumer: agent.consumer,
    boundary,
    assignment: plan.assignment(child),
    skills: plan.skills ?? [],
    systemPrompt: plan.systemPrompt,
    tools: plan.tools?.only ?? (plan.replica ? parent.tools : undefined),
    added: additions(plan, parent),
    pin: plan.replica ? { forcedPrompt: plan.conversation?.forcedPrompt, cacheKey } : undefined,
    guards: {
      confinement: confinementOf(child, parent, store.home),
      // Whatever a replica starts works on its branch, or on one that is made from it.
      git: plan.replica || parent.self?.brief.guards.git === true,
      tools: plan.tools ?? (plan.replica ? parent.self?.brief.guards.tools : undefined),
    },
    autoExit: plan.autoExit,
    persistent: plan.persistent === true,
    fallbacks: { models: plan.fallbacks ?? [], thinking: plan.thinking ?? parent.thinking },
    outlastsEscape: host.hasPane && plan.outlastsEscape === true,
    // Nobody watches a nested join. The user reviews its changes with those of the copy that it joins.
    settings: { ...parent.settings, join: child.mode === "worktree" ? "auto" : parent.settings.join },
  };
  yield* attempt(() => writeOnceAsync(childFile(folder, "brief"), brief));
  return yield* host.open({
    title: titleOf(child),
    command: yield* attempt(() => commandFor(child, plan, parent, host, session)),
    cwd,
    env: {
      ...inheritedEnvironment(parent),
      ...plan.env,
      // A relative path would name another store from the child's folder.
      ...(parent.env.REPLICATE_HOME && { REPLICATE_HOME: store.home }),
      PWD: cwd,
      [CHILD_VARIABLE]: id,
      [HOME_VARIABLE]: store.home,
      [KEY_VARIABLE]: parent.apiKey && JSON.stringify(parent.apiKey),
    },
    logFile: childFile(folder, "log"),
    checkout: child.checkout && { path: child.checkout.root, primary: dirname(child.checkout.repository) },
    layout: plan.pane?.layout,
    focus: plan.pane?.focus,
    keepOpen: agent.keepPane !== undefined,
  });
});

/** Gives a stored child its place. `checkout` is the part that need not hold up the caller. A failure leaves nothing. */
function place(
  child: Child,
  { workspace }: ChildPlan,
): Operation<{ child: Child; checkout: Operation<Child> }> {
  if (workspace === "worktree") return snapshotParent(child);
  if (workspace === "shared") {
    return Effect.succeed({
      child,
      checkout: Store.use((store) => store.run("markReady", { id: child.id })),
    });
  }
  return makeManagedWorktree(child, workspace).pipe(
    Effect.map((made) => ({ child: made, checkout: Effect.succeed(made) })),
    Effect.onError(() => Effect.ignore(eraseChild(child))),
  );
}

/**
 * Records a child, and snapshots the parent's files or makes a managed worktree. A failure up to here
 * leaves nothing behind; after it, the child yields exactly one result.
 */
export function admitChild(
  plan: ChildPlan,
  parent: Parent,
  inbox: { owner: string; consumer: string; lease: Lease },
): Operation<Launching> {
  return Effect.gen(function* () {
    const store = yield* Store;
    const { settings, self } = parent;
    const root = self?.brief.root ?? parent.session;
    if (settings.maxCost !== null) {
      const refusal = yield* attempt(() => overBudget(openLedger(store.home, root), settings.maxCost));
      if (refusal) return yield* Effect.fail(new Fault("limit", `${refusal} Do this work yourself.`));
    }
    const host = yield* chooseHost(settings.host, parent.env, parent.interactive);
    const record = newChild({
      id: plan.id,
      name: plan.name,
      origin: parent.name || (yield* host.paneName) || basename(parent.cwd),
      mode: typeof plan.workspace === "string" ? plan.workspace : "managed",
      parentCwd: plan.cwd ?? parent.cwd,
      agent: {
        ...inbox,
        ...(plan.model ?? parent.model),
        task: plan.task,
        root,
        parent: self?.brief.id,
        depth: (self?.brief.depth ?? 0) + 1,
        toolCallId: plan.toolCallId,
        data: plan.data,
        review: settings.join === "review",
        keepPane: host.hasPane ? plan.pane?.keep : undefined,
        launching: true,
        closed: false,
        delivered: false,
      },
    }) as AgentChild;
    const admitted = yield* store.run("admit", {
      child: record,
      maxCopies: settings.maxCopies,
      maxDepth: settings.maxDepth,
    });
    const { id } = admitted;
    const { child, checkout } = yield* place(admitted, plan);
    const failed = ({ message }: Fault): Operation<AgentChild> =>
      store.run("endRun", {
        id,
        ending: { outcome: "failed-start", error: `It could not start: ${message}`, spend: NOTHING },
      });
    const launched = (placement: Placement | undefined): Operation<AgentChild> =>
      store.run("launched", { id, placement });
    const start = Effect.matchEffect(startPi(child, checkout, plan, parent, host), {
      onSuccess: launched,
      onFailure: failed,
    });
    return { child: child as AgentChild, start };
  });
}
