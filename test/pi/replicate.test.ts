// The main job, from the tool call to the result.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { checkout, numbered, repository, scratch } from "../support/repo.ts";
import { bash, edit, entriesOf, paused, replicate, SHARED, stage, until, write } from "./harness.ts";

const mentions = (request, name) =>
  request.texts.filter((text) => text.startsWith(`The copy "${name}"`)).length;

test("three copies see the parent's uncommitted files, and all four edits to one file end up in it", async () => {
  const repo = repository({ "a.txt": numbered(40), "staged.txt": "old\n", "unstaged.txt": "old\n" });
  repo.write({ "staged.txt": "staged\n", "unstaged.txt": "unstaged\n", "untracked.txt": "untracked\n" });
  repo.git("add", "staged.txt");
  const gitFiles = () => [
    repo.git("rev-parse", "HEAD"),
    ...["HEAD", "index", "config"].map((name) => readFileSync(repo.path(`.git/${name}`))),
  ];
  const before = gitFiles();
  const lines = { one: 11, two: 21, three: 31 };
  const copy = ([name, line]) => [
    name,
    [
      [bash("cat staged.txt unstaged.txt untracked.txt")],
      [edit("a.txt", `\n${line}\n`, `\n${name}\n`)],
      `Summary of ${name}.`,
    ],
  ];
  const parent = [Object.keys(lines).map((name) => replicate(name)), [edit("a.txt", "\n5\n", "\nparent\n")]];
  const world = await stage({ parent, ...Object.fromEntries(Object.entries(lines).map(copy)) }, { repo });

  expect(await world.print()).toEqual({ code: 0, stdout: "Done.\n", stderr: "" });
  expect(repo.read("a.txt")).toBe(numbered(40, { 5: "parent", 11: "one", 21: "two", 31: "three" }));
  expect(gitFiles()).toEqual(before);
  const calls = entriesOf(world.session).find(({ message }) => message?.role === "assistant").message.content;
  for (const name of Object.keys(lines)) {
    expect(world.requests(name)[1].texts.at(-1)).toBe("staged\nunstaged\nuntracked\n");
    expect(mentions(world.requests("parent").at(-1), name)).toBe(1);
    expect(
      world.results().find(({ details }) => details.title === `${name} ← project`).details,
    ).toMatchObject({
      summary: `Summary of ${name}.`,
      join: { status: "applied", paths: ["a.txt"] },
      parentToolCallId: calls.find((part) => part.arguments.name === name).id,
    });
  }
  expect((await world.children()).map(({ state, checkout }) => [state, checkout.present])).toEqual(
    Array.from({ length: 3 }, () => ["joined", false]),
  );
  expect(repo.git("branch", "--format=%(refname:short)")).toBe("main");
  expect(repo.git("fsck", "--no-dangling")).toBe("");
});

test("a copy starts in its parent's subfolder", async () => {
  const repo = repository({ "lib/a.txt": "a\n" });
  const world = await stage({ parent: [[replicate("one")]], one: [[write("b.txt", "b\n")]] }, { repo });
  await world.print([], { cwd: repo.path("lib") });
  expect(repo.read("lib/b.txt")).toBe("b\n");
});

test("a conflict applies nothing, keeps the work and names the lines", async () => {
  const changed = Promise.withResolvers();
  const world = await stage({
    parent: [[replicate("one")], [edit("a.txt", "\n5\n", "\nmine\n")], () => (changed.resolve(), "Waiting.")],
    one: [
      [edit("a.txt", "\n5\n", "\ntheirs\n"), write("new.txt", "new\n")],
      () => changed.promise.then(() => "Changed it."),
    ],
  });
  await world.print();

  expect(world.repo.git("status", "--short")).toBe(" M a.txt");
  expect(world.repo.read("a.txt")).toBe(numbered(40, { 5: "mine" }));
  const { state, cwd } = await world.record("one");
  expect([state, checkout(cwd).read("new.txt")]).toEqual(["conflict", "new\n"]);
  expect(world.results()).toHaveLength(1);
  for (const text of ["Changed it.", "None of its changes were applied", "a.txt", "mine", "theirs", cwd]) {
    expect(world.results()[0].content).toContain(text);
  }
});

test.each([
  ["a provider error", { error: "The account is closed" }, "provider-error", "The account is closed"],
  ["an empty summary", " ", "empty", "without a summary"],
  ["an answer that is cut off", { text: "I was about", finish: "length" }, "provider-error", "cut off"],
])("%s applies nothing, keeps the work and gives one truthful result", async (_, last, outcome, words) => {
  const world = await stage({
    parent: [{ text: "The parent's words.", calls: [replicate("one")] }],
    one: [{ text: "Writing it.", calls: [write("new.txt", "new\n")] }, last, last],
  });
  await world.print();

  expect(world.repo.git("status", "--short")).toBe("");
  const { id, state, cwd, fork } = await world.record("one");
  expect([state, checkout(cwd).read("new.txt")]).toEqual(["failed", "new\n"]);
  expect(world.repo.git("show", `${fork.saved[0].commit}:new.txt`)).toBe("new");
  expect(world.results()).toMatchObject([{ details: { outcome }, content: expect.stringContaining(words) }]);
  const answers = join(world.home, "children", id, "answers.md");
  expect(world.results()[0].content).toContain(answers);
  expect(readFileSync(answers, "utf8")).toMatch(/^Writing it\.\n/);
});

test("a result starts a turn in an idle parent, once", async () => {
  const answer = paused();
  const world = await stage({ parent: [[replicate("one")]], one: [answer] });
  const pi = await world.open();
  await pi.prompt().then(pi.idle);
  answer.release();
  await world.drained().then(pi.idle);
  await pi.prompt("Anything else?").then(pi.idle);
  expect(world.requests("parent").map((request) => mentions(request, "one"))).toEqual([0, 0, 1, 1]);
});

test("results that are ready while the parent is busy share its next turn, once", async () => {
  const busy = paused([bash("true")]);
  const world = await stage({ parent: [[replicate("one"), replicate("two")], busy] });
  const pi = await world.open();
  await pi.prompt();
  for (const name of ["one", "two"]) await world.recordWhen(name, ({ state }) => state === "joined");
  busy.release();
  await world.drained(2).then(pi.idle);
  expect(
    world.requests("parent").map((request) => [mentions(request, "one"), mentions(request, "two")].join()),
  ).toEqual(["0,0", "0,0", "1,1"]);
});

test("pi -p waits for its copies even after its own model fails, and without a session file", async () => {
  const answer = paused();
  const world = await stage({
    parent: [[replicate("one")], () => (answer.release(), { error: "Refused" }), "All in."],
    one: [[write("new.txt", "new\n")], answer],
  });
  expect(await world.print(["--no-session"])).toMatchObject({ code: 0, stdout: "All in.\n" });
  expect(world.repo.read("new.txt")).toBe("new\n");
});

test.each([
  [
    "a name that is not kebab-case",
    replicate("Fix Login"),
    () => repository({ a: "" }),
    /lowercase kebab-case/,
  ],
  ["an empty task", replicate("one", " \n"), () => repository({ a: "" }), /task is empty/],
  ["a repository with no commit", replicate("one"), () => repository(), /commit/],
  ["a folder outside Git", replicate("one"), () => checkout(scratch()), /Git/],
])("%s is explained, and leaves nothing behind", async (_, attempt, makeRepo, words) => {
  const world = await stage({ parent: [[attempt]] }, { repo: makeRepo() });
  const files = () => readdirSync(world.repo.root, { recursive: true }).sort();
  const before = files();
  expect(await world.print()).toMatchObject({ code: 0, stderr: "" });
  expect(world.requests("parent")[1].texts.at(-1)).toMatch(words);
  expect([await world.children(), world.results(), files()]).toEqual([[], [], before]);
  expect(existsSync(join(world.home, "children"))).toBe(false);
});

test("a shared copy works in the parent's folder, with no Git, and a failure says that its changes stay", async () => {
  const script = { parent: [[replicate("one")]], one: [[write("new.txt", "new\n")], { error: "Refused" }] };
  const world = await stage(script, { ...SHARED, repo: checkout(scratch()) });
  await world.print();
  expect(world.repo.read("new.txt")).toBe("new\n");
  expect(world.results()[0].content).toContain("still there");
});

test("/replica-directory saves the mode for new copies, and refuses anything else", async () => {
  const world = await stage({ parent: [[replicate("one")]] });
  const pi = await world.open();
  await pi.prompt("/replica-directory elsewhere");
  expect(pi.notices()).toEqual([expect.stringContaining("Use /replica-directory shared")]);
  expect(world.repo.has(".pi")).toBe(false);
  await pi.prompt("/replica-directory shared");
  expect(JSON.parse(world.repo.read(".pi/replicate.json"))).toEqual({ directoryMode: "shared" });
  await pi.prompt();
  await until(() => world.results().length);
  expect(await world.record("one")).toMatchObject({ mode: "shared", cwd: world.repo.root });
});

test("unused, the extension loads no engine and makes no state", async () => {
  const world = await stage({ parent: [[write("new.txt", "new\n")]] });
  const env = { REPLICATE_HOME: join(world.folder, "unused"), NODE_DEBUG: "esm" };
  const { stderr } = await world.print([], { env });
  const loaded = new Set(
    stderr
      .match(/\/[^\s'"]*\/dist\/[\w-]+\.js/g)
      .filter((path) => !path.includes("node_modules"))
      .filter(existsSync),
  );
  expect([...loaded].map((path) => readFileSync(path, "utf8")).join()).not.toMatch(
    /node_modules\/effect\/|from "(lmdb|piscina)"/,
  );
  expect(loaded.size).toBeGreaterThan(0);
  expect(existsSync(env.REPLICATE_HOME)).toBe(false);
});
