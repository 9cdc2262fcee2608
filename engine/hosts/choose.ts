import * as Effect from "effect/Effect";
import { Fault } from "../fault.ts";
import { headlessHost } from "./headless.ts";
import { herdrServer } from "./herdr/server.ts";
import type { Environment, Host, HostName } from "./host.ts";
import { paneHost } from "./pane-host.ts";
import type { Placement } from "./placement.ts";
import { tmuxServer } from "./tmux.ts";

const SERVERS = { tmux: tmuxServer, herdr: herdrServer };

/** The host of that name which a process with this environment runs in. */
function surrounding(name: keyof typeof SERVERS, env: Environment): Host | undefined {
  // $TMUX is the socket, the server's pid and a session number, with commas between.
  const [socket, pane] =
    name === "tmux"
      ? [env.TMUX?.replace(/,\d+,-?\d+$/, ""), env.TMUX_PANE]
      : [env.HERDR_SOCKET_PATH, env.HERDR_PANE_ID];
  return socket && pane ? paneHost(SERVERS[name](socket, pane)) : undefined;
}

/** The host for a parent's children, by the `host` setting. `interactive` is whether it shows Pi's terminal interface. */
export function chooseHost(
  setting: HostName | "auto",
  env: Environment,
  interactive: boolean,
): Effect.Effect<Host, Fault> {
  if (setting === "headless" || (setting === "auto" && !interactive)) return Effect.succeed(headlessHost);
  if (setting === "auto") {
    const [tmux, herdr] = [surrounding("tmux", env), surrounding("herdr", env)];
    // When one runs inside the other, $TERM is the inner one's.
    const inner = /^(tmux|screen)/.test(env.TERM ?? "") ? (tmux ?? herdr) : (herdr ?? tmux);
    return Effect.succeed(inner ?? headlessHost);
  }
  const host = surrounding(setting, env);
  if (host) return Effect.succeed(host);
  const advice = `Start Pi inside ${setting}, or set "host" to "auto" in replicate.json.`;
  return Effect.fail(
    new Fault("invalid", `The "host" setting is "${setting}", but Pi is not running in it. ${advice}`),
  );
}

/** The host that holds a stored placement, whichever process asks. */
export function hostOf(placement: Placement): Host {
  if (placement.host === "headless") return headlessHost;
  return paneHost(SERVERS[placement.host](placement.pane.socket, placement.pane.id));
}
