// Listing and removing managed worktrees, and continuing the conversation in a new one.
import { existsSync } from "node:fs";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import { attempt } from "../../../engine/agent/attempt.ts";
import { captureConversation } from "../../../engine/agent/conversation.ts";
import { handOff } from "../../../engine/agent/hand-off.ts";
import { resolveAsPi } from "../../../engine/agent/invocation.ts";
import { isWithin, realPath } from "../../../engine/agent/real-path.ts";
import { closeChild } from "../../../engine/agent/stop.ts";
import type { Operation } from "../../../engine/engine.ts";
import { Fault } from "../../../engine/fault.ts";
import { readHead } from "../../../engine/git/refs.ts";
import { openRepository } from "../../../engine/git/repository.ts";
import { hostOf } from "../../../engine/hosts/choose.ts";
import type { Checkout, Child } from "../../../engine/lineage/child.ts";
import { Store } from "../../../engine/lineage/store.ts";
import { terminateTree } from "../../../engine/platform/process-tree.ts";
import { isAlive } from "../../../engine/platform/process.ts";
import { Pool } from "../../../engine/pool/pool.ts";
import { childrenAt } from "../../../engine/replica/find.ts";
import { inspectManaged, removeManaged } from "../../../engine/replica/managed.ts";
import { type Reply, reply } from "./reply.ts";
import type { Subagents } from "./subagents.ts";
import { describeWorktree, type WorktreeDetails, worktreeDetails } from "./worktree-state.ts";

type Managed = Child & { readonly checkout: Checkout };

/** Those of this repository, of any repository below this folder, and of this session. */
function worktreesOf(ctx: ExtensionContext): Operation<Managed[]> {
  const [cwd, session] = [realPath(ctx.cwd), ctx.sessionManager.getSessionId()];
  return Effect.gen(function* () {
    const { repository } = yield* childrenAt(cwd);
    return (yield* (yield* Store).run("children", ["repository"])).filter(
      (child): child is Managed =>
        child.mode === "managed" &&
        child.checkout?.present === true &&
        (child.checkout.repository === repository ||
          isWithin(cwd, child.checkout.repository) ||
          child.agent?.owner === session),
    );
  });
}

const UNCOMMITTED = "it has uncommitted work: commit it, or ask to preserve it";

/** `blockers` say why it cannot be removed now. The idle shell in its own kept pane is none. */
function examine(child: Managed): Operation<WorktreeDetails & { id: string; blockers: string[] }> {
  return Effect.gen(function* () {
    const { id, agent, checkout } = child;
    // Its Pi exits a moment after its result.
    if (agent?.ending && !agent.closed) yield* closeChild(id, { spares: 0 });
    const exists = existsSync(checkout.root);
    const state = yield* inspectManaged(child);
    const head = state && (yield* attempt(() => readHead(openRepository(checkout.root))));
    const shell = agent?.placement?.host === "headless" ? undefined : agent?.placement?.pane.root;
    const users = exists ? yield* (yield* Pool).run("usersOf", checkout.root) : [];
    const others = users?.filter((pid) => !(pid === shell?.pid && isAlive(shell)));
    const blockers = [
      agent && !agent.ending
        ? `"${child.name}" is still running there`
        : others?.length !== 0 &&
          `it is in use${others ? ` by process ${others.join(", ")}` : ", for all that is known"}`,
      exists && !state && "Git cannot tell what it holds",
      head && !head.branch && "it is on no branch, so its commits would be lost",
      state?.conflicted ? "it has unresolved conflicts" : state?.clean === false && UNCOMMITTED,
    ];
    return {
      id,
      ...worktreeDetails(checkout, state),
      blockers: blockers.filter((blocker) => typeof blocker === "string"),
    };
  });
}

export async function listWorktrees(
  { supervisor }: Subagents,
  _input: object,
  ctx: ExtensionContext,
): Promise<Reply> {
  const worktrees = await supervisor.run(
    Effect.flatMap(worktreesOf(ctx), (all) => Effect.forEach(all, examine)),
  );
  const lines = worktrees.map(
    (each) =>
      `- ${describeWorktree(each)} ${each.blockers.length > 0 ? `Blocked: ${each.blockers.join("; ")}.` : "It can be removed."}`,
  );
  return reply(lines.join("\n") || "This project has no managed worktrees.", { worktrees });
}

export async function removeWorktree(
  { supervisor }: Subagents,
  { target, preserve = false }: { target: string; preserve?: boolean },
  ctx: ExtensionContext,
): Promise<Reply> {
  const path = realPath(resolveAsPi(target, ctx.cwd));
  const named = (await supervisor.run(worktreesOf(ctx))).filter(
    ({ id, checkout }) => target === id || target === checkout.branch || path === checkout.root,
  );
  const [child, rival] = named;
  if (!child)
    throw new Fault("missing", `No managed worktree of this project has the path, branch or id "${target}".`);
  if (rival)
    throw new Fault(
      "invalid",
      `"${target}" is ambiguous. Give a path: ${named.map(({ checkout }) => checkout.root).join(", ")}.`,
    );
  const { id, agent, checkout } = child;

  const found = await supervisor.run(examine(child));
  const blockers = found.blockers.filter((blocker) => !preserve || blocker !== UNCOMMITTED);
  if (blockers.length > 0)
    throw new Fault("busy", `${checkout.root} stays, because ${blockers.join(", and ")}.`);
  if (agent?.placement && agent.placement.host !== "headless") {
    await supervisor.run(hostOf(agent.placement).close(agent.placement));
    // A pane's shell leaves the folder only some time after the pane has closed.
    await terminateTree(agent.placement.pane.root);
  }
  await supervisor.run(removeManaged(id, { preserve }));
  const preserved = found.clean === false;
  const text = `Removed ${checkout.root}. The branch ${checkout.branch} stays${preserved ? ", with a new commit that holds the uncommitted work" : ""}.`;
  return reply(text, { status: "removed", path: checkout.root, branch: checkout.branch, preserved });
}

export async function continueInWorktree(
  subagents: Subagents,
  branch: string,
  task: string,
  ctx: ExtensionContext,
): Promise<Reply> {
  const request = { branch, task, conversation: captureConversation(ctx) };
  const { cwd } = await subagents.supervisor.run(handOff(request, subagents.parent(ctx)));
  return reply(
    `This conversation continues in ${cwd}, on the branch ${branch}. Uncommitted changes stay here, and so does this session.`,
  );
}
