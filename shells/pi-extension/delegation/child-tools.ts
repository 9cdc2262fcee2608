// The two tools by which a subagent ends its own task. They are an extension of their own, because a subagent
// may work in a folder where Pi does not load ours.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { type ThisChild, thisChild } from "../../../engine/agent/brief.ts";
import { assistantIn, entriesSince, textOf } from "../../../engine/agent/transcript.ts";
import { Fault } from "../../../engine/fault.ts";
import { CHILD_TOOLS, CONSUMER } from "./declarations.ts";
import { notForCopies, type Reply, reply } from "./reply.ts";

function ping(self: ThisChild, message: string): Reply {
  if (!message.trim()) throw new Fault("invalid", "The message is empty. Say what you need.");
  self.question = message;
  return { ...reply("Your question is sent when this turn ends. Do nothing more."), terminate: true };
}

/** An earlier message need not be a summary, so one is asked for unless it came with the call. */
function done(self: ThisChild, ctx: ExtensionContext): Reply {
  self.autoExit = true;
  const message = [...entriesSince(ctx, self.brief.boundary.entry)].map(assistantIn).find(Boolean);
  return message && textOf(message)
    ? { ...reply("This session ends with that summary."), terminate: true }
    : reply("Write your summary now. This session ends with it.");
}

export default function childTools(pi: ExtensionAPI): void {
  for (const [name, declaration] of Object.entries(CHILD_TOOLS)) {
    pi.registerTool({
      ...declaration,
      name,
      async execute(_toolCallId, input, _signal, _onUpdate, ctx) {
        const self = thisChild();
        if (self?.brief.consumer !== CONSUMER) throw notForCopies();
        return name === "caller_ping" ? ping(self, (input as { message: string }).message) : done(self, ctx);
      },
    });
  }
}
