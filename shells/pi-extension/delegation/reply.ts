import type { AgentToolResult } from "@earendil-works/pi-coding-agent";
import { inert } from "../../../engine/text.ts";

export type Reply = AgentToolResult<object> & { readonly content: [{ type: "text"; text: string }] };

export function reply(text: string, details: object = {}): Reply {
  return { content: [{ type: "text", text: inert(text) }], details };
}
