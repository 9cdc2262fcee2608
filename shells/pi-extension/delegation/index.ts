// Delegation's entry point, loaded only when the setting is on.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";

export async function offerDelegation(
  _pi: ExtensionAPI,
  _ctx: ExtensionContext,
  _start: { approved: boolean; starting: boolean },
): Promise<void> {}
