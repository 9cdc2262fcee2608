import { setImmediate as breathe } from "node:timers/promises";

/** Loads the engine in parts. Node compiles an import with all that it needs in one go, which would hold Pi's thread. */
export async function preloadEngine(): Promise<void> {
  const parts = [
    () => import("./attempt.ts"),
    () => import("../engine.ts"),
    () => import("../settings/settings.ts"),
    () => import("./supervisor.ts"),
  ];
  for (const load of parts) await breathe().then(load as () => Promise<unknown>);
}
