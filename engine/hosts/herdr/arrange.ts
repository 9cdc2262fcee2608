// Decides where in Herdr a new pane goes. Only layout.apply starts a command without typing it into a shell,
// and it always makes a whole tab; a split is therefore a new tab whose pane is then moved.
import { realpathSync } from "node:fs";
import type { Launch, Layout } from "../host.ts";
import { type Call, type PaneInfo, Refusal } from "./client.ts";

interface Groups {
  /** The labels of the shared tabs that this process made, by tab id. A label alone proves nothing. */
  readonly tabs: Map<string, string>;
  /** Launches take turns, so that two cannot both take a tab's last place. */
  turn: Promise<unknown>;
}

/** Kept on the global object, because Pi's /reload evaluates this module again. */
function groupsOn(socket: string): Groups {
  const store = globalThis as unknown as Record<symbol, Groups | undefined>;
  return (store[Symbol.for(`pi-replicate:herdr-tabs:${socket}`)] ??= {
    tabs: new Map(),
    turn: Promise.resolve(),
  });
}

/** Starts `argv` in a new pane, where `launch` asks for it, and returns the pane's id. */
export async function arrange(
  call: Call,
  socket: string,
  parentPane: string,
  argv: string[],
  launch: Launch,
): Promise<string> {
  const { title, cwd, checkout, layout, focus = false } = launch;

  /** A `tab_id` replaces that tab; a `workspace_id` adds one. */
  async function startTab(
    target: { tab_id: string } | { workspace_id: string },
    label = title,
  ): Promise<{ pane: string; tab: string }> {
    const root = { type: "pane", command: argv, cwd, label: title };
    const made = (await call("layout.apply", { ...target, tab_label: label, focus, root })).layout;
    return { pane: made.root.pane_id, tab: made.tab_id };
  }

  async function startBeside(
    { pane_id, tab_id, workspace_id }: PaneInfo,
    split: Layout["direction"],
  ): Promise<string> {
    const { pane } = await startTab({ workspace_id });
    const destination = { type: "tab", tab_id, target_pane_id: pane_id, split };
    // The child is already starting. If it cannot be moved, its own tab will do.
    return call("pane.move", { pane_id: pane, destination, focus }).then(
      ({ move_result }) => move_result.pane.pane_id,
      () => pane,
    );
  }

  async function startWorkspace(path: string, primary: string): Promise<string> {
    const { root_pane: shell, already_open } = await call("worktree.open", {
      cwd: primary,
      path,
      label: title,
      focus: false,
    }).catch(async (error) => {
      // Herdr does not group the worktrees of every repository.
      if (!(error instanceof Refusal)) throw error;
      return {
        ...(await call("workspace.create", { cwd, label: title, focus: false })),
        already_open: false,
      };
    });
    if (already_open) return (await startTab({ workspace_id: shell.workspace_id })).pane;
    try {
      return (await startTab({ tab_id: shell.tab_id })).pane;
    } catch (error) {
      await call("pane.close", { pane_id: shell.pane_id }).catch(() => {});
      throw error;
    }
  }

  /** The workspace of the innermost checkout that holds the child's folder. */
  async function checkoutWorkspace(): Promise<string | undefined> {
    const folder = `${realpathSync.native(cwd)}/`;
    return (await call("workspace.list", {})).workspaces
      .map(({ workspace_id, worktree }) => ({ workspace_id, path: worktree?.checkout_path ?? "" }))
      .filter(({ path }) => path && folder.startsWith(`${path}/`))
      .sort((a, b) => b.path.length - a.path.length)[0]?.workspace_id;
  }

  async function startGrouped(
    tabs: Groups["tabs"],
    parent: PaneInfo,
    { direction, maxPerTab }: Layout,
  ): Promise<string> {
    const workspace_id = (await checkoutWorkspace()) ?? parent.workspace_id;
    const { panes } = await call("pane.list", { workspace_id });
    const ours = Map.groupBy(
      panes.filter(({ tab_id }) => tabs.has(tab_id)),
      ({ tab_id }) => tab_id,
    );
    const neighbour = [...ours.values()].find(({ length }) => length < maxPerTab)?.at(-1);
    if (neighbour) return startBeside(neighbour, direction);

    const taken = [...ours.keys()].map((tab) => tabs.get(tab));
    let label = "Agents";
    for (let number = 2; taken.includes(label); number++) label = `Agents ${number}`;
    const { pane, tab } = await startTab({ workspace_id }, label);
    tabs.set(tab, label);
    return pane;
  }

  if (checkout) return startWorkspace(checkout.path, checkout.primary);
  // Asked each time: the user may have moved the parent since its environment was set.
  const parent = (await call("pane.get", { pane_id: parentPane })).pane;
  if (layout?.mode === "split") return startBeside(parent, layout.direction);
  if (layout?.mode !== "grouped") return (await startTab({ workspace_id: parent.workspace_id })).pane;
  const groups = groupsOn(socket);
  const started = groups.turn.then(() => startGrouped(groups.tabs, parent, layout));
  groups.turn = started.catch(() => {});
  return started;
}
