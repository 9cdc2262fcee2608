// When a copy settles, and how each kind of death is reported.
import { existsSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { expect, test } from "vitest";
import { concludeUnwatched } from "../../engine/agent/stop.ts";
import { builtFile } from "../../engine/built-file.ts";
import { Store } from "../../engine/lineage/store.ts";
import { markedProcesses } from "../../engine/platform/marked-processes.ts";
import { identify, isAlive } from "../../engine/platform/process.ts";
import { numbered } from "../support/repo.ts";
import {
  bash,
  blockingCommand,
  call,
  edit,
  exited,
  paused,
  replicate,
  SHARED,
  stage,
  until,
  write,
} from "./harness.ts";

const tool = (name, body) =>
  `pi.registerTool({ name: "${name}", label: "x", description: "x", parameters: { type: "object", properties: {} }, async execute() { ${body} } });`;
const saved = (world, { fork }, path) => world.repo.git("show", `${fork.saved[0].commit}:${path}`);

test("a three-level tree lands all its edits, each copy answering after its descendants, and each cent counted once", async () => {
  const change = (line, text) => edit("a.txt", `\n${line}\n`, `\n${text}\n`);
  const after = (name) => (request) => `${name} read: ${/<summary>\n(.*)\n/.exec(request.texts.at(-1))[1]}`;
  const waiting = { one: Promise.withResolvers(), two: Promise.withResolvers() };
  const level = (name, below, line) => [
    [replicate(below)],
    [change(line, name)],
    () => (waiting[name].resolve(), "Too early."),
    after(name),
  ];
  const world = await stage({
    parent: [[replicate("one")], [change(5, "parent")]],
    one: level("one", "two", 15),
    two: level("two", "three", 25),
    three: [
      [change(35, "three")],
      () => Promise.all([waiting.one.promise, waiting.two.promise]).then(() => "three is done"),
    ],
  });
  const pi = await world.open();
  await pi.prompt();
  await world.drained(3).then(pi.idle);

  expect(world.repo.read("a.txt")).toBe(numbered(40, { 5: "parent", 15: "one", 25: "two", 35: "three" }));
  expect(world.results().map(({ details }) => details.summary)).toEqual([
    "one read: two read: three is done",
  ]);
  expect((await world.children()).map(({ origin, state, agent }) => [origin, state, agent.depth])).toEqual([
    ["project", "joined", 1],
    ["one", "joined", 2],
    ["two", "joined", 3],
  ]);
  const requests = ["parent", "one", "two", "three"].flatMap(world.requests).length;
  expect((await pi.ask("get_session_stats")).cost).toBeCloseTo(requests * 0.01, 8);
});

test.each([
  [
    "an event",
    `pi.events.emit("pi-replicate:work:v1", { id: 1, running: true });`,
    `pi.events.emit("pi-replicate:work:v1", { id: 1, running: false });`,
    "{}",
  ],
  ["a pid", "", "", "{ pid: job.pid }"],
])(
  "a copy waits for background work reported by %s, and answers its outcome",
  async (_, started, ended, details) => {
    const blocker = blockingCommand();
    const world = await stage(
      { parent: [[replicate("one")]], one: [[call("background", {})], "Too early.", "The job ended."] },
      SHARED,
    );
    const settled = join(world.folder, "settled");
    const extension = world.extension(
      "jobs",
      `pi.on("agent_settled", async () => (await import("node:fs")).writeFileSync("${settled}", ""));` +
        tool(
          "background",
          `const job = (await import("node:child_process")).exec("${blocker.command}", () => {
          pi.sendMessage({ customType: "job", content: "Exit 0", display: true }, { triggerTurn: true });
          ${ended}
        });
        ${started}
        return { content: [], details: ${details} };`,
        ),
    );
    const done = world.print(extension);
    await until(() => existsSync(settled));
    await blocker.open();
    await done;
    expect(world.results()[0].details.summary).toBe("The job ended.");
  },
);

test("a copy whose background process ends without a word settles by the safety net", async () => {
  const blocker = blockingCommand();
  const settled = paused("Started it.");
  const world = await stage(
    { parent: [[replicate("one")]], one: [[call("background", {})], settled] },
    SHARED,
  );
  const body = `return { content: [], details: { pid: (await import("node:child_process")).exec("${blocker.command}").pid } };`;
  const done = world.print([...world.extension("jobs", tool("background", body)), ...world.feed.flags]);
  settled.release();
  await world.feed.when(([row]) => row?.phase === "waiting");
  await blocker.open();
  await done;
  expect(world.results()[0].details.summary).toBe("Started it.");
});

test("a copy answers a follow-up that another extension sends as it settles", async () => {
  const world = await stage({ parent: [[replicate("one")]], one: ["Too early.", "Checked."] }, SHARED);
  const nag = `const off = pi.on("agent_settled", async () => {
    off();
    await new Promise((resolve) => setTimeout(resolve, 50));
    if (process.env.REPLICATE_CHILD) pi.sendUserMessage("Check your work.");
  });`;
  await world.print(world.extension("nag", nag));
  expect(world.results()[0].details.summary).toBe("Checked.");
});

test("copies nest under a REPLICATE_HOME that is given as a relative path", async () => {
  const world = await stage({
    parent: [[replicate("one")]],
    one: [[replicate("deep")]],
    deep: [[write("deep.txt", "x")]],
  });
  await world.print([], { env: { REPLICATE_HOME: relative(world.repo.root, world.home) } });
  expect(world.repo.git("status", "--short")).toBe("?? deep.txt");
});

test("a failed start gives one failure with Pi's diagnostics", async () => {
  const world = await stage({ parent: [[replicate("one")]] });
  await world.print(
    world.extension("broken", `if (process.env.REPLICATE_CHILD) throw new Error("No licence here");`),
  );
  expect(world.results()).toMatchObject([
    { details: { outcome: "failed-start" }, content: expect.stringContaining("No licence here") },
  ]);
  expect(world.requests("one")).toEqual([]);
});

test("a Pi that dies before any extension loads gives one failure too", async () => {
  const world = await stage({ parent: [[replicate("one")]] }, SHARED);
  await world.print(world.extension("poison", `process.env.NODE_OPTIONS = "--no-such-option";`));
  expect(world.results()).toMatchObject([
    { details: { outcome: "failed-start" }, content: expect.stringContaining("--no-such-option") },
  ]);
});

/** A copy that is inside a shell command and has left a daemon, over a descendant that has written a file. */
async function busyTree(options) {
  const [blocker, stuck] = [blockingCommand(), paused()];
  const world = await stage(
    {
      parent: [[replicate("one")]],
      one: [
        {
          text: "So far so good.",
          calls: [replicate("deep"), write("one.txt", "one\n"), bash("sleep 600 >/dev/null 2>&1 &")],
        },
        [bash(blocker.command)],
      ],
      deep: [[write("deep.txt", "deep\n")], stuck],
    },
    options,
  );
  const pi = await world.open();
  await pi.prompt();
  await Promise.all([blocker.entered(), stuck.reached, pi.idle()]);
  const [one, deep] = await Promise.all(
    ["one", "deep"].map((name) => world.recordWhen(name, ({ state }) => state === "running")),
  );
  return { world, pi, one, deep };
}

async function expectStoppedAndSaved(world, outcome) {
  await world.drained(2);
  const [one, deep] = await world.children();
  expect(world.results()).toMatchObject([
    { details: { outcome }, content: expect.stringContaining("- deep, kept in") },
  ]);
  expect([saved(world, one, "one.txt"), saved(world, deep, "deep.txt"), deep.state]).toEqual([
    "one",
    "deep",
    "cancelled",
  ]);
  expect(world.repo.git("status", "--short")).toBe("");
  expect(readFileSync(join(world.home, "children", one.id, "answers.md"), "utf8")).toBe("So far so good.\n");
  for (const { id, agent } of [one, deep]) {
    expect([isAlive(agent.placement.process), await markedProcesses("REPLICATE_CHILD", id)]).toEqual([
      false,
      [],
    ]);
  }
  expect(world.results()[0].details.spend.cost).toBeCloseTo(0.03, 8);
}

test.each([
  ["SIGKILL", "lost"],
  ["SIGTERM", "interrupted"],
])(
  "%s gives one failure, and the copy's work and descendants are stopped and saved",
  async (signal, outcome) => {
    const { world, one } = await busyTree();
    expect((await markedProcesses("REPLICATE_CHILD", one.id)).length).toBeGreaterThan(2);
    process.kill(one.agent.placement.process.pid, signal);
    await expectStoppedAndSaved(world, outcome);
  },
);

test("one cancel from a process without Pi leaves no process of the tree alive", async () => {
  const { world, one, deep } = await busyTree();
  // Not even one that cannot answer a signal.
  process.kill(deep.agent.placement.process.pid, "SIGSTOP");
  expect(await world.cancel(one.id)).toBe("confirmed");
  expect([one, deep].map(({ agent }) => isAlive(agent.placement.process))).toEqual([false, false]);
  await expectStoppedAndSaved(world, "cancelled");
  expect(await world.cancel(one.id)).toBe("already-ended");
});

test("with the root closed, a killed copy's descendant stops by itself, and the command line can save both", async () => {
  const { world, pi, one, deep } = await busyTree();
  await pi.quit();
  process.kill(one.agent.placement.process.pid, "SIGKILL");
  await exited(deep.agent.placement.process);
  await world.engine.runPromise(concludeUnwatched({ spares: 0 }));
  expect((await world.children()).map(({ state, agent }) => [state, agent.closed])).toEqual([
    ["failed", true],
    ["cancelled", true],
  ]);
  await world.open();
  await expectStoppedAndSaved(world, "lost");
});

test("after a reboot, a copy is reported as lost and never relaunched, and whoever has its pid now is left alone", async () => {
  const { world, pi, one, deep } = await busyTree();
  await pi.kill();
  const bystander = await world.open(["--no-session"]);
  for (const { agent } of [one, deep]) process.kill(agent.placement.process.pid, "SIGSTOP");
  for (const { id, agent, creator } of [deep, one]) {
    process.kill(agent.placement.process.pid, "SIGKILL");
    const placement = { host: "headless", process: { ...identify(bystander.pid), boot: "before" } };
    await world.engine.runPromise(
      Store.use((store) =>
        store.run("update", { id, creator: { ...creator, boot: "before" }, agent: { ...agent, placement } }),
      ),
    );
  }
  await world.open();
  await expectStoppedAndSaved(world, "lost");
  expect(world.results()[0].content).toContain("The machine restarted");
  expect(await bystander.ask("get_state")).toMatchObject({ isStreaming: false });
  expect(world.requests("one")).toHaveLength(2);
});

test("a copy's command, run again as a restored pane would, starts nothing", async () => {
  const world = await stage({ parent: [[replicate("one")]] }, SHARED);
  await world.print();
  const { id } = await world.record("one");
  const session = join(world.home, "children", id, "session.jsonl");
  const env = { REPLICATE_CHILD: id, REPLICATE_CHILD_HOME: world.home };
  const again = await world.print(["-e", builtFile("child.js"), "--session", session], {
    env,
    prompt: "/replicate-child",
  });
  expect(again).toMatchObject({ code: 1, stderr: expect.stringContaining("already run") });
  expect(world.requests("one")).toHaveLength(1);
});

test.each(["forking", "ready"])(
  "a parent killed while its copy is %s gets one failure on reopening",
  async (state) => {
    const world = await stage({ parent: [[replicate("one")]] });
    // The parent kills itself as it reaches the file that the next step writes.
    const [call, file] = state === "forking" ? ["mkdirSync", "/children/"] : ["promises.link", "brief.json"];
    const crash = `const fs = (await import("node:fs")).default, real = fs.${call};
    fs.${call} = (...args) => (String(args).includes("${file}") && process.kill(process.pid, "SIGKILL"), real(...args));
    (await import("node:module")).syncBuiltinESMExports();`;
    await world.print(world.extension("crash", crash));
    expect((await world.record("one")).state).toBe(state);
    await world.open();
    await world.drained();
    expect(world.results()).toMatchObject([{ details: { outcome: "failed-start" } }]);
    expect(world.repo.git("branch", "--format=%(refname:short)")).toBe("main");
  },
);

test("a copy whose assignment is compacted away is told it again", async () => {
  const overflow = { error: "Your input exceeds the context window of this model" };
  const world = await stage(
    {
      parent: [[replicate("one", "Count the geese.")]],
      one: [[bash("true")], [bash("true")], overflow, "Nine."],
    },
    SHARED,
  );
  await world.print();
  const { texts } = world.requests("one")[3];
  expect(texts.filter((text) => text.includes("Count the geese."))).toEqual([
    expect.stringContaining("repeats your assignment"),
  ]);
  expect(world.results()[0].details.summary).toBe("Nine.");
});
