// A mark in the session says that it has launched children, so that no other session loads the engine.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";

const ENTRY = "replicate_owner";

/** A fork or a copy inherits the entry but has a new id, and so owns nothing. */
function markOf(ctx: ExtensionContext, consumer: string): string {
  return `${consumer} ${ctx.sessionManager.getSessionId()}`;
}

export function ownsChildren(ctx: ExtensionContext, consumer: string): boolean {
  const mark = markOf(ctx, consumer);
  return ctx.sessionManager
    .getEntries()
    .some((entry) => entry.type === "custom" && entry.customType === ENTRY && entry.data === mark);
}

export function markAsOwner(pi: ExtensionAPI, ctx: ExtensionContext, consumer: string): void {
  if (!ownsChildren(ctx, consumer)) pi.appendEntry(ENTRY, markOf(ctx, consumer));
}
