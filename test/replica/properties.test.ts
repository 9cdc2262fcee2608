import { execFileSync } from "node:child_process";
import { linkSync, lstatSync, mkdirSync, readdirSync } from "node:fs";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { listSpares } from "../../engine/checkout/spares.ts";
import { filesUnder, testEngine } from "../support/engine.ts";
import { userEnvironment } from "../support/isolate.ts";
import { checkout, scratch } from "../support/repo.ts";
import { applyEdits, edits, oracleFor, runs, startingRepository } from "./edits.ts";
import { age, snapshotTree } from "./support.ts";

const engine = testEngine();
const expectAlways = (count, ...property) =>
  fc.assert(fc.asyncProperty(...property), runs(count, userEnvironment));
const select = (files, keep) => Object.fromEntries(Object.entries(files).filter(([path]) => keep(path)));
const foldersUnder = (root) =>
  execFileSync("find", [".", "-type", "d"], { cwd: root, encoding: "utf8" }).split("\n").sort();

/** Files as a tree would record them: one executable bit, and with `converted`, either line ending. */
const asStored = (files, converted) =>
  Object.fromEntries(
    Object.entries(files).map(([path, file]) => [
      path,
      (converted ? file.replaceAll("\r", "") : file).replace(/^6\d\d/, "644").replace(/^7\d\d/, "755"),
    ]),
  );

test("a join of random edits is Git's merge, and undo reverses it", () =>
  expectAlways(30, edits(3), edits(3), edits(4), fc.boolean(), async (before, ours, theirs, aged) => {
    const parent = startingRepository();
    const oracle = oracleFor(parent);
    applyEdits(parent, before);
    if (aged) await age();
    const copy = await engine.fork(parent);
    const base = copy.child.checkout.start;
    applyEdits(parent, ours);
    applyEdits(copy, theirs);
    if (aged) await age();
    const ourTree = oracle.add(parent, base);
    const merged = oracle.merge(base, ourTree, oracle.add(copy, base));
    const files = filesUnder(parent.root);
    const tracked = oracle.paths(ourTree);
    const ignored = select(files, (path) => !tracked.includes(path));
    const expected = merged && oracle.files(merged);
    const collides = (a, b) => `${a}/`.startsWith(`${b}/`) || b.startsWith(`${a}/`);
    const blocked = (path) => Object.keys(ignored).some((other) => collides(path, other));

    const outcome = await copy.join();
    const inTheWay = outcome.conflicts.length > 0 && outcome.conflicts.every(({ path }) => blocked(path));
    const clean = merged !== undefined && !inTheWay;
    const converted = [...before, ...ours, ...theirs].some(({ kind }) => kind === "attributes");
    expect(outcome.status).toMatch(clean ? /applied|unchanged/ : /conflict/);
    expect(asStored(filesUnder(parent.root), converted)).toEqual(
      asStored(clean ? { ...expected, ...ignored } : files, converted),
    );
    expect(filesUnder(parent.root)).toMatchObject(ignored);
    if (clean) await copy.undo();
    expect(filesUnder(parent.root)).toEqual(files);
    await copy.discard({ spares: 0 });
  }));

test("each snapshot through a warm cache is what git add -A makes", () =>
  expectAlways(
    6,
    fc.array(fc.tuple(edits(3), fc.boolean()), { minLength: 5, maxLength: 5 }),
    async (rounds) => {
      const parent = startingRepository();
      const oracle = oracleFor(parent);
      for (const [list, aged] of rounds) {
        applyEdits(parent, list);
        if (aged) await age();
        const copy = await engine.fork(parent);
        const tree = oracle.add(parent);
        expect(snapshotTree(copy)).toBe(tree);
        const paths = oracle.paths(tree);
        expect(filesUnder(copy.root)).toEqual(
          select(filesUnder(parent.root), (path) => paths.includes(path)),
        );
        await copy.discard();
      }
      parent.git("fsck", "--strict", "--no-dangling");
    },
  ));

/** What no snapshot shows: an empty folder, a FIFO, a stray Git directory and a link from outside. */
function litter(repo) {
  const folder =
    readdirSync(repo.root, { withFileTypes: true }).find((each) => each.isDirectory())?.name ?? ".";
  mkdirSync(repo.path(`${folder}/empty/.git`), { recursive: true });
  execFileSync("sh", ["-c", 'rm -f "$0" && mkfifo "$0"', repo.path(`${folder}/pipe`)]);
  const [file] = Object.keys(filesUnder(repo.root));
  if (file) linkSync(repo.path(file), `${scratch()}/link`);
}

test("a recycled checkout is a fresh one, and so is a copy of it", () =>
  expectAlways(10, edits(4), edits(3), edits(2), fc.nat(3), async (mess, tampering, changes, littering) => {
    const parent = startingRepository();
    parent.write({
      ".worktreeinclude": "out/\n",
      ".git/info/exclude": "out/\n",
      "out/a": "1\n",
      "out/deep/a": "2\n",
    });
    await age();
    const first = await engine.fork(parent);
    applyEdits(first, mess);
    if (littering === 1) litter(first);
    await age();
    await first.discard();
    const spare = checkout(listSpares({ home: engine.home, repository: parent.path(".git") })[0].path);
    applyEdits(
      spare,
      tampering.filter(({ kind }) => !["stage", "untrack", "commit"].includes(kind)),
    );
    if (littering === 2) litter(spare);
    const { ino } = lstatSync(spare.root);
    applyEdits(parent, changes);
    await age();

    const recycled = await engine.fork(parent);
    const fresh = await engine.fork(parent);
    expect(lstatSync(recycled.root).ino).toBe(ino);
    expect(filesUnder(recycled.root)).toEqual(filesUnder(fresh.root));
    expect(foldersUnder(recycled.root)).toEqual(foldersUnder(fresh.root));
    expect(
      execFileSync("find", [recycled.root, "-type", "p", "-o", "-type", "f", "-links", "+1"]).length,
    ).toBe(0);
    const descendant = await engine.fork(recycled);
    expect(filesUnder(descendant.root)).toEqual(filesUnder(fresh.root));
    expect(recycled.git("status", "--porcelain")).toBe(fresh.git("status", "--porcelain"));
    expect(recycled.git("status", "--porcelain", "--untracked-files=no")).toBe("");
    expect((await recycled.join()).status).toBe("unchanged");
  }));
