import * as Effect from "effect/Effect";
import { expect, test } from "vitest";
import { chooseHost } from "../../engine/hosts/choose.ts";

const tmux = { TMUX: "/tmp/a,b,12,0", TMUX_PANE: "%1", TERM: "tmux-256color" };
const herdr = { HERDR_SOCKET_PATH: "/tmp/h", HERDR_PANE_ID: "w1:p1", TERM: "xterm-256color" };

test.each([
  ["auto", "no server", true, "headless", {}],
  ["auto", "tmux", true, "tmux", tmux],
  ["auto", "Herdr", true, "herdr", herdr],
  ["auto", "tmux", false, "headless", tmux],
  ["auto", "tmux inside Herdr", true, "tmux", { ...herdr, ...tmux }],
  ["auto", "Herdr inside tmux", true, "herdr", { ...tmux, ...herdr }],
  ["headless", "tmux", true, "headless", tmux],
  ["tmux", "tmux", false, "tmux", tmux],
  ["herdr", "tmux inside Herdr", true, "herdr", { ...herdr, ...tmux }],
])("%s in %s, interactive: %s, is %s", (setting, _, interactive, name, env) => {
  expect(Effect.runSync(chooseHost(setting, env, interactive)).name).toBe(name);
});

test("a host that the parent is not in is refused", () => {
  expect(() => Effect.runSync(chooseHost("herdr", tmux, true))).toThrow("Start Pi inside herdr");
});
