import * as fc from "fast-check";
import { expect, test } from "vitest";
import { commitsBetween, isAncestor, readCommit, writeCommit } from "../../engine/git/commit.ts";
import { scratchObjects } from "../../engine/git/object.ts";
import { beginPack } from "../../engine/git/pack-writer.ts";
import { openRepository } from "../../engine/git/repository.ts";
import { checkout, repository, scratch } from "../support/repo.ts";
import { damage, expectSound, outcome, seeded } from "./support.ts";

/** An in-memory history, in which a commit's time and parents are the test's to choose. */
function imagined(opened) {
  const objects = scratchObjects(opened.objects);
  const tree = objects.write("tree", Buffer.alloc(0));
  let count = 0;
  const add = (time, parents) => {
    const who = `A <a@example.invalid> ${time} +0000`;
    const text = `tree ${tree}\n${parents.map((id) => `parent ${id}\n`).join("")}author ${who}\ncommitter ${who}\n\n${count++}\n`;
    return objects.write("commit", Buffer.from(text));
  };
  return { repo: { ...opened, objects }, add };
}

test("a commit is one that Git accepts, with no identity or signer to rely on", () => {
  const repo = repository({ a: "" });
  const [head, tree] = repo.git("rev-parse", "HEAD", "HEAD^{tree}").split("\n");
  repo.git("config", "commit.gpgSign", "true");
  const pack = beginPack(openRepository(repo.root));
  const id = writeCommit(pack, { tree, parents: [head, head], message: "Sübject\0\n\nbody" });
  pack.commit(() => repo.git("branch", "made", id));
  expectSound(repo);
  const [time, author] = repo.git("log", "-1", "--format=%ct %an", id).split(" ");
  expect(author).toBe("pi-replicate");
  expect(readCommit(pack, id)).toEqual({
    tree,
    parents: [head],
    time: Number(time),
    message: "Sübject\n\nbody\n",
  });
});

test("ancestry is right whatever the clocks said", async () => {
  const opened = openRepository(repository().root);
  const graph = fc.array(fc.tuple(fc.nat(5), fc.array(fc.nat(), { maxLength: 3 })), {
    minLength: 2,
    maxLength: 12,
  });
  const property = fc.property(graph, (commits) => {
    const { repo, add } = imagined(opened);
    const reach = new Map();
    for (const [time, picks] of commits) {
      const ids = [...reach.keys()];
      const parents = ids.length > 0 ? picks.map((pick) => ids[pick % ids.length]) : [];
      const id = add(time, parents);
      reach.set(id, new Set([id, ...parents.flatMap((parent) => [...reach.get(parent)])]));
    }
    for (const [base, ofBase] of reach) {
      for (const [head, ofHead] of reach) {
        expect(isAncestor(repo, base, head)).toBe(ofHead.has(base));
        expect(new Set(commitsBetween(repo, base, head).map(({ id }) => id))).toEqual(
          ofHead.difference(ofBase),
        );
      }
    }
  });
  await fc.assert(property, seeded(100));
});

test("a no does not read the shared history", () => {
  const { repo, add } = imagined(openRepository(repository().root));
  let tip = add(0, []);
  for (let time = 1; time < 2000; time++) tip = add(time, [tip]);
  const [left, right] = [add(2000, [tip]), add(2001, [tip])];
  let reads = 0;
  const counting = { ...repo, objects: { ...repo.objects, read: (id) => (reads++, repo.objects.read(id)) } };
  expect([isAncestor(counting, left, right), isAncestor(counting, left, tip)]).toEqual([false, false]);
  expect(reads).toBeLessThan(10);
});

test("a shallow clone's history stops where Git's does, with the same subjects", () => {
  const origin = repository({ a: "" });
  for (const message of ["one", "two\nlines  \n\nbody", "three"])
    origin.git("commit", "--allow-empty", "-qm", message);
  const clone = checkout(`${scratch()}/clone`);
  origin.git("clone", "-q", "--depth=3", `file://${origin.root}`, clone.root);
  const [head, edge] = clone.git("rev-parse", "HEAD", "HEAD~2").split("\n");
  const orphan = clone.git("commit-tree", "-m", "orphan", "HEAD^{tree}");
  const opened = openRepository(clone.root);
  expect([isAncestor(opened, edge, head), isAncestor(opened, orphan, head)]).toEqual([true, false]);
  const listed = commitsBetween(opened, orphan, head).map(({ id, subject }) => `${id} ${subject}`);
  expect(listed).toEqual(clone.git("log", "--format=%H %s").split("\n"));
});

test("a damaged commit is read or named", async () => {
  const { repo, add } = imagined(openRepository(repository().root));
  const { data } = repo.objects.read(add(1, [add(0, [])]));
  const property = fc.property(damage, (harm) => {
    const id = repo.objects.write("commit", harm(data));
    const result = outcome(() => readCommit(repo.objects, id));
    expect(result.tree ?? result.message).toMatch(new RegExp(`^[0-9a-f]{40}$|Commit ${id} is damaged`));
  });
  await fc.assert(property, seeded(500));
});
