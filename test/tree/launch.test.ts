import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { bash, blockingCommand, edit, entriesOf, paused, write } from "../pi/harness.ts";
import { checkout, numbered, scratch } from "../support/repo.ts";
import { CLI, returned, run, stageTree } from "./harness.ts";

const toolsOf = (request) => request.body.tools.map((tool) => tool.function.name).sort();
const resultOf = async ({ launch }, [name, options]) => (await launch(name, options)).result;

test("a three-level tree gives each owner its child's answer, and the caller every row and the whole cost", async () => {
  const world = await stageTree({
    parent: [
      run(async ({ create, launch }) => {
        const tree = create({ request: 7 });
        await launch("top", { tools: ["run"], metadata: ["a"] });
        return tree.result;
      }),
    ],
    top: [
      run(async ({ launch, tree, failure }) => ({
        bound: await failure(() => tree.bindFinalCallback(() => {})),
        asCaller: await failure(() => launch("wrong", { parentId: tree.callerId })),
        middle: await (await launch("middle", { tools: ["run", "read"] })).result,
      })),
      (request) => `top saw ${returned(request).middle.answer}`,
    ],
    // It answers without waiting, and stays until its children have settled.
    middle: [
      run(({ launch }) => void Promise.all([launch("leaf", { tools: ["bash"] }), launch("broken")])),
      "the middle",
    ],
    leaf: [""],
    broken: [{ error: "No such model" }],
  });
  expect(await world.print()).toMatchObject({ code: 0, stderr: "" });

  const result = returned(world.requests("parent")[1]);
  const ids = {};
  for (const { name, id } of await world.children()) ids[name] = id;
  const { callerId, treeId } = result.callerMetadata;
  expect(result).toMatchObject({
    state: "completed",
    callerMetadata: { value: { request: 7 }, ownerId: callerId },
    rootResult: {
      outcome: "clean",
      answer: "top saw the middle",
      metadata: { value: ["a"], callerId, treeId, ownerId: callerId, nodeId: ids.top, parentId: callerId },
      spend: { cost: expect.closeTo(0.05) },
    },
    nodes: [
      { nodeId: ids.top, parentId: callerId, outcome: "clean", open: false },
      { nodeId: ids.middle, parentId: ids.top, outcome: "clean", open: false },
      { nodeId: ids.leaf, parentId: ids.middle, outcome: "empty", open: false },
      { nodeId: ids.broken, parentId: ids.middle, outcome: "error", error: { code: "provider_error" } },
    ],
  });
  expect(world.logged("final")).toEqual([{ final: result, reason: "create" }]);
  expect(returned(world.requests("top")[1])).toMatchObject({
    bound: { name: "SubagentTreeOwnershipError" },
    asCaller: { name: "SubagentTreeOwnershipError" },
    middle: { metadata: { value: null, ownerId: ids.top } },
  });
  const { sessionReference, assistantEntryId } = result.rootResult;
  const session = entriesOf(sessionReference);
  expect(session.find(({ id }) => id === assistantEntryId).message.content[0].text).toBe(
    "top saw the middle",
  );
  expect(session[0]).not.toHaveProperty("parentSession");
  const first = ["top", "middle", "leaf"].map((name) => world.requests(name)[0]);
  expect(first.map(toolsOf)).toEqual([["run"], ["read", "run"], ["bash"]]);
  expect(first[2].texts.slice(1)).toEqual(['You are "leaf".']);
  await world.drained(4);
});

test("importing the package registers nothing, and wrong options are refused before anything is launched", async () => {
  const world = await stageTree({});
  world.role("reader", "---\ntools: read\n---\nRead.");
  world.role("external", "---\ncli: other\n---\nRun.");
  world.role("unknown-model", "---\nmodel: scripted/absent\n---\nRun.");
  const pi = await world.open();
  const tools = await pi.run(({ pi }) => pi.getActiveTools());
  expect(tools).toEqual(["read", "bash", "edit", "write", "run"]);

  const metadata = await pi.run(({ api, pi, ctx, failure }) => {
    const circular = {};
    circular.self = circular;
    // Two bytes each, and two for the quotes.
    const values = ["é".repeat(32_768), circular, 1n, () => {}];
    return Promise.all(
      values.map((metadata) => failure(() => api.createSubagentTree({ pi, ctx, metadata }))),
    );
  });
  expect(metadata).toMatchObject(
    [/65538 bytes.*64 KiB/, /circular/, /BigInt/, /function/].map((message) => ({
      name: "SubagentTreeValidationError",
      message: expect.stringMatching(message),
      ours: true,
    })),
  );
  expect(readdirSync(world.home)).toEqual([]);

  const wrong = [
    [{ name: "" }, /"name"/],
    [{ task: " " }, /"task"/],
    [{ tools: [] }, /"tools"/],
    [{ tools: "read" }, /"tools"/],
    [{ tools: ["read,bash"] }, /exact name/],
    [{ skills: ["a"] }, /"skills" must be a string/],
    [{ worktree: {} }, /"branch"/],
    [{ metadata: "x".repeat(65_535) }, /64 KiB/],
    [{ agent: "absent" }, /no role named "absent"/],
    [{ agent: "external" }, /external\.md/],
    [{ agent: "unknown-model" }, /scripted\/absent/],
    [{ agent: "reader", tools: ["bash"] }, /allows none/],
    [{ replica: true }, /takes no "tools"/],
    [{ replica: true, name: "Not Kebab" }, /kebab-case/],
  ];
  const refusals = await pi.run(
    ({ create, launch, failure }, wrong) => {
      create("x".repeat(65_534));
      return Promise.all(wrong.map((options) => failure(() => launch("one", options))));
    },
    wrong.map(([options]) => options),
  );
  expect(refusals).toMatchObject(
    wrong.map(([, message]) => ({
      name: "SubagentTreeValidationError",
      message: expect.stringMatching(message),
    })),
  );
  expect(readdirSync(world.home)).toEqual(["trees"]);

  const later = await pi.run(async ({ tree, launch, failure }) => {
    const [child, second] = await Promise.all([launch("one"), failure(() => launch("two"))]);
    const result = await tree.result;
    return {
      second,
      afterwards: await failure(() => launch("three")),
      frozen: [tree, child, result.nodes[0], result.rootResult.metadata].every(Object.isFrozen),
      writable: "set" in tree.children,
      same: tree.children.get(child.nodeId) === child && (await tree.cancel()) === result,
    };
  });
  expect(later).toMatchObject({
    second: { name: "SubagentTreeOwnershipError", message: expect.stringMatching(/already has a root/) },
    afterwards: { name: "SubagentTreeError" },
    frozen: true,
    writable: false,
    same: true,
  });
});

test("a session that is not saved cannot have a tree", async () => {
  const pi = await (await stageTree({})).open(["--no-session"]);
  expect(await pi.run(({ create, failure }) => failure(create))).toMatchObject({
    name: "SubagentTreeValidationError",
  });
});

test("a launch that fails still gives a handle, and fails its tree", async () => {
  const world = await stageTree({});
  const pi = await world.open();
  const failures = [
    [{ cwd: "absent" }, /absent does not exist/],
    [{ worktree: { branch: "main" } }, /main already exists/],
    [{ worktree: { branch: "new", base: "absent" } }, /does not name a commit/],
  ];
  const results = await pi.run(
    ({ create, launch }, failures) =>
      Promise.all(
        failures.map(async (options) => {
          const tree = create();
          return { child: await (await launch("one", options, tree)).result, tree: await tree.result };
        }),
      ),
    failures.map(([options]) => options),
  );
  expect(results).toMatchObject(
    failures.map(([, message]) => ({
      child: {
        outcome: "unexpected-abort",
        answer: null,
        error: { code: "launch_failed", message: expect.stringMatching(message) },
      },
      tree: { state: "failed", nodes: [{ open: false }] },
    })),
  );
  expect(await world.children()).toEqual([]);
  expect(world.repo.git("branch", "--format=%(refname:short)")).toBe("main");
});

test("a role sets its child's model, prompt, skills, tools and session, and none of that reaches a grandchild", async () => {
  const world = await stageTree({
    one: [
      run(({ pi }) => pi.setActiveTools(["run", "read", "bash", "write"])),
      [write("forbidden.txt", "")],
      run(async ({ launch }) => (await launch("two", { agent: "plain", tools: ["bash"] })).result),
    ],
    two: [[bash("echo $PI_SUBAGENT_NAME $PI_SUBAGENT_AGENT")]],
  });
  world.role(
    "careful",
    "---\nmodel: scripted/other\nthinking: high\ntools: run, read, bash\ndeny-tools: bash\nskills: first, second, absent\nsession-mode: fork\nsystem-prompt: replace\n---\nBe careful.",
  );
  world.role("plain", "---\nsession-mode: lineage-only\n---\nBe plain.");
  for (const name of ["first", "second"]) {
    const skill = `---\nname: ${name}\ndescription: A skill\n---\nThe ${name} way.`;
    checkout(world.agentDir).write({ [`skills/${name}/SKILL.md`]: skill });
  }
  const pi = await world.open(["--tools", "run"]);
  await pi.prompt("Remember the heron.");
  await pi.idle();
  const tools = ["run", "read", "bash", "write"];
  expect(await pi.run(resultOf, ["one", { agent: "careful", tools }])).toMatchObject({ outcome: "clean" });

  const [one, two] = [world.requests("one"), world.requests("two")];
  expect(one[0].body).toMatchObject({ model: "other", reasoning_effort: "high" });
  expect(one[0].texts[0]).toMatch(/^Be careful\./);
  expect(one[0].texts).toContain("Remember the heron.");
  expect(one[0].texts.at(-1)).toMatch(
    /The first way\..*The second way\..*"absent".*not installed.*You are "one"/s,
  );
  expect(one.map(toolsOf)).toEqual(one.map(() => ["read", "run"]));
  expect(world.repo.has("forbidden.txt")).toBe(false);
  expect(two[0].texts[0]).not.toContain("Be careful.");
  expect(two[0].texts.slice(1)).toEqual(['Be plain.\n\nYou are "two".']);
  expect(two[1].texts.at(-1).trim()).toBe("two plain");
  expect(entriesOf(returned(one[3]).sessionReference)[0].parentSession).toMatch(/children/);
});

test("a child loads no project extension that the user has not approved", async () => {
  const world = await stageTree({});
  const pi = await world.open();
  const [unknown, trusted] = [scratch(), scratch()];
  writeFileSync(join(world.agentDir, "trust.json"), JSON.stringify({ [trusted]: true }));
  // The first is the caller's own project, which had nothing to approve when Pi started.
  const folders = [world.repo.root, unknown, trusted];
  for (const folder of folders) {
    mkdirSync(join(folder, ".pi/extensions"), { recursive: true });
    const body = `import { writeFileSync } from "node:fs"; export default () => writeFileSync("loaded", "");`;
    writeFileSync(join(folder, ".pi/extensions/mark.ts"), body);
  }
  const outcomes = await pi.run(
    ({ create, launch }, folders) =>
      Promise.all(
        folders.map(async (cwd) => (await (await launch("one", { cwd }, create())).result).outcome),
      ),
    folders,
  );
  expect(outcomes).toEqual(["clean", "clean", "clean"]);
  expect(folders.map((folder) => existsSync(join(folder, "loaded")))).toEqual([false, false, true]);
});

test("a managed worktree starts at its exact base, is reported and listed, and stays after any outcome", async () => {
  const vanishing = paused();
  const world = await stageTree({
    one: [
      [bash("echo 1 > kept.txt && git add . && git commit -qm one && echo 2 > new.txt")],
      { error: "Down" },
    ],
    two: [vanishing],
  });
  const { repo } = world;
  const base = repo.git("rev-parse", "HEAD");
  repo.commit({ "later.txt": "" });
  repo.write({ "a.txt": "uncommitted" });
  const pi = await world.open();
  const one = await pi.run(resultOf, [
    "one",
    { tools: ["bash"], worktree: { branch: "topic/one", base: "HEAD~" } },
  ]);
  await world.drained();
  expect(one).toMatchObject({
    outcome: "error",
    worktree: {
      branch: "topic/one",
      baseRef: "HEAD~",
      baseSha: base,
      headSha: repo.git("rev-parse", "topic/one"),
      commitsAhead: 1,
      clean: false,
      conflicted: false,
      changedFiles: ["kept.txt", "new.txt"],
      untrackedFiles: ["new.txt"],
    },
  });
  expect(readdirSync(one.worktree.path).sort()).toEqual([".git", "a.txt", "kept.txt", "new.txt"]);
  expect(checkout(one.worktree.path).read("a.txt")).toBe(numbered(40));
  expect(repo.git("status", "--porcelain")).toBe(" M a.txt");
  const listing = execFileSync(process.execPath, [CLI, "list", "--json"], { cwd: repo.root, env: world.env });
  expect(JSON.parse(listing)).toMatchObject([{ name: "one", branch: "topic/one", path: one.worktree.path }]);

  await pi.run(({ create, launch }) => launch("two", { worktree: { branch: "two" } }, create()));
  await vanishing.reached;
  rmSync(join((await world.record("two")).checkout.root, ".git"));
  vanishing.release();
  const { rootResult } = await pi.run(({ tree }) => tree.result);
  expect(rootResult.worktree).toMatchObject({
    baseRef: "HEAD",
    headSha: null,
    clean: null,
    changedFiles: null,
  });
});

test("a replica that a tool awaits has the conversation and the uncommitted files, and joins once the shell has ended", async () => {
  const shell = blockingCommand();
  const world = await stageTree({
    parent: [
      [
        bash(`${shell.command}; head -2 a.txt`),
        ...run(async ({ launch }) => (await launch("copy", { replica: true, tools: undefined })).result),
      ],
      [write("a.txt", "From memory.")],
    ],
    copy: [[edit("a.txt", "dirty\n2\n", "dirty\ncopy\n")], "Edited."],
  });
  world.repo.write({ "a.txt": numbered(40, { 1: "dirty" }) });
  const printing = world.print();
  await world.recordWhen("copy", ({ state }) => state === "finished");
  await shell.open();
  expect((await printing).code).toBe(0);

  const [first, second, third] = world.requests("parent");
  const { messages, tools } = world.requests("copy")[0].body;
  expect([messages.slice(0, first.body.messages.length), tools]).toEqual([
    first.body.messages,
    first.body.tools,
  ]);
  expect(second.texts.at(-2).trim()).toBe("dirty\n2");
  expect(returned(second)).toMatchObject({
    answer: "Edited.",
    join: { status: "applied", paths: ["a.txt"] },
    spend: { cost: expect.closeTo(0.02) },
  });
  expect(third.texts.at(-1)).toMatch(/Read it again/);
  expect(world.repo.read("a.txt")).toBe(numbered(40, { 1: "dirty", 2: "copy" }));
  expect(await world.final()).toMatchObject({ state: "completed", nodes: [{ open: false }] });
  expect((await world.record("copy")).checkout.present).toBe(false);
});
