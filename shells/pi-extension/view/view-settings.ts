import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { settingsOf } from "../../../engine/agent/plan.ts";
import { DEFAULT_SETTINGS, type Settings } from "../../../engine/settings/settings.ts";

/** A mistake in the settings is reported at the next launch, and must not keep anyone from stopping a copy. */
export function viewSettings(ctx: ExtensionContext): Settings {
  try {
    return settingsOf(ctx);
  } catch {
    return DEFAULT_SETTINGS;
  }
}
