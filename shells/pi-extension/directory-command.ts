import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { thisChild } from "../../engine/agent/brief.ts";
import { Fault, toFault } from "../../engine/fault.ts";

const MODES = {
  worktree: "New copies work in their own checkouts, and their changes are merged back.",
  shared: "New copies work in this folder. Their changes show at once, and nothing undoes them.",
};

async function chooseDirectory(given: string, ctx: ExtensionContext): Promise<void> {
  if (thisChild()) throw new Fault("invalid", "A copy follows the settings of the session that started it.");
  if (!ctx.isProjectTrusted()) {
    throw new Fault(
      "invalid",
      'This project is not trusted, so its settings are ignored. Trust it, or set "directoryMode" in replicate.json in Pi\'s agent directory.',
    );
  }
  const [{ settingsOf }, { saveSetting }] = await Promise.all([
    import("../../engine/agent/plan.ts"),
    import("../../engine/settings/save.ts"),
  ]);
  const mode =
    given ||
    (await ctx.ui.select(
      `Where should new copies work? (now: ${settingsOf(ctx).directoryMode})`,
      Object.keys(MODES),
    ));
  if (mode === undefined) return;
  if (mode !== "worktree" && mode !== "shared")
    throw new Fault("invalid", "Use /replica-directory shared or /replica-directory worktree.");
  const file = saveSetting(ctx.cwd, "directoryMode", mode);
  if (settingsOf(ctx).directoryMode === mode)
    return ctx.ui.notify(`${MODES[mode]} Saved in ${file}.`, "info");
  ctx.ui.notify(
    `Saved in ${file}, but copies keep their own checkouts while your own settings say "join": "review".`,
    "warning",
  );
}

export function registerDirectoryCommand(pi: ExtensionAPI): void {
  pi.registerCommand("replica-directory", {
    description: "Choose where new copies work: worktree or shared",
    getArgumentCompletions: (prefix) =>
      Object.entries(MODES)
        .filter(([mode]) => mode.startsWith(prefix))
        .map(([mode, description]) => ({ value: mode, label: mode, description })),
    handler: (given, ctx) =>
      chooseDirectory(given.trim(), ctx).catch((error) => ctx.ui.notify(toFault(error).message, "error")),
  });
}
