import { spawn, spawnSync } from "node:child_process";
import { expect, vi } from "vitest";
import { privateSocketPath } from "../../engine/platform/private-socket.ts";
import { terminateTree } from "../../engine/platform/process-tree.ts";
import { identify } from "../../engine/platform/process.ts";
import { herdrStandIn } from "./herdr-stand-in.ts";
import { send, serve } from "./herdr-wire.ts";
import { checkout, scratch } from "./repo.ts";

export const herdrIsInstalled = () => !spawnSync("herdr", ["--version"]).error;

/** The installed Herdr, with a home, a config and sockets of its own. */
async function realHerdr(serverEnv) {
  const home = checkout(scratch());
  home.write({ "herdr/config.toml": "[update]\nversion_check = false\nmanifest_check = false\n" });
  const socket = privateSocketPath(home.root, "api");
  const folders = {
    HOME: home.root,
    XDG_CONFIG_HOME: home.root,
    XDG_STATE_HOME: home.root,
    XDG_RUNTIME_DIR: home.root,
  };
  const server = spawn("herdr", ["server"], {
    env: { ...serverEnv, ...folders, HERDR_SOCKET_PATH: socket },
    stdio: "ignore",
    detached: true,
  });
  const id = identify(server.pid);
  await vi.waitFor(() => send(socket, { id: "ready", method: "ping", params: {} }), { timeout: 30_000 });
  return { answer: (request) => send(socket, request), stop: () => terminateTree(id) };
}

/**
 * A private Herdr with one focused pane: a stand-in, or with `real` the installed one. `env` is what a program
 * in that pane finds. A function in `overrides` answers for its method instead. `stop` fails the test if any
 * message broke the schema. Without `input`, the stand-in gives each command an empty stdin.
 */
export async function startHerdr({ real = false, serverEnv = {}, input = true } = {}) {
  const socket = privateSocketPath(scratch(), "herdr");
  const environment = { ...process.env, SHELL: "/bin/sh", ...serverEnv };
  const backend = real ? await realHerdr(environment) : herdrStandIn(socket, environment, input);
  const overrides = {};
  const { requests, violations, close } = await serve(socket, (request) =>
    (overrides[request.method] ?? backend.answer)(request),
  );

  async function call(method, params = {}) {
    const { result, error } = await send(socket, { id: "test", method, params });
    if (error) throw new Error(`${method}: ${error.code}`);
    return result;
  }

  const { pane_id, tab_id, workspace_id } = (await call("workspace.create", { cwd: scratch(), focus: true }))
    .root_pane;
  return {
    socket,
    call,
    requests,
    overrides,
    pane: pane_id,
    env: {
      HERDR_ENV: "1",
      HERDR_SOCKET_PATH: socket,
      HERDR_PANE_ID: pane_id,
      HERDR_TAB_ID: tab_id,
      HERDR_WORKSPACE_ID: workspace_id,
    },
    async stop() {
      close();
      await backend.stop();
      expect(violations).toEqual([]);
    },
  };
}

/** The stand-in runs a pane on pipes, and Pi needs a terminal, so the next pane runs under `script`. */
export function giveTerminal({ overrides, call }) {
  overrides["layout.apply"] = async ({ id, method, params }) => {
    delete overrides[method];
    const words = params.root.command;
    const quoted = words.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(" ");
    const script =
      process.platform === "darwin" ? ["/dev/null", ...words] : ["-c", `exec ${quoted}`, "/dev/null"];
    const root = { ...params.root, command: ["script", "-q", ...script] };
    return { id, result: await call(method, { ...params, root }) };
  };
}
