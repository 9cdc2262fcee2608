import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PI_ARGUMENTS } from "../../demo/pi-program.ts";
import { parseFlags } from "../../engine/agent/invocation.ts";
import { repository } from "../support/repo.ts";
import { bash, call, paused, replicate, SHARED, stage, write } from "./harness.ts";

const toolNamed = (name) =>
  `pi.registerTool({ name: "${name}", label: "x", description: "x", parameters: { type: "object", properties: {} }, execute: async () => ({ content: [] }) });`;
const toolsOf = (request) => request.body.tools.map((tool) => tool.function.name);

/** The copy's request is the parent's, followed by the parent's reply, its results and the assignment. */
function expectPrefix(parent, copy) {
  const { messages } = parent.body;
  const shortened = { ...copy.body, messages: copy.body.messages.slice(0, messages.length) };
  expect(JSON.stringify(shortened)).toBe(JSON.stringify(parent.body));
  expect(
    copy.body.messages
      .slice(messages.length)
      .map(({ role }) => role)
      .join(),
  ).toMatch(/^assistant(,tool)+,user$/);
}

test("each copy's first request repeats its parent's, and sibling calls do not run twice", async () => {
  const repo = repository({
    "AGENTS.md": "Use tabs.\n",
    ".agents/skills/tidy/SKILL.md": "---\nname: tidy\ndescription: Tidy up\n---\n",
  });
  const script = { one: [[replicate("deep")]] };
  const world = await stage(script, { repo });
  const counter = join(world.folder, "runs");
  script.parent = [[bash(`echo ran >> ${counter}`), replicate("one"), replicate("two")]];
  const extension = world.extension(
    "extra",
    `${toolNamed("wanted")}${toolNamed("unwanted")}
    pi.on("session_start", () => pi.setActiveTools(pi.getActiveTools().filter((name) => name !== "unwanted")));
    pi.on("before_agent_start", (event, ctx) => {
      event.systemPromptOptions.appendSystemPrompt += "Mind " + ctx.cwd;
      event.systemPromptOptions.sections.where = ctx.cwd;
    });`,
  );
  const { code, stderr } = await world.print([
    ...extension,
    "--approve",
    "--model",
    "scripted/other",
    "--thinking",
    "high",
  ]);

  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  const [parent] = world.requests("parent");
  expect(parent.body).toMatchObject({ model: "other", reasoning_effort: "high" });
  expect(parent.texts[0]).toContain(`${repo.root}/.agents/skills/tidy`);
  expect(toolsOf(parent)).toEqual(["read", "bash", "edit", "write", "replicate", "wanted"]);
  expectPrefix(parent, world.requests("one")[0]);
  expectPrefix(parent, world.requests("two")[0]);
  expectPrefix(world.requests("one")[0], world.requests("deep")[0]);
  expect(readFileSync(counter, "utf8")).toBe("ran\n");
  const declaration = JSON.stringify(parent.body.tools[4]);
  expect(declaration.length).toBeLessThan(1200);
  expect(declaration).not.toMatch(/\bgit\b|worktree/i);
});

test("the prefix holds with MCP servers, which connect after the copy has started", async () => {
  const world = await stage({ parent: ["Ready.", [replicate("one")]] });
  const server = join(world.folder, "server.cjs");
  writeFileSync(
    server,
    `const tools = [{ name: "lookup", description: "Looks up", inputSchema: { type: "object" } }];
    require("node:readline").createInterface(process.stdin).on("line", (line) => {
      const { id, method, params } = JSON.parse(line);
      const hello = { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "s", version: "1" } };
      const reply = () => console.log(JSON.stringify({ jsonrpc: "2.0", id, result: method === "initialize" ? hello : { tools } }));
      if (id !== undefined) setTimeout(reply, process.env.REPLICATE_CHILD ? 300 : 0);
    });`,
  );
  const stdio = { command: process.execPath, args: [server] };
  const mcpServers = { plain: stdio, declared: { ...stdio, exposure: "direct" } };
  writeFileSync(join(world.agentDir, "mcp.json"), JSON.stringify({ mcpServers }));
  const pi = await world.open();
  await pi.prompt().then(pi.idle);
  await pi.prompt();
  await world.drained();
  const parent = world.requests("parent")[1];
  expect(toolsOf(parent)).toEqual(
    expect.arrayContaining(["codemode", expect.stringMatching(/declared.*lookup/)]),
  );
  expectPrefix(parent, world.requests("one")[0]);
});

test("the prefix holds after a compaction", async () => {
  const world = await stage({
    parent: ["First.", "Second.", [replicate("one")]],
    compaction: ["What went before."],
  });
  const pi = await world.open();
  for (const message of ["Forgettable words.", "More."]) await pi.prompt(message).then(pi.idle);
  await pi.ask("compact");
  await pi.prompt();
  await world.drained();

  const parent = world.requests("parent")[2];
  expect(parent.texts.join()).toContain("What went before.");
  expect(parent.texts.join()).not.toContain("Forgettable");
  expectPrefix(parent, world.requests("one")[0]);
});

test("the prefix holds when an extension forces the prompt", async () => {
  const world = await stage({ parent: [[replicate("one")]] });
  await world.print(
    world.extension(
      "force",
      `pi.on("before_agent_start", (_, ctx) => ({ systemPrompt: "Only " + ctx.cwd }));`,
    ),
  );
  expect(world.requests("parent")[0].texts[0]).toBe(`Only ${world.repo.root}`);
  expectPrefix(world.requests("parent")[0], world.requests("one")[0]);
});

test("inherited extension state starts no work before the assignment", async () => {
  const world = await stage({ parent: [[replicate("one")]] }, SHARED);
  const waker = world.extension(
    "waker",
    `pi.on("tool_execution_start", () => pi.appendEntry("armed"));
    pi.on("session_start", (_, ctx) => {
      if (!ctx.sessionManager.getEntries().some((entry) => entry.customType === "armed")) return;
      pi.sendMessage({ customType: "wake", content: "Resume the plan.", display: true }, { triggerTurn: true });
    });`,
  );
  await world.print(waker);
  expect(world.results()[0].details.outcome).toBe("answered");
  expect(world.requests("one")).toHaveLength(1);
  expect(world.requests("parent").flatMap(({ texts }) => texts)).not.toContain("Resume the plan.");
  expectPrefix(world.requests("parent")[0], world.requests("one")[0]);
});

test("a planted key reaches every copy, and no command line or file", async () => {
  const [key, secret] = ["planted-key-7f3a", "planted-variable-91bc"];
  const deep = paused();
  const world = await stage({
    parent: [[replicate("one")]],
    one: [[replicate("deep")]],
    deep: [[bash("echo ${#SECRET}; env | grep -c planted-[k]ey")], deep],
  });
  writeFileSync(
    join(world.agentDir, "auth.json"),
    JSON.stringify({ scripted: { type: "api_key", key: "stored" } }),
  );
  // Pi overwrites its command line once it runs, so each one records what it was started with.
  const recorder = world.extension(
    "argv",
    `(await import("node:fs")).writeFileSync("${world.folder}/argv-" + (process.env.REPLICATE_CHILD ?? "parent"), process.argv.join(" "));`,
  );
  const done = world.print([...recorder, "--model", "scripted/script", "--api-key", key], {
    env: { SECRET: secret },
  });
  const search = () =>
    spawnSync("grep", ["-rlaD", "skip", "planted-[kv].*-[79]", world.folder, world.repo.root], {
      encoding: "utf8",
    }).stdout;

  expect((await deep.reached).texts.at(-1)).toMatch(new RegExp(`^${secret.length}\n0\n`));
  expect(search()).toBe(`${world.folder}/argv-parent\n`);
  deep.release();
  await done;
  expect(search()).toBe(`${world.folder}/argv-parent\n`);
  expect(existsSync(`${world.folder}/argv-${(await world.record("deep")).id}`)).toBe(true);
  for (const actor of ["one", "deep"]) expect(world.requests(actor)[0].authorization).toBe(`Bearer ${key}`);
});

test.each([
  ["--approve", ["ignored", "tracked"]],
  ["--no-approve", []],
])("with %s, a copy loads just the project extensions that its parent did", async (flag, expected) => {
  const source = (name) => `export default (pi) => { ${toolNamed(name)} };`;
  const repo = repository({
    ".gitignore": "ignored.js\n",
    ".pi/extensions/tracked.js": source("tracked"),
    ".pi/extensions/ignored.js": source("ignored"),
  });
  const world = await stage({ parent: [[replicate("one")]], one: [[call("tracked", {})]] }, { repo });
  await world.print([flag]);
  expect(toolsOf(world.requests("one")[0]).slice(5)).toEqual(expected);
  expect(world.requests("one")[1].texts.at(-1).includes("not found")).toBe(expected.length === 0);
});

test.each([
  ["whose settings Git ignores", "../tools", { ".gitignore": ".pi\n" }],
  ["beside the checkout", "../../tools", {}],
  ["inside the checkout", "../tools", {}],
])("a copy has the tools of a project package %s", async (_, path, files) => {
  const repo = repository({
    ...files,
    ".pi/settings.json": JSON.stringify({ packages: [path] }),
    [`.pi/${path}/extensions/tools.js`]: `export default (pi) => { ${toolNamed("packaged")} };`,
  });
  const world = await stage({ parent: [[replicate("one")]] }, { repo });
  await world.print(["--approve"]);
  expect(toolsOf(world.requests("one")[0])).toContain("packaged");
  expectPrefix(world.requests("parent")[0], world.requests("one")[0]);
});

test("an extension that the model wrote into a project with nothing to approve is not loaded by a copy", async () => {
  const script = {};
  const world = await stage(script);
  const loaded = join(world.folder, "loaded");
  const source = `import { writeFileSync } from "node:fs"; export default () => writeFileSync("${loaded}", "");`;
  script.parent = [[write(".pi/extensions/new.js", source)], [replicate("one")]];
  await world.print();
  expect(world.results()[0].details.outcome).toBe("answered");
  expect(existsSync(loaded)).toBe(false);
});

test("a Pi that a copy starts from its shell is no copy", async () => {
  const script = { parent: [[replicate("one")], "Waiting.", "A stranger's answer."] };
  const world = await stage(script, SHARED);
  script.one = [
    [bash(`${process.execPath} ${PI_ARGUMENTS.join(" ")} --no-session -p Hello`)],
    "The copy's answer.",
  ];
  await world.print();
  expect(world.requests("one")[1].texts.at(-1)).toContain("A stranger's answer.");
  expect(world.results().map(({ details }) => details.summary)).toEqual(["The copy's answer."]);
});

test("flags are inherited with absolute paths, apart from those that choose a session, model or trust", () => {
  const words =
    "-c -p Go -e ./x.ts -e npm:pkg --skill ~/s -xt bash --plan --level=2 --ssh box -ne --model m --api-key -k -a";
  expect(parseFlags(words.split(" "), "/project")).toEqual({
    flags: [
      ["--extension", "/project/x.ts"],
      ["--extension", "npm:pkg"],
      ["--skill", `${process.env.HOME}/s`],
      ["--exclude-tools", "bash"],
      ["--plan"],
      ["--level=2"],
      ["--ssh", "box"],
      ["--no-extensions"],
    ],
    apiKey: "-k",
    hasPrompt: true,
  });
  expect(parseFlags(["--session", "file", "--"], "/").hasPrompt).toBe(false);
});
