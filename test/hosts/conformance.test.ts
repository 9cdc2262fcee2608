import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import * as Schema from "effect/Schema";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { Placement } from "../../engine/hosts/placement.ts";
import { terminateTree } from "../../engine/platform/process-tree.ts";
import { isAlive } from "../../engine/platform/process.ts";
import { herdrIsInstalled, startHerdr } from "../support/herdr.ts";
import { scratch } from "../support/repo.ts";
import { startTmux } from "../support/tmux.ts";
import { close, hostIn, launchOf, open, probe, run, until } from "./fixture.ts";

/** What the server has, and the parent does not. It would stop any Node that it reached. */
const serverEnv = { ONLY_IN_SERVER: "1", NODE_OPTIONS: "--no-such-option" };
const PANE_VARIABLE = /^(TMUX|TERM|HERDR_|__CF_)/;

function tmux() {
  const server = startTmux(serverEnv);
  const list = (format) => server.tmux("list-panes", "-a", "-F", `#{pane_id}=${format}`).split("\n");
  return {
    ...server,
    paneVariable: "TMUX_PANE",
    titles: () => Object.fromEntries(list("#{window_name}").map((row) => row.split(/=(.*)/, 2))),
    focused: () => server.tmux("display", "-p", "#{pane_id}"),
    rename: (name) => server.tmux("rename-window", "-t", server.pane, name),
    type: (pane, line) => server.tmux("send-keys", "-t", pane, line, "Enter"),
    knowledge: () => list("#{pane_start_command}") + server.tmux("show-environment", "-g"),
  };
}

async function herdr(real) {
  const server = await startHerdr({ real, serverEnv });
  const list = async () => (await server.call("pane.list")).panes;
  return {
    ...server,
    paneVariable: "HERDR_PANE_ID",
    titles: async () =>
      Object.fromEntries((await list()).map(({ pane_id, label }) => [pane_id, label ?? ""])),
    focused: async () => (await list()).find((pane) => pane.focused)?.pane_id,
    rename: (label) => server.call("pane.rename", { pane_id: server.pane, label }),
    type: (pane_id, line) => server.call("pane.send_text", { pane_id, text: `${line}\n` }),
    knowledge: () => JSON.stringify(server.requests),
  };
}

describe.each([
  ["headless", "headless", () => ({ env: {}, knowledge: () => "", stop() {} })],
  ["tmux", "tmux", tmux],
  ["a stand-in for Herdr", "herdr", () => herdr(false)],
  ...(herdrIsInstalled() ? [["the installed Herdr", "herdr", () => herdr(true)]] : []),
])("%s", (_, name, start) => {
  let server;
  let host;
  beforeAll(async () => {
    server = await start();
    host = hostIn(server.env, name);
  });
  afterAll(() => server.stop());

  test("a child gets exactly its arguments, folder and environment", async () => {
    const odd = `it's "#{pid}" #(id) $(id) é ${"x".repeat(100)};`;
    const cwd = join(scratch(), odd);
    mkdirSync(cwd);
    const env = { "odd.name": "a=b\n$HOME 'é'", EMPTY: "", LARGE: "x".repeat(100_000), UNSET: undefined };
    const args = [odd, "", "two\nlines", "-x", "y".repeat(50_000)];
    const logFile = join(scratch(), odd, "log");
    const { seen, process, ...child } = await probe(host, { cwd, env, logFile }, args);

    expect(seen).toMatchObject({ pid: process.pid, cwd: realpathSync(cwd), args });
    expect(Object.fromEntries(Object.entries(seen.env).filter(([key]) => !PANE_VARIABLE.test(key)))).toEqual(
      env,
    );
    expect(isAlive(process)).toBe(true);
    expect([child.host, host.name, host.hasPane]).toEqual([name, name, name !== "headless"]);
  });

  test("a child never passes for the occupant of the parent's pane", async () => {
    const env = { TMUX_PANE: "%99", HERDR_ENV: "1", HERDR_PANE_ID: "w9:p9" };
    const { seen, pane } = await probe(host, { env });
    const { TMUX_PANE, HERDR_ENV, HERDR_PANE_ID } = seen.env;
    expect({ TMUX_PANE, HERDR_ENV, HERDR_PANE_ID }).toEqual(pane ? { [server.paneVariable]: pane.id } : {});
  });

  test("a key reaches no command line, file or server", async () => {
    const key = `key-${crypto.randomUUID()}`;
    const { launch } = await open(host, { env: { PATH: process.env.PATH, API_KEY: key }, keepOpen: true });
    const entries = readdirSync(dirname(launch.logFile), { recursive: true, withFileTypes: true });
    expect(entries.filter((entry) => !entry.isDirectory()).map((entry) => entry.name)).toEqual(["child.log"]);
    const commandLines = execFileSync("ps", ["-Aww", "-o", "args"], { encoding: "utf8", maxBuffer: 1 << 28 });
    expect([commandLines, readFileSync(launch.logFile), server.knowledge()].join().includes(key)).toBe(false);
  });

  test("a child that fails at once leaves its words in a private log, and no pane", async () => {
    const child = await open(host, { command: ["sh", "-c", "echo no model >&2; exit 1"] });
    await until(() => expect([child.log(), isAlive(child.process)]).toEqual(["no model\n", false]));
    expect(statSync(child.launch.logFile).mode & 0o777).toBe(0o600);
    await until(async () => expect((await server.titles?.())?.[child.pane.id]).toBeUndefined());
    await close(child);
  });

  test.each([
    [{ command: ["no-such-program"] }, "no-such-program: no such program"],
    [{ cwd: "/no/such/folder" }, "/no/such/folder"],
    [{ command: ["sh", "a\0b"] }, "NUL"],
  ])("%j is refused before anything starts", async (options, message) => {
    const launch = launchOf(options);
    await expect(run(host.open(launch))).rejects.toThrow(message);
    expect(existsSync(launch.logFile)).toBe(false);
  });

  test("a child outlives its parent's whole process group, and a later process can close it", async () => {
    const script = `import { runPromise, runSync } from "effect/Effect";
      import { chooseHost } from "./engine/hosts/choose.ts";
      const [name, env, launch] = JSON.parse(process.argv[1]);
      console.log(JSON.stringify(await runPromise(runSync(chooseHost(name, env, true)).open(launch))));
      setInterval(() => {}, 1000);`;
    const args = ["--input-type=module", "-e", script, JSON.stringify([name, server.env, launchOf()])];
    const parent = spawn(process.execPath, args, { detached: true, stdio: ["ignore", "pipe", "inherit"] });
    const placement = Schema.decodeUnknownSync(Placement)(JSON.parse(await once(parent.stdout, "data")));
    onTestFinished(() => terminateTree(placement.process, 0));
    process.kill(-parent.pid, "SIGKILL");
    await once(parent, "close");

    expect(isAlive(placement.process)).toBe(true);
    await close(placement);
    await close(placement);
    await until(() => expect(isAlive(placement.process)).toBe(name === "headless"));
  });

  if (name === "headless") return;

  describe("panes", () => {
    test("many open at once, each with its title, and none takes the focus", async () => {
      const titles = ["one ← main", "two ← main", "три ← main"];
      const children = await Promise.all(titles.map((title) => open(host, { title })));
      const shown = await server.titles();
      expect(children.map(({ pane }) => shown[pane.id])).toEqual(titles);
      expect(await server.focused()).toBe(server.pane);
    });

    test.each([
      ["#{pid} #(echo x) #H ## $(id) `id`", "#{pid} #(echo x) #H ## $(id) `id`"],
      ["-t end;", "-t end;"],
      ["\x1b]0;x\x07a\x1b[31m\r\nb\x9d\u202e\0c", "a b c"],
      ["x".repeat(50_000), "x".repeat(120)],
    ])("title %# stays text", async (title, shown) => {
      const { pane } = await open(host, { title });
      expect((await server.titles())[pane.id]).toBe(shown);
    });

    test("a person can type to the child", async () => {
      const child = await open(host, { command: ["sh", "-c", 'read line; echo "$line" >&2'] });
      await server.type(child.pane.id, "hello");
      await until(() => expect(child.log()).toBe("hello\n"));
    });

    test("a kept pane becomes a shell in the child's folder, without its keys, until it is closed", async () => {
      const child = await open(host, { keepOpen: true, env: { PATH: process.env.PATH, API_KEY: "secret" } });
      expect(await terminateTree(child.process)).toBe(true);
      await server.type(child.pane.id, 'echo "key:$API_KEY" >typed');
      await until(() => expect(readFileSync(join(child.launch.cwd, "typed"), "utf8")).toBe("key:\n"));
      await close(child);
      expect((await server.titles())[child.pane.id]).toBeUndefined();
    });

    test("a pane that is not provably ours stays open", async () => {
      const child = await open(host);
      await close({ ...child, pane: { ...child.pane, id: server.pane } });
      await close({ ...child, pane: { ...child.pane, root: { ...child.pane.root, start: "earlier" } } });
      expect(Object.keys(await server.titles())).toEqual(
        expect.arrayContaining([server.pane, child.pane.id]),
      );
    });

    test("the parent's pane has a name once the user gives it one", async () => {
      expect(await run(host.paneName)).toBeUndefined();
      await server.rename("billing ✓");
      expect(await run(host.paneName)).toBe("billing ✓");
    });

    test("a server that has gone is named in the error, and has nothing to close", async () => {
      const socket = join(scratch(), "gone");
      const gone = hostIn({ ...server.env, TMUX: `${socket},1,0`, HERDR_SOCKET_PATH: socket }, name);
      await expect(run(gone.open(launchOf()))).rejects.toThrow(
        new RegExp(`Cannot open a ${name} pane: .*${socket}`),
      );
      expect(await run(gone.paneName)).toBeUndefined();
      const child = await open(host);
      await close({ ...child, pane: { ...child.pane, socket } });
      expect(isAlive(child.process)).toBe(true);
    });

    test("a parent's pane that has gone is an error, not a guess", async () => {
      const lost = hostIn({ ...server.env, TMUX_PANE: "%999", HERDR_PANE_ID: "w999:p1" }, name);
      await expect(run(lost.open(launchOf()))).rejects.toThrow(/has no pane %999|pane_not_found/);
    });

    test("a launcher that cannot start is reported with its output, and leaves no pane", async () => {
      const before = Object.keys(await server.titles());
      const { execPath } = process;
      onTestFinished(() => void (process.execPath = execPath));
      process.execPath = "/uninstalled/node";
      for (const keepOpen of [false, true]) {
        await expect(run(host.open(launchOf({ keepOpen })))).rejects.toThrow(
          /launcher exited:\n.*\/uninstalled\/node/,
        );
      }
      expect(before).toEqual(expect.arrayContaining(Object.keys(await server.titles())));
    });

    test("the user's own session takes the focus, and Herdr may restore it", async () => {
      const { pane, seen } = await probe(host, { focus: true });
      expect(await server.focused()).toBe(pane.id);
      expect(seen.env.HERDR_ENV).toBe(name === "herdr" ? "1" : undefined);
    });
  });
});
