// A stand-in for Herdr's server. It really runs each pane's command, though on pipes rather than a terminal.
import { execFileSync, spawn } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename } from "node:path";
import { terminateTree } from "../../engine/platform/process-tree.ts";
import { identify } from "../../engine/platform/process.ts";

function refuse(code) {
  throw Object.assign(new Error(code.replaceAll("_", " ")), { refusal: code });
}

/** `answer(request)` gives Herdr's reply. Panes start with `serverEnv`, and are told of `socket`. */
export function herdrStandIn(socket, serverEnv, input) {
  const panes = new Map();
  let serial = 0;
  let focused;

  const all = () => [...panes.values()];
  const inWorkspace = (workspace) => all().filter(({ tab }) => tab.workspace === workspace);
  const inTab = (tab) => all().filter((pane) => pane.tab === tab);
  const tabs = () => [...new Set(all().map(({ tab }) => tab))];
  const workspaces = () => [...new Set(tabs().map(({ workspace }) => workspace))];
  const paneBy = (id) => panes.get(id) ?? refuse("pane_not_found");
  const tabBy = (id) => tabs().find((tab) => tab.id === id) ?? refuse("tab_not_found");
  const workspaceBy = (id) =>
    workspaces().find((workspace) => workspace.id === id) ?? refuse("workspace_not_found");

  const status = { agent_status: "unknown" };
  const paneInfo = (pane) => ({
    ...status,
    pane_id: pane.id,
    terminal_id: `term_${pane.id}`,
    tab_id: pane.tab.id,
    workspace_id: pane.tab.workspace.id,
    label: pane.label,
    focused: pane === focused,
    revision: 0,
  });
  const tabInfo = (tab) => ({
    ...status,
    tab_id: tab.id,
    workspace_id: tab.workspace.id,
    number: 1,
    label: tab.label ?? "1",
    focused: tab === focused?.tab,
    pane_count: inTab(tab).length,
  });
  const workspaceInfo = (workspace) => ({
    ...status,
    workspace_id: workspace.id,
    number: 1,
    label: workspace.label ?? "workspace",
    focused: workspace === focused?.tab.workspace,
    pane_count: inWorkspace(workspace).length,
    tab_count: tabs().filter((tab) => tab.workspace === workspace).length,
    active_tab_id: inWorkspace(workspace)[0].tab.id,
    worktree: workspace.worktree,
  });
  const rootOf = (pane) => ({
    workspace: workspaceInfo(pane.tab.workspace),
    tab: tabInfo(pane.tab),
    root_pane: paneInfo(pane),
  });

  function startTab(workspace, { command, cwd, label, env }, tabLabel, focus) {
    const tab = { id: `${workspace.id}:t${++serial}`, workspace, label: tabLabel };
    const id = `${workspace.id}:p${++serial}`;
    const [program, ...args] = command ?? ["/bin/sh"];
    const own = { HERDR_WORKSPACE_ID: workspace.id, HERDR_TAB_ID: tab.id, HERDR_PANE_ID: id };
    const child = spawn(program, args, {
      cwd: cwd && existsSync(cwd) ? cwd : homedir(),
      env: {
        ...serverEnv,
        ...env,
        TERM: "xterm-256color",
        HERDR_ENV: "1",
        HERDR_SOCKET_PATH: socket,
        ...own,
      },
      stdio: ["pipe", "ignore", "ignore"],
      detached: true,
    });
    const pane = { id, tab, label, child, process: identify(child.pid) };
    child.stdin.on("error", () => {});
    // Without a terminal, Pi reads its input to the end before it starts.
    if (command && !input) child.stdin.end();
    child.on("exit", () => panes.delete(id));
    panes.set(id, pane);
    if (focus || !focused) focused = pane;
    return pane;
  }

  const startWorkspace = ({ cwd, label, focus, worktree }) =>
    startTab({ id: `w${++serial}`, label, worktree }, { cwd }, undefined, focus);

  async function close(pane) {
    panes.delete(pane.id);
    if (pane.process) await terminateTree(pane.process, 250);
  }

  function openCheckout(path, primary, label, focus) {
    const worktree = {
      repo_key: primary,
      repo_name: basename(primary),
      repo_root: primary,
      checkout_path: path,
      is_linked_worktree: path !== primary,
    };
    const open = all().find(({ tab }) => tab.workspace.worktree?.checkout_path === path);
    return { ...rootOf(open ?? startWorkspace({ cwd: path, label, focus, worktree })), already_open: !!open };
  }

  const methods = {
    ping: () => ({ type: "pong", version: "0.8.2", protocol: 20 }),
    "workspace.create": (params) => ({ type: "workspace_created", ...rootOf(startWorkspace(params)) }),
    "workspace.list": () => ({ type: "workspace_list", workspaces: workspaces().map(workspaceInfo) }),
    "workspace.get": ({ workspace_id }) => ({
      type: "workspace_info",
      workspace: workspaceInfo(workspaceBy(workspace_id)),
    }),
    "tab.get": ({ tab_id }) => ({ type: "tab_info", tab: tabInfo(tabBy(tab_id)) }),
    "pane.get": ({ pane_id }) => ({ type: "pane_info", pane: paneInfo(paneBy(pane_id)) }),
    "pane.list": ({ workspace_id }) => ({
      type: "pane_list",
      panes: (workspace_id ? inWorkspace(workspaceBy(workspace_id)) : all()).map(paneInfo),
    }),
    "pane.rename": ({ pane_id, label }) => ({
      type: "pane_info",
      pane: paneInfo(Object.assign(paneBy(pane_id), { label })),
    }),
    "pane.process_info": ({ pane_id }) => ({
      type: "pane_process_info",
      process_info: { pane_id, shell_pid: paneBy(pane_id).child.pid },
    }),
    "pane.send_text"({ pane_id, text }) {
      paneBy(pane_id).child.stdin.write(text);
      return { type: "ok" };
    },
    "worktree.open"({ cwd, path, label, focus }) {
      if (!existsSync(`${cwd}/.git`)) refuse("not_git_worktree");
      const list = execFileSync("git", ["worktree", "list", "--porcelain", "-z"], { cwd, encoding: "utf8" });
      const [primary, ...linked] = list
        .split("\0")
        .flatMap((line) => /^worktree (.*)/s.exec(line)?.[1] ?? []);
      if (realpathSync(cwd) !== primary) refuse("linked_worktree_source");
      if (!linked.includes(realpathSync(path))) refuse("worktree_not_found");
      openCheckout(primary, primary);
      const worktree = {
        path,
        label,
        is_bare: false,
        is_detached: false,
        is_prunable: false,
        is_linked_worktree: true,
      };
      return {
        type: "worktree_opened",
        ...openCheckout(realpathSync(path), primary, label, focus),
        worktree,
      };
    },
    async "layout.apply"({ tab_id, workspace_id, tab_label, focus, root }) {
      if (tab_id && workspace_id) refuse("invalid_target");
      const replaced = tab_id ? inTab(tabBy(tab_id)) : [];
      const workspace = tab_id ? tabBy(tab_id).workspace : workspaceBy(workspace_id);
      const { id, tab } = startTab(workspace, root, tab_label, focus || replaced.includes(focused));
      await Promise.all(replaced.map(close));
      const layout = {
        workspace_id: workspace.id,
        tab_id: tab.id,
        zoomed: false,
        focused_pane_id: id,
        root: { ...root, pane_id: id },
      };
      return { type: "layout_apply", layout };
    },
    "pane.move"({ pane_id, destination: { tab_id, target_pane_id }, focus }) {
      const pane = paneBy(pane_id);
      const previous = {
        previous_pane_id: pane_id,
        previous_tab_id: pane.tab.id,
        previous_workspace_id: pane.tab.workspace.id,
      };
      if (panes.get(target_pane_id)?.tab !== tabBy(tab_id)) refuse("target_pane_not_found");
      pane.tab = tabBy(tab_id);
      if (focus) focused = pane;
      const place = { workspace_id: pane.tab.workspace.id, tab_id, focused_pane_id: target_pane_id };
      const target_layout = {
        ...place,
        zoomed: false,
        area: { x: 0, y: 0, width: 80, height: 24 },
        panes: [],
        splits: [],
      };
      return {
        type: "pane_move",
        move_result: {
          ...previous,
          changed: true,
          pane: paneInfo(pane),
          target_layout,
          focused_pane_id: target_pane_id,
        },
      };
    },
    async "pane.close"({ pane_id }) {
      const pane = paneBy(pane_id);
      const { worktree } = pane.tab.workspace;
      // As with confirm_close off: the last pane of a main checkout takes its whole group with it.
      const closesGroup =
        worktree?.is_linked_worktree === false && inWorkspace(pane.tab.workspace).length === 1;
      const group = all().filter(({ tab }) => tab.workspace.worktree?.repo_key === worktree?.repo_key);
      await Promise.all((closesGroup ? group : [pane]).map(close));
      return { type: "ok" };
    },
  };

  return {
    async answer({ id, method, params }) {
      try {
        return { id, result: await (methods[method] ?? refuse("invalid_request"))(params) };
      } catch (error) {
        return { id, error: { code: error.refusal ?? "internal_error", message: error.message } };
      }
    },
    stop: () => Promise.all(all().map(close)),
  };
}
