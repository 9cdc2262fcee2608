import { execFileSync } from "node:child_process";
import { privateSocketPath } from "../../engine/platform/private-socket.ts";
import { scratch } from "./repo.ts";

/** A private tmux server with one pane. `env` is what a program in that pane finds; `serverEnv` is added to the server's own. */
export function startTmux(serverEnv = {}) {
  const socket = privateSocketPath(scratch(), "tmux");
  const tmux = (...args) =>
    execFileSync("tmux", ["-u", "-f", "/dev/null", "-S", socket, ...args], {
      encoding: "utf8",
      stdio: "pipe",
      env: { ...process.env, SHELL: "/bin/sh", ...serverEnv },
    }).trimEnd();
  const [pane, pid] = tmux("new-session", "-dP", "-F", "#{pane_id} #{pid}", "-x", "120", "-y", "40").split(
    " ",
  );
  return {
    socket,
    tmux,
    pane,
    env: { TMUX: `${socket},${pid},0`, TMUX_PANE: pane, TERM: "screen" },
    stop: () => void tmux("kill-server"),
  };
}
