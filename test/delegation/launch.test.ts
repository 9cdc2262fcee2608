// The subagent tool, roles and commands, on real Pi.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { call, entriesOf, replicate, stage, write } from "../pi/harness.ts";
import { delegating, drive, subagent, taskFor, toolNames } from "./support.ts";

const BUILT_IN = ["read", "bash", "edit", "write"];
const SPAWNING = [
  "subagent",
  "subagents_list",
  "subagent_interrupt",
  "subagent_cancel",
  "subagent_send",
  "subagent_stop",
  "subagent_resume",
];

test("with delegation off, the model sees only replicate, and no delegation code or skill loads", async () => {
  const world = await stage({ parent: [[replicate("one")]] });
  const spy = join(world.folder, "spy.mjs");
  const log = join(world.folder, "loaded");
  // Node reports each script that it compiles, however it was imported.
  writeFileSync(
    spy,
    `import { Session } from "node:inspector"; import { appendFileSync } from "node:fs";
    const session = new Session(); session.connect();
    session.on("Debugger.scriptParsed", ({ params: { url } }) => url.includes("/dist/") && !url.includes("node_modules") && appendFileSync(${JSON.stringify(log)}, url + "\\n"));
    session.post("Debugger.enable");`,
  );
  expect(await world.print([], { env: { NODE_OPTIONS: `--import ${spy}` } })).toMatchObject({ code: 0 });
  const [request] = world.requests("parent");
  expect(toolNames(request)).toEqual([...BUILT_IN, "replicate"]);
  expect(request.texts[0]).not.toContain("delegation");
  const loaded = [...new Set(readFileSync(log, "utf8").trim().split("\n"))]
    .map((url) => readFileSync(url.replace("file://", ""), "utf8"))
    .join("");
  expect(loaded).toContain("// engine/agent/supervisor.ts");
  expect(loaded).not.toContain("// shells/pi-extension/delegation/");
});

test("delegation stays off, and says why, beside another extension's subagent tool", async () => {
  const world = await delegating({});
  const rival = world.extension(
    "rival",
    'pi.registerTool({ name: "subagent", label: "", description: "", parameters: { type: "object", properties: {} }, execute() {} });',
  );
  expect((await world.print(rival)).stderr).toMatch(/Delegation stays off, because .*rival\.mjs/);
  expect(toolNames(world.requests("parent")[0])).toEqual([...BUILT_IN, "replicate", "subagent"]);
});

test("a replica's subagent works in the replica's checkout, and may not push either", async () => {
  const world = await delegating({
    parent: [[replicate("copy")], "Waiting."],
    copy: [[subagent("one"), call("worktree_list", {})], "Waiting."],
    one: [[call("bash", { command: "git push" }), write("new.txt", "new\n")]],
  });
  await world.print();
  expect(world.requests("copy")[0].body.tools).toEqual(world.requests("parent")[0].body.tools);
  expect(world.requests("copy")[1].texts.join()).toContain("A copy cannot use this tool");
  expect(world.requests("one")[1].texts.join()).toContain("may not run git push");
  expect(world.results()).toMatchObject([{ details: { join: { status: "applied", paths: ["new.txt"] } } }]);
});

test("a bare subagent starts afresh in the parent's folder, and its result and cost arrive once", async () => {
  const world = await delegating({
    parent: [
      [
        subagent("Auth scout", {
          systemPrompt: "Be brief.",
          model: "scripted/other",
          thinking: "low",
          worktree: null,
        }),
      ],
      "Waiting.",
    ],
    "Auth scout": [
      [call("bash", { command: "echo $PI_SUBAGENT_ID > id.txt" })],
      `Found it.\x1b[2J${"x".repeat(20_000)} The end.`,
    ],
  });
  expect(await world.print([], { prompt: "A secret plan." })).toMatchObject({ code: 0, stderr: "" });
  const [parent] = world.requests("parent");
  expect(toolNames(parent)).toEqual([
    ...BUILT_IN,
    "replicate",
    ...SPAWNING,
    "worktree_list",
    "worktree_remove",
    "subagents_write_task_models",
  ]);
  expect(parent.texts[0]).toContain("<name>delegation</name>");
  const [first] = world.requests("Auth scout");
  expect(first.body).toMatchObject({ model: "other", reasoning_effort: "low" });
  expect(first.texts.join()).not.toContain("A secret plan.");
  expect(first.texts[1]).toMatch(/^Be brief\.\n\nYou are "Auth scout"/);
  expect(toolNames(first)).toEqual([...BUILT_IN, "replicate", "caller_ping", ...SPAWNING]);

  const [{ details }] = world.replies("subagent");
  expect(details).toMatchObject({ status: "started", name: "Auth scout", model: "scripted/other" });
  expect(world.repo.read("id.txt")).toBe(`${details.id}\n`);
  expect(world.messages()).toMatchObject([
    { details: { id: details.id, status: "completed", exitCode: 0, sessionFile: details.sessionFile } },
  ]);
  const [{ content }] = world.messages();
  expect(content).toMatch(/Found it\.\\x1b\[2J.*cut here.* The end\.\n\nSession: .*session\.jsonl$/s);
  expect(content.length).toBeLessThanOrEqual(16_000);
  expect(world.booked()).toBeCloseTo(0.02);
});

test("a role gives its prompt, model, skills and tools, and its denials hold when the model ignores them", async () => {
  const world = await delegating(
    {
      parent: [
        [subagent("one", { agent: "scout", systemPrompt: "Dropped." }), subagent("two", { agent: "twin" })],
        "Waiting.",
      ],
      one: [[write("new.txt", "no"), subagent("nested")], "Looked."],
    },
    {
      config: { models: { agents: { scout: "scripted/other" } } },
      roles: {
        scout:
          "---\ntools: read, grep, subagent\nspawning: false\nauto-exit: true\nskills: tidy\nsystem-prompt: append\n---\nOnly look.",
        twin: "---\nsession-mode: fork\ndeny-tools: bash, caller_ping\nauto-exit: true\n---\nAct as a twin.",
      },
    },
  );
  world.put("skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidies\n---\nKeep it tidy.");
  await world.print([], { prompt: "A secret plan." });
  const [one] = world.requests("one");
  expect(one.body.model).toBe("other");
  expect(toolNames(one).sort()).toEqual(["caller_ping", "grep", "read"]);
  expect(one.texts[0]).toContain("Only look.");
  expect(one.texts[1]).toContain("Keep it tidy.");
  expect(one.texts.join()).not.toMatch(/Dropped|A secret plan/);
  expect(world.repo.git("status", "--porcelain")).toBe("");
  expect((await world.children()).map(({ name }) => name).sort()).toEqual(["one", "two"]);

  const [two] = world.requests("two");
  expect(two.texts).toContain("A secret plan.");
  expect(two.texts.at(-1)).toMatch(/^Act as a twin\.\n\nYou are "two".*forked from the conversation above/s);
  expect(toolNames(two)).toEqual(["read", "edit", "write", "replicate", ...SPAWNING]);
  expect(
    world
      .messages()
      .map(({ details }) => details.agent)
      .sort(),
  ).toEqual(["scout", "twin"]);
});

test("a launch that cannot work is refused with its cause, and leaves nothing", async () => {
  const script = {};
  const world = await delegating(script, {
    settings: { maxCopies: 0 },
    roles: { planner: "---\ndescription: Plans\ntools: read\n---\nPlan.", broken: "---\ncli: claude\n---\n" },
  });
  const pi = await drive(world, script);
  const refusals = [
    [{ agent: "nobody" }, /no role named "nobody".*planner/],
    [{ agent: "broken" }, /external CLI/],
    [{ agent: "planner" }, /no pane where a person could type.*interactive: false/],
    [{ interactive: true }, /no pane/],
    [{ agent: "planner", tools: "bash" }, /allows none of these tools: bash/],
    [{ model: "scripted/script, other" }, /names "other".*such as: scripted\/other/],
    [{ model: "task:review" }, /No models are saved under models.tasks.review/],
    [{ cwd: "nowhere" }, /nowhere does not exist/],
    [{ task: " " }, /task is empty/],
    [{ name: " " }, /a name of 1 to 100/],
    [{}, /maxCopies/],
  ];
  const replies = await pi.use(...refusals.map(([more]) => subagent("one", more)));
  expect(replies).toMatchObject(
    refusals.map(([, cause]) => ({ isError: true, text: expect.stringMatching(cause) })),
  );
  expect(await pi.command("/worktree next")).toMatch(/no pane to continue in/);
  expect(await pi.command("/subagent planner")).toMatch(/Use \/subagent <role> <task>/);
  expect(await pi.command("/subagent list")).toMatch(
    /- planner \(global\) \[interactive\]: Plans\n\nProblems:\n- .*broken\.md/,
  );
  world.put("herdr-agents/config.json", '{"panes": {"mode": "grid"}}');
  expect(await pi.use(subagent("one"))).toMatchObject([
    { isError: true, text: expect.stringMatching(/config\.json: "panes\.mode"/) },
  ]);
  expect(await world.children()).toEqual([]);
  expect(world.repo.git("branch", "--format=%(refname:short)")).toBe("main");
});

test("/subagent starts a pack's role with the task as typed, and pi -p waits for it", async () => {
  const world = await delegating({});
  world.put("pack/scout.md", "---\ndescription: Looks\nauto-exit: true\n---\n");
  const pack = world.extension(
    "pack",
    `pi.events.on("pi-herdr-subagents:roles:discover:v1", ({ register }) => register("${world.agentDir}/pack"));`,
  );
  expect(
    await world.print(pack, { prompt: `/subagent scout ${taskFor("one")}\nSecond line.` }),
  ).toMatchObject({ code: 0, stderr: "" });
  expect(world.requests("one")[0].texts[1]).toContain("Do your part.\nSecond line.");
  expect(world.messages()).toMatchObject([
    { details: { name: "scout", agent: "scout", status: "completed" } },
  ]);
});

test("a subagent in another folder, under the parent's own --tools, can still ask for help", async () => {
  const world = await delegating({
    parent: [[subagent("one", { cwd: "team/docs" })], "Waiting."],
    one: [[call("caller_ping", { message: "Where now?" })]],
  });
  world.repo.write({ "team/docs/AGENTS.md": "Write plainly." });
  await world.print(["--tools", "read,subagent"]);
  const [first] = world.requests("one");
  expect(toolNames(first).sort()).toEqual(["caller_ping", "read", "subagent"]);
  expect(first.texts[0]).toContain("Write plainly.");
  expect(world.messages("subagent_ping")).toMatchObject([{ details: { message: "Where now?" } }]);
});

test("a coordinator waits for its own subagent and replica, then says that it is done", async () => {
  const world = await delegating(
    {
      parent: [[subagent("lead", { agent: "coordinator" })], "Waiting."],
      lead: [
        [subagent("leaf"), replicate("copy")],
        ...Array(4).fill(({ texts }) =>
          texts.filter((text) => / finished/.test(text.slice(0, 40))).length < 2
            ? "Waiting."
            : { text: "All in.", calls: [call("subagent_done", {})] },
        ),
      ],
      copy: [[call("caller_ping", { message: "Help" })], "Copy done."],
    },
    { roles: { coordinator: "---\nauto-exit: false\ninteractive: false\n---\n" } },
  );
  await world.print();
  expect(world.messages()).toMatchObject([
    { content: expect.stringContaining("All in."), details: { status: "completed" } },
  ]);
  expect(world.requests("copy")[0].body.tools).toEqual(world.requests("lead")[0].body.tools);
  expect(world.requests("copy")[1].texts.at(-1)).toContain("A copy cannot use this tool");
  expect(world.booked()).toBeCloseTo(["lead", "leaf", "copy"].flatMap(world.requests).length / 100);
});

test("a subagent that asks for help is resumed with its conversation, prompt and tools, whatever its role now says", async () => {
  const script = { one: [[call("caller_ping", { message: "Which schema?" })], "Used v2.", "Still v2."] };
  const world = await delegating(script, {
    roles: {
      worker:
        "---\ntools: read\nauto-exit: true\nsystem-prompt: append\nmodel: scripted/other\n---\nWork well.",
    },
  });
  const pi = await drive(world, script);
  await pi.use(subagent("one", { agent: "worker" }));
  const [ping] = await world.arrived(1, "subagent_ping");
  expect(ping).toMatchObject({
    content: expect.stringMatching(/needs help:\n\nWhich schema\?\n\nAnswer with subagent_resume/),
    details: { message: "Which schema?" },
  });
  expect(world.requests("one")).toHaveLength(1);

  world.put("agents/worker.md", "---\nauto-exit: true\n---\n");
  const sessionPath = ping.details.sessionFile;
  const resume = (more) => call("subagent_resume", { sessionPath, ...more });
  expect(
    await pi.use(
      resume({ autoExit: false }),
      resume({ sessionPath: world.session }),
      resume({ message: "Use v2." }),
      resume({}),
    ),
  ).toMatchObject([
    { isError: true, text: expect.stringContaining("no pane") },
    { isError: true, text: expect.stringContaining("not the session of a subagent") },
    { details: { status: "started", name: "Resume" } },
    { isError: true, text: expect.stringContaining("still running") },
  ]);
  await world.arrived(1);
  const resumed = world.requests("one")[1];
  expect(resumed.body.model).toBe("other");
  expect(toolNames(resumed)).toEqual(["read", "caller_ping"]);
  expect(resumed.texts[0]).toContain("Work well.");
  expect(resumed.texts.at(-1)).toBe("Use v2.");

  await pi.use(resume({ name: "Again", message: "Which did you use?" }));
  const [, last] = await world.arrived(2);
  expect(world.requests("one")[2].texts.slice(-2)).toEqual(["Used v2.", "Which did you use?"]);
  expect(entriesOf(last.details.sessionFile).filter(({ type }) => type === "session")).toHaveLength(1);
  expect(world.booked()).toBeCloseTo(0.03);
});
