import { hasCode } from "../../fault.ts";
import { isAlive } from "../../platform/process.ts";
import type { PaneServer } from "../pane-host.ts";
import { arrange } from "./arrange.ts";
import { herdrClient } from "./client.ts";

/** That of Herdr 0.8.2. Later protocols add to it. */
const MIN_PROTOCOL = 20;
const PANE_VARIABLES = [
  "HERDR_SOCKET_PATH",
  "HERDR_BIN_PATH",
  "HERDR_WORKSPACE_ID",
  "HERDR_TAB_ID",
  "HERDR_PANE_ID",
];

/** Passes over the failures which mean that a pane, or its whole server, is no more. */
function unlessGone(error: unknown): undefined {
  if (!hasCode(error, "pane_not_found", "workspace_not_found", "ENOENT", "ECONNREFUSED")) throw error;
}

/** The Herdr server at `socket`, as seen from `parentPane`. */
export function herdrServer(socket: string, parentPane: string): PaneServer {
  const call = herdrClient(socket);
  const processIn = (
    pane_id: string,
  ): Promise<{ readonly shell_pid?: number | null | undefined } | undefined> =>
    call("pane.process_info", { pane_id }).then(({ process_info }) => process_info, unlessGone);

  async function remove(pane_id: string): Promise<void> {
    const { workspace_id } = (await call("pane.get", { pane_id })).pane;
    const { pane_count, worktree } = (await call("workspace.get", { workspace_id })).workspace;
    // Closing the last pane of a main checkout would close the workspaces of all its worktrees too.
    if (pane_count > 1 || worktree?.is_linked_worktree !== false) await call("pane.close", { pane_id });
  }

  return {
    name: "herdr",
    socket,
    // Without HERDR_ENV, Herdr's Pi integration reports no session, so a restart has none to resume.
    paneVariables: ({ focus }) => (focus ? [...PANE_VARIABLES, "HERDR_ENV"] : PANE_VARIABLES),
    paneName: async () => (await call("pane.get", { pane_id: parentPane })).pane.label ?? undefined,

    async create(argv, launch) {
      const { version, protocol } = await call("ping", {});
      if (protocol < MIN_PROTOCOL)
        throw new Error(`Herdr ${version} is too old; update it to 0.8.2 or later`);
      return arrange(call, socket, parentPane, argv, launch);
    },

    isRunning: async (id) => (await processIn(id)) !== undefined,
    isOurs: async ({ id, root }) => isAlive(root) && (await processIn(id))?.shell_pid === root.pid,
    remove: (id) => remove(id).catch(unlessGone),
  };
}
