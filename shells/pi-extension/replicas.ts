// The part of the extension that needs the engine.
import type { AgentToolResult, ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { assignmentFor } from "../../engine/agent/assignment.ts";
import type { Conversation } from "../../engine/agent/conversation.ts";
import { captureParent } from "../../engine/agent/plan.ts";
import { Supervisor } from "../../engine/agent/supervisor.ts";
import { titleOf } from "../../engine/lineage/child.ts";
import { resultMessage } from "./result-message.ts";
import { CONSUMER } from "./tool.ts";

interface Request {
  readonly name: string;
  readonly task: string;
  readonly conversation: Conversation;
  readonly toolCallId: string;
  readonly approved: boolean;
}

export function superviseReplicas(pi: ExtensionAPI, ctx: ExtensionContext, starting: boolean): Supervisor {
  return new Supervisor(pi, ctx, { name: CONSUMER, receive: resultMessage }, starting);
}

export async function launchReplica(
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  supervisor: Supervisor,
  { approved, ...request }: Request,
): Promise<AgentToolResult<{ id: string; title: string }>> {
  const parent = captureParent(pi, ctx, approved);
  const child = await supervisor.launch(
    {
      ...request,
      assignment: (child) => assignmentFor(child, request.task),
      replica: true,
      workspace: parent.settings.directoryMode,
      autoExit: true,
    },
    parent,
  );
  const sharing =
    child.mode === "shared" ? " It shares your folder, so keep away from the files that it is changing." : "";
  const text = `Started the copy "${child.name}".${sharing} Its result will arrive by itself: carry on with your own part, or end your turn.`;
  return { content: [{ type: "text", text }], details: { id: child.id, title: titleOf(child) } };
}
