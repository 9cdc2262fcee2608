import { symlinkSync } from "node:fs";
import { relative } from "node:path";
import * as Effect from "effect/Effect";
import { describe, expect, test } from "vitest";
import { guardCommand, ownPath } from "../../engine/agent/child/guards.ts";
import { withLock } from "../../engine/lineage/lock.ts";
import { fork } from "../../engine/replica/fork.ts";
import { join } from "../../engine/replica/join.ts";
import { undo } from "../../engine/replica/undo.ts";
import { drive } from "../delegation/support.ts";
import { checkout, numbered, scratch } from "../support/repo.ts";
import { bash, blockingCommand, call, edit, exited, paused, replicate, stage, write } from "./harness.ts";

describe("shell commands", () => {
  const home = process.env.HOME;
  const confinement = {
    root: "/state/it's",
    ancestors: ["/state/first", `${home}/my app`, "/srv/app"],
    exempt: "/state",
  };
  const guard = (command) => guardCommand({ confinement, git: true }, command);

  test.each([
    "git push",
    "make && git -C . -c a='b c' --no-pager push --force",
    "GIT_TRACE=1 /usr/bin/git stash",
    "if git stash pop; then :; fi",
    "echo $(git stash -u)",
    "bash -lc 'git push'",
    "git -C sub/dir push origin HEAD",
    "cd src && git stash push -m wip",
    "npm test\ngit stash pop",
    "env -u CI A=1 nice -n 5 timeout 30s git push",
    "git \\\n  push",
    `"git" 'stash'`,
    `bash -euo pipefail -c "make; git push"`,
    'echo "saved $(git stash create)"',
    "sh <<EOF\ngit stash\nEOF",
    "cat > notes <<EOF\nit's text\nEOF\ngit push",
    "ls # it's all here\n{ git stash; }",
    'git -C "${HOME}/my app" status',
    'cd ~/"my app" && make',
    "sed -i s/a/b/ /srv/app/x",
    'cat "/srv/app"',
    "cd /tmp; cp x --target=/state/first/src",
    "echo /srv/app >> config",
    'rm -r "$HOME/my app/src"',
    String.raw`ls ~/my\ app`,
  ])("%s is refused", (command) => expect(guard(command).refusal).toBeDefined());

  test.each([
    "git stash list",
    "git commit -m 'explain git push'",
    'echo "git push"',
    'git commit -m "git stash"',
    'git commit -m "Run make && git push; never (git stash)"',
    `git commit -m "$(cat <<'EOF'\nSay "why"\n\ngit push now works\nEOF\n)"`,
    "cat > release.sh <<'EOF'\ngit stash\ngit push\nEOF",
    "grep -E 'git pull|git push' README.md # then; git push",
    "echo 'use `git stash`'",
    "ls /srv/app/../library /srv/app2 ~/app",
    "git log --grep stash",
    "git -C push status",
    "ls /srv/app-docs /srv/app.bak /mnt/srv/app",
    "cat /state/children/answers.md",
  ])("%s runs as it stands", (command) => expect(guard(command)).toEqual({ command }));

  test.each(["cd /srv/app/src && ls", 'cd "/srv/app/src" && ls', "cd /state/first/src && ls"])(
    "%s is redirected",
    (command) => expect(guard(command)).toEqual({ command: String.raw`cd '/state/it'\''s/src' && ls` }),
  );

  test("a neighbour whose name is the checkout's and another word is no part of it", () => {
    const disk = checkout(scratch());
    disk.write({ "app/x": "", "app copy/x": "" });
    const guards = { confinement: { ...confinement, ancestors: [disk.path("app")] }, git: true };
    expect(guardCommand(guards, `cat "${disk.path("app copy/x")}"`).refusal).toBeUndefined();
    expect(guardCommand(guards, `cp -r ${disk.path("app")} here`).refusal).toBeDefined();
  });

  test("a state folder inside the parent's checkout is no part of it", () => {
    const nested = { root: "/me/state/copy", ancestors: ["/me"], exempt: "/me/state" };
    const paths = ["/me/x", "/me/state/copy/x", "/me/state/x"];
    expect(paths.map((path) => ownPath(nested, path))).toEqual(["/me/state/copy/x", undefined, undefined]);
  });
});

test("a copy that uses its ancestors' paths changes nothing there before its join", async () => {
  const script = { parent: [[replicate("one")]], one: [[replicate("deep")]] };
  const world = await stage(script);
  const { repo } = world;
  const link = `${world.folder}/link`;
  symlinkSync(repo.root, link);
  const last = paused();
  script.deep = [
    async () => {
      const [one, deep] = [await world.record("one"), await world.record("deep")];
      return [
        write(repo.path("absolute.txt"), "x"),
        write(relative(deep.cwd, repo.path("dotted.txt")), "x"),
        write(`${link}/linked.txt`, "x"),
        write(`${one.cwd}/middle.txt`, "x"),
        edit(repo.path("a.txt"), "\n5\n", "\nfive\n"),
        bash(`cd ${repo.root} && touch moved.txt`),
        bash(`touch ${repo.path("refused.txt")}`),
        bash("git stash"),
        bash("git push"),
      ];
    },
    last,
  ];
  const done = world.print();
  const { texts } = await last.reached;

  const changes = " M a.txt\n?? absolute.txt\n?? dotted.txt\n?? linked.txt\n?? middle.txt\n?? moved.txt";
  const [one, deep] = [await world.record("one"), await world.record("deep")];
  expect([repo, checkout(one.cwd), checkout(deep.cwd)].map(({ git }) => git("status", "--short"))).toEqual([
    "",
    "",
    changes,
  ]);
  expect(texts.slice(-3)).toEqual(
    [`Yours is ${deep.cwd}`, "may not run git stash", "may not run git push"].map((words) =>
      expect.stringContaining(words),
    ),
  );
  last.release();
  await done;
  expect(repo.git("status", "--short")).toBe(changes);
});

test.each(["the model's", "the user's"])("a join waits for %s shell command", async (whose) => {
  const blocker = blockingCommand();
  // It would wipe out a join that landed between its read and its write.
  const command = `sed 5s/5/parent/ a.txt > ../next; ${blocker.command}; mv ../next a.txt`;
  const answer = paused();
  const world = await stage({
    parent: [[replicate("one")], whose === "the model's" ? [bash(command)] : "Waiting."],
    one: [[edit("a.txt", "\n30\n", "\ncopy\n")], answer],
  });
  const pi = await world.open();
  await pi.prompt();
  const typed = whose === "the user's" && pi.idle().then(() => pi.ask("bash", { command }));
  await blocker.entered();
  answer.release();
  const { id, agent } = await world.recordWhen(
    "one",
    ({ state }) => state !== "running" && state !== "ready" && state !== "forking",
  );
  await exited(agent.placement.process);
  // A join that had not waited would hold the copy's lock by now.
  await world.engine.runPromise(withLock(world.home, id, Effect.void));
  expect((await world.record("one")).state).toBe("finished");
  await blocker.open();
  await Promise.all([typed, world.drained()]);
  expect(world.repo.read("a.txt")).toBe(numbered(40, { 5: "parent", 30: "copy" }));
});

test("a write from memory is refused after a join, also after a restart, until the file is read again", async () => {
  const rewrite = paused([write("a.txt", "from memory\n"), write("other.txt", "fine\n")]);
  const again = [write("./a.txt", "informed\n")];
  const world = await stage({
    parent: [[replicate("one")], rewrite, "Stopping.", again, [call("read", { path: "a.txt" })], again],
    one: [[edit("a.txt", "\n30\n", "\ncopy\n")]],
  });
  const first = world.print();
  await world.recordWhen("one", ({ state }) => state === "joined");
  rewrite.release();
  await first;
  expect([world.repo.read("a.txt"), world.repo.read("other.txt")]).toEqual([
    numbered(40, { 30: "copy" }),
    "fine\n",
  ]);
  expect(world.requests("parent")[2].texts.join()).toContain("Read it again");

  await world.print();
  expect(world.requests("parent")[4].texts.at(-1)).toContain("Read it again");
  expect(world.repo.read("a.txt")).toBe("informed\n");
});

test("review holds a join until the user accepts it, and the model cannot then write over it", async () => {
  const script = {
    parent: [[replicate("one")], "Waiting.", "Noted.", [write("deep.txt", "from memory\n")]],
    one: [[replicate("deep")]],
    deep: [[write("deep.txt", "deep\n")]],
  };
  const world = await stage(script, { settings: { join: "review" } });
  const pi = await world.open();
  await pi.prompt();
  await world.drained(2).then(pi.idle);
  expect(world.repo.git("status", "--short")).toBe("");
  expect(world.results()).toMatchObject([
    { details: { join: { status: "held" } }, content: expect.stringContaining("The user reviews") },
  ]);

  await world.engine.runPromise(join((await world.record("one")).id));
  await pi.prompt().then(pi.idle);
  expect(world.requests("parent").at(-1).texts.at(-1)).toContain("Read it again");
  expect(world.repo.read("deep.txt")).toBe("deep\n");
});

test("nor can a model with no copies write over a join, its conflict markers or an undo from elsewhere", async () => {
  const script = {};
  const world = await stage(script);
  const pi = await drive(world, script);
  const [read, rewrite] = [call("read", { path: "a.txt" }), write("a.txt", "from memory\n")];
  const refused = [{ isError: true, text: expect.stringContaining("Read it again") }];
  await pi.use(read);
  const copy = await world.engine.runPromise(fork("elsewhere", world.repo.root));
  checkout(copy.cwd).write({ "a.txt": numbered(40, { 5: "theirs" }) });
  world.repo.write({ "a.txt": numbered(40, { 5: "ours" }) });
  await world.engine.runPromise(join(copy.id, { markers: true }));
  expect(await pi.use(rewrite)).toMatchObject(refused);
  await pi.use(read);
  await world.engine.runPromise(undo(copy.id));
  expect(await pi.use(rewrite)).toMatchObject(refused);
  expect(world.repo.read("a.txt")).toBe(numbered(40, { 5: "ours" }));
  await pi.use(read);
  await pi.use(rewrite);
  expect(world.repo.read("a.txt")).toBe("from memory\n");
});
