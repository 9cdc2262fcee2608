// What Pi loads at its start. The engine is imported only on first use, or for a session that has copies.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { thisChild } from "../../engine/agent/brief.ts";
import { captureConversation } from "../../engine/agent/conversation.ts";
import { ownsChildren } from "../../engine/agent/ownership.ts";
import { preloadEngine } from "../../engine/agent/preload.ts";
import { isApproved } from "../../engine/agent/project.ts";
import { guardStaleWrites } from "../../engine/agent/stale-writes.ts";
import type { Supervisor } from "../../engine/agent/supervisor.ts";
import { foldersOf, wantsDelegation } from "../../engine/settings/files.ts";
import { registerDirectoryCommand } from "./directory-command.ts";
import { checkRequest, CONSUMER, TOOL } from "./tool.ts";
import { callRenderers } from "./view/cards.ts";
import { registerViews } from "./view/register.ts";
import { type Toolkit, useToolkit } from "./view/toolkit.ts";

let replicas: Promise<typeof import("./replicas.ts")> | undefined;
const loadReplicas = (): NonNullable<typeof replicas> =>
  (replicas ??= preloadEngine().then(() => import("./replicas.ts")));

export default function replicate(pi: ExtensionAPI, toolkit: Toolkit): void {
  useToolkit(toolkit);
  let approved = false;
  let supervisor: Supervisor | undefined;

  async function supervise(ctx: ExtensionContext, starting = false): Promise<Supervisor> {
    const { superviseReplicas } = await loadReplicas();
    return (supervisor ??= superviseReplicas(pi, ctx, starting));
  }

  registerViews(pi, supervise);

  pi.on("session_start", async ({ reason }, ctx) => {
    approved = isApproved(ctx);
    if (ownsChildren(ctx, CONSUMER)) await (await supervise(ctx, reason === "startup")).ready;
  });

  // Whether the project's settings count is known only now.
  const stopWaiting = pi.on("session_start", async ({ reason }, ctx) => {
    stopWaiting();
    if (!(thisChild()?.brief.settings.delegation ?? wantsDelegation(foldersOf(ctx)))) return;
    const { offerDelegation } = await import("./delegation/index.ts");
    await offerDelegation(pi, ctx, { approved, starting: reason === "startup" });
  });

  pi.registerTool({
    ...TOOL,
    ...callRenderers,
    async execute(toolCallId, input, signal, _onUpdate, ctx) {
      const request = checkRequest(input);
      const conversation = captureConversation(ctx);
      const { launchReplica } = await loadReplicas();
      signal?.throwIfAborted();
      return launchReplica(pi, ctx, await supervise(ctx), { ...request, conversation, toolCallId, approved });
    },
  });

  guardStaleWrites(pi);
  registerDirectoryCommand(pi);
}
