// Real Pi's terminal interface in a private tmux server.
import { onTestFinished, vi } from "vitest";
import { PI_ARGUMENTS } from "../../demo/pi-program.ts";
import { startTmux } from "../support/tmux.ts";

export const HEADLESS = { host: "headless" };

export function terminal(world, { args = ["Go."], width = 120, height = 40, env = {} } = {}) {
  const { tmux, stop } = startTmux({ ...world.env, ...env });
  onTestFinished(stop);
  const size = ["-x", String(width), "-y", String(height)];
  const command = [process.execPath, ...PI_ARGUMENTS, "--session", world.session, ...args];
  const pane = tmux("new-session", "-dP", "-F", "#{pane_id}", ...size, "-c", world.repo.root, ...command);
  const text = () => tmux("capture-pane", "-p", "-t", pane);
  const has = (screen, wanted) =>
    typeof wanted === "string" ? screen.includes(wanted) : wanted.test(screen);
  const when = (test, what) =>
    vi.waitFor(
      () => {
        const screen = text();
        if (!test(screen)) throw new Error(`Waited for ${what} on:\n${screen}`);
        return screen;
      },
      { timeout: 60_000, interval: 50 },
    );
  const shows = (...wanted) => when((screen) => wanted.every((each) => has(screen, each)), wanted);
  const press = (...keys) => void tmux("send-keys", "-t", pane, ...keys);
  return {
    text,
    press,
    /** Waits until the screen holds all these strings and patterns, and returns it. */
    shows,
    lacks: (unwanted) => when((screen) => !has(screen, unwanted), `no ${unwanted}`),
    resize: (columns) => tmux("resize-window", "-t", pane, "-x", String(columns)),
    async type(line) {
      press("-l", line);
      await shows(line);
      press("Enter");
    },
  };
}
