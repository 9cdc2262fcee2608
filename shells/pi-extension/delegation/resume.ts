// Resuming launches a new child on a copy of an ended one's conversation, so each child still ends once.
import { existsSync } from "node:fs";
import { basename, dirname } from "node:path";
import type { ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Brief } from "../../../engine/agent/brief.ts";
import { childFile, readIfWritten } from "../../../engine/agent/files.ts";
import { resolveAsPi } from "../../../engine/agent/invocation.ts";
import { realPath } from "../../../engine/agent/real-path.ts";
import { readReport } from "../../../engine/agent/report.ts";
import { planForRole } from "../../../engine/agent/roles/role-plan.ts";
import { readEntries } from "../../../engine/agent/transcript.ts";
import { Fault } from "../../../engine/fault.ts";
import type { AgentChild } from "../../../engine/lineage/agent-transactions.ts";
import { CONSUMER } from "./declarations.ts";
import { profileOf } from "./profile.ts";
import { type Reply, reply } from "./reply.ts";
import { referenceTo } from "./routing.ts";
import type { Subagents } from "./subagents.ts";

interface Request {
  readonly sessionPath: string;
  readonly name?: string;
  readonly message?: string;
  readonly autoExit?: boolean;
}

/** A path from before an earlier resumption leads to the latest one, so no turn is left behind. */
async function latestOf(subagents: Subagents, path: string): Promise<AgentChild> {
  const id = basename(dirname(path));
  const isOurs = existsSync(path) && realPath(path) === subagents.sessionFile(id);
  let latest = isOurs ? await subagents.record(id) : undefined;
  if (latest?.agent.consumer !== CONSUMER) {
    throw new Fault(
      "missing",
      `${path} is not the session of a subagent that is on record, so the tools that it may use are unknown. Launch a new subagent.`,
    );
  }
  for (const child of [...(await subagents.ownedBy(latest.agent.owner)), ...(await subagents.ownedBy())]) {
    if (profileOf(child).resumes === latest.id && child.agent.ending?.outcome !== "failed-start")
      latest = child;
  }
  return latest;
}

function checkResumable(child: AgentChild): void {
  const refuse = (why: string): never => {
    throw new Fault("invalid", `"${child.name}" cannot be resumed. ${why}`);
  };
  if (profileOf(child).persistent)
    refuse("It is a specialist: use subagent_send while it lives, and afterwards launch a new one.");
  if (child.checkout)
    refuse(`It had a worktree: launch a new subagent with cwd set to ${child.checkout.root}.`);
  if (!child.agent.ending) refuse(`It is still running, with the id ${child.id}.`);
  if (child.agent.ending?.outcome === "failed-start") refuse("It never started: launch a new subagent.");
}

export function resumeSubagent(
  subagents: Subagents,
  request: Request,
  ctx: ExtensionContext,
  toolCallId?: string,
): Promise<Reply> {
  const parent = subagents.parent(ctx);
  return subagents.inTurn(async () => {
    const earlier = await latestOf(subagents, resolveAsPi(request.sessionPath, ctx.cwd));
    checkResumable(earlier);
    const { sessionFile, model } = await subagents.supervisor.run(readReport(earlier.id));
    const entries: SessionEntry[] = [];
    for await (const entry of readEntries(sessionFile, 0)) entries.push(entry);
    const autoExit = request.autoExit ?? true;
    const task = request.message?.trim() || "Carry on from where you stopped.";
    const child = await subagents.launch(
      {
        ...planForRole(ctx, {
          name: request.name || "Resume",
          task,
          role: undefined,
          model: referenceTo(model),
          cwd: earlier.cwd,
        }),
        // The first line is the session's header.
        conversation: { entries: entries.slice(1), forcedPrompt: undefined },
        systemPrompt: readIfWritten<Brief>(childFile(dirname(sessionFile), "brief"))?.systemPrompt,
        autoExit,
        toolCallId,
      },
      { ...profileOf(earlier), interactive: !autoExit, resumes: earlier.id },
      parent,
      "Resume it with autoExit: true",
    );
    const { id, name } = child;
    return reply(`Resumed "${earlier.name}" as "${name}" (id ${id}). Its result will arrive by itself.`, {
      status: "started",
      id,
      name,
      sessionPath: request.sessionPath,
      sessionFile: subagents.sessionFile(id),
    });
  });
}
