// Drives real Pi, offline and with a private agent directory, against the scripted model.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { onTestFinished, vi } from "vitest";
import { PI_ARGUMENTS } from "../../demo/pi-program.ts";
import { call, startModel } from "../../demo/scripted-model.ts";
import { readIfWritten } from "../../engine/agent/files.ts";
import { cancel } from "../../engine/agent/stop.ts";
import { openEngine } from "../../engine/engine.ts";
import { Store } from "../../engine/lineage/store.ts";
import { terminateTree } from "../../engine/platform/process-tree.ts";
import { identify, isAlive } from "../../engine/platform/process.ts";
import { numbered, repository, scratch } from "../support/repo.ts";

export { call };
export const replicate = (name, task = `Do the ${name} part.`) => call("replicate", { name, task });
export const bash = (command) => call("bash", { command });
export const write = (path, content) => call("write", { path, content });
export const edit = (path, oldText, newText) => call("edit", { path, edits: [{ oldText, newText }] });

/** Waits for `condition` to give something truthy, and returns that. */
export const until = (condition) => vi.waitUntil(condition, { timeout: 60_000, interval: 20 });

export const exited = (process) => until(() => !isAlive(process));

/** A step that replies only once the test calls `release()`. `reached` resolves when it is asked. */
export function paused(reply = "Done.") {
  const [reached, released] = [Promise.withResolvers(), Promise.withResolvers()];
  const step = async (request) => {
    reached.resolve(request);
    await released.promise;
    return typeof reply === "function" ? reply(request) : reply;
  };
  return Object.assign(step, { reached: reached.promise, release: released.resolve });
}

export function entriesOf(file) {
  const lines = existsSync(file) ? readFileSync(file, "utf8").split("\n").slice(0, -1) : [];
  return lines.map((line) => JSON.parse(line));
}

export const resultsIn = (file) => entriesOf(file).filter((entry) => entry.customType === "replicate_result");

/** A project, a model that plays `script`, and ways to start Pi on them. `script` may be filled in later. */
export async function stage(
  script,
  { settings = {}, repo = repository({ "a.txt": numbered(40) }), program = PI_ARGUMENTS } = {},
) {
  const folder = scratch();
  const [agentDir, home, session] = ["agent", "state", "parent.jsonl"].map((name) => join(folder, name));
  const model = await startModel(script);
  model.install(agentDir);
  writeFileSync(join(agentDir, "replicate.json"), JSON.stringify(settings));
  const env = { ...process.env, PI_CODING_AGENT_DIR: agentDir, REPLICATE_HOME: home };
  const engine = openEngine(home);
  const query = (name, input) => engine.runPromise(Store.use((store) => store.run(name, input)));
  const started = [];

  onTestFinished(async () => {
    const children = existsSync(join(home, "children")) ? readdirSync(join(home, "children")) : [];
    const claims = children.map((id) => readIfWritten(join(home, "children", id, "claim.json")));
    await Promise.all([...started, ...claims].filter(Boolean).map((id) => terminateTree(id, 0)));
    model.close();
    await engine.dispose();
  });

  function start(args, options) {
    const chosen = args.some((word) => /^--(no-)?session$/.test(word)) ? [] : ["--session", session];
    const child = spawn(process.execPath, [...program, ...chosen, ...args], {
      cwd: options.cwd ?? repo.root,
      env: { ...env, ...options.env },
    });
    started.push(identify(child.pid));
    const output = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"]) child[name].on("data", (data) => (output[name] += data));
    return { child, output, closed: once(child, "close").then(([code]) => ({ code, ...output })) };
  }

  /** Writes an extension, whose factory is `body` with `pi` in scope, and returns its flags. */
  function extension(name, body) {
    writeFileSync(join(folder, `${name}.mjs`), `export default async (pi) => {\n${body}\n};\n`);
    return ["-e", join(folder, `${name}.mjs`)];
  }

  const children = () => query("children", ["root"]);
  const record = async (name) => (await children()).findLast((child) => child.name === name);
  return {
    repo,
    folder,
    agentDir,
    home,
    session,
    env,
    engine,
    children,
    record,
    requests: (actor) => model.requests.filter((request) => request.actor === actor),
    results: () => resultsIn(session),
    /** Waits until the named child's record passes `test`. */
    recordWhen: (name, test) =>
      until(async () => {
        const child = await record(name);
        return child && test(child) && child;
      }),
    /** Waits until `count` children exist, and all have been delivered and cleared up. */
    drained: (count = 1) =>
      until(async () => {
        const all = await children();
        return all.length >= count && all.every(({ agent }) => agent.delivered && agent.closed);
      }),
    extension,
    cancel: (id) => engine.runPromise(cancel(id, { spares: 0 })),
    /** With `flags`, the root Pi records its status feed, and `when` waits for rows that pass a test. */
    feed: {
      flags: extension(
        "feed",
        `const { appendFileSync } = await import("node:fs");
        const record = ({ rows }) => appendFileSync("${folder}/feed", JSON.stringify(rows) + "\\n");
        if (!process.env.REPLICATE_CHILD) pi.events.on("pi-replicate:rows:v1", record);`,
      ),
      when: (test) => until(() => entriesOf(`${folder}/feed`).slice(-1).find(test)),
    },
    /** Runs `pi -p` to its end. */
    print(args = [], options = {}) {
      const { child, closed } = start([...args, "-p", options.prompt ?? "Go."], options);
      child.stdin.end();
      return closed;
    },
    /** Starts a Pi that stays open, in RPC mode. */
    async open(args = [], options = {}) {
      const { child, closed, output } = start([...args, "--mode", "rpc"], options);
      const events = [];
      createInterface(child.stdout).on("line", (line) => events.push(JSON.parse(line)));
      let serial = 0;
      async function ask(type, fields = {}) {
        const id = String(++serial);
        child.stdin.write(`${JSON.stringify({ id, type, ...fields })}\n`);
        const response = await until(() => {
          if (child.exitCode !== null) throw new Error(`Pi exited: ${output.stderr}`);
          return events.find((event) => event.type === "response" && event.id === id);
        });
        if (!response.success) throw new Error(response.error);
        return response.data;
      }
      const idle = () => until(async () => !(await ask("get_state")).isStreaming);
      await ask("get_state");
      return {
        pid: child.pid,
        events,
        ask,
        idle,
        prompt: (message = "Go.") => ask("prompt", { message }),
        notices: () => events.filter(({ method }) => method === "notify").map(({ message }) => message),
        quit: () => (child.stdin.end(), closed),
        kill: () => (child.kill("SIGKILL"), closed),
      };
    },
  };
}

export const SHARED = { settings: { directoryMode: "shared" } };

/** A shell command that blocks until `open()`. `entered()` resolves once it is running. */
export function blockingCommand() {
  const folder = scratch();
  execFileSync("mkfifo", [join(folder, "pipe")]);
  return {
    command: `touch ${folder}/entered; cat ${folder}/pipe`,
    entered: () => until(() => existsSync(join(folder, "entered"))),
    open: () => writeFile(join(folder, "pipe"), ""),
  };
}
