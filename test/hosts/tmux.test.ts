import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, expect, onTestFinished, test } from "vitest";
import { isAlive } from "../../engine/platform/process.ts";
import { scratch } from "../support/repo.ts";
import { startTmux } from "../support/tmux.ts";
import { close, hostIn, open, probe, until } from "./fixture.ts";

let server;
beforeEach(() => void (server = startTmux()));
afterEach(() => server.stop());

const panes = (format) => server.tmux("list-panes", "-a", "-F", format).split("\n");

test("a child gets a terminal in the parent's session, and can open panes itself", async () => {
  server.tmux("new-session", "-d", "-s", "newer");
  const child = await probe(hostIn(server.env));
  const grandchild = await open(hostIn(child.seen.env));
  expect(child.seen.terminal).toBe(true);
  expect(panes("#{pane_id} #{session_name}")).toEqual(
    expect.arrayContaining([`${child.pane.id} 0`, `${grandchild.pane.id} 0`]),
  );
});

test("a pane that remain-on-exit kept is closed, but not once the user has reused it", async () => {
  server.tmux("set", "-g", "remain-on-exit", "on");
  const [dead, reused] = await Promise.all([1, 2].map(() => open(hostIn(server.env), { command: ["true"] })));
  await until(() => expect(panes("#{pane_dead}")).toEqual(["0", "1", "1"]));
  server.tmux("respawn-pane", "-t", reused.pane.id, "sleep 600");
  await close(dead);
  await close(reused);
  expect(panes("#{pane_id}")).toEqual([server.pane, reused.pane.id]);
});

test("closing a child spares a pane that the user split from it", async () => {
  const child = await open(hostIn(server.env));
  const own = server.tmux("split-window", "-dP", "-F", "#{pane_id}", "-t", child.pane.id);
  await close(child);
  expect(panes("#{pane_id}")).toEqual([server.pane, own]);
});

test("a title cannot restyle the status line", async () => {
  const { pane } = await open(hostIn(server.env), { title: "a#[fg=red]b##[bold]c" });
  expect(server.tmux("display", "-p", "-t", pane.id, "#{window_name}")).not.toContain("#[");
});

test("a runtime that cannot replace a process still starts the child", async () => {
  const { execPath } = process;
  onTestFinished(() => void (process.execPath = execPath));
  process.execPath = join(scratch(), "runtime");
  const script = `#!/bin/sh\nexec '${execPath}' --import 'data:text/javascript,delete process.execve' "$@"\n`;
  writeFileSync(process.execPath, script, { mode: 0o755 });

  const child = await open(hostIn(server.env), { command: ["sh", "-c", "echo $$ $PPID >&2; read line"] });
  await until(() => expect(child.log()).toBe(`${child.process.pid} ${child.pane.root.pid}\n`));
  server.tmux("send-keys", "-t", child.pane.id, "Enter");
  await until(() => expect(isAlive(child.pane.root)).toBe(false));
});
