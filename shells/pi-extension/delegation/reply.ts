import type { AgentToolResult } from "@earendil-works/pi-coding-agent";
import { Fault } from "../../../engine/fault.ts";
import { inert } from "../../../engine/text.ts";

export type Reply = AgentToolResult<object> & { readonly content: [{ type: "text"; text: string }] };

/** A replica declares the same tools as its parent, to share its cached prompt, even those that it may not use. */
export function notForCopies(): Fault {
  return new Fault("invalid", "A copy cannot use this tool. Say in your summary what you need.");
}

export function reply(text: string, details: object = {}): Reply {
  return { content: [{ type: "text", text: inert(text) }], details };
}
