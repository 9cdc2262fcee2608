import { existsSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { LARGE_FILE_BYTES } from "../../engine/git/content.ts";
import { beginPack, foldPacks, removeAbandonedPackFiles } from "../../engine/git/pack-writer.ts";
import { updateRef } from "../../engine/git/refs.ts";
import { openRepository } from "../../engine/git/repository.ts";
import { repository } from "../support/repo.ts";
import {
  besideGit,
  chunked,
  expectSound,
  fault,
  gather,
  gitBytes,
  inProcess,
  noise,
  packFiles,
} from "./support.ts";

const LARGE = noise(LARGE_FILE_BYTES + 1);
const filesOf = (repo) => readdirSync(repo.path(".git/objects"), { recursive: true }).sort();

/** Stores each text in a pack of its own, held by a ref. */
function save(opened, texts) {
  return texts.map((text) => {
    const pack = beginPack(opened);
    const id = pack.write("blob", Buffer.from(text));
    pack.write("blob", Buffer.from("in every pack"));
    pack.commit(() => updateRef(opened, `refs/replicate/${id}`, id));
    return id;
  });
}
const texts = (count, label = "") => Array.from({ length: count }, (_, n) => `${label}${n}`);

describe("a pending pack", () => {
  test.each(["sha1", "sha256"])("becomes a private pack that Git verifies (%s)", async (format) => {
    const repo = repository({ a: "old" }, `--object-format=${format}`);
    const pack = beginPack(openRepository(repo.root));
    const blobs = [
      Buffer.alloc(0),
      Buffer.from("old"),
      Buffer.alloc(40 << 20, "spilled"),
      Buffer.from("last"),
    ];
    const ids = blobs.map((data) => pack.write("blob", data));
    const streamed = [LARGE, LARGE, Buffer.alloc(17 << 20, "text"), Buffer.from("small")];
    ids.push(
      ...(await Promise.all(
        streamed.map((data) => pack.writeStream(data.length, chunked(data, 300_000).chunks())),
      )),
    );
    blobs.push(...streamed);
    for (const [n, id] of ids.entries()) {
      const same = [pack.read(id).data, await gather(pack.stream(id))].map((data) => data.equals(blobs[n]));
      expect([pack.size(id), ...same]).toEqual([blobs[n].length, true, true]);
    }
    expect(pack.read(repo.git("rev-parse", "HEAD")).type).toBe("commit");
    pack.commit(() => expect(packFiles(repo, ".keep")).toHaveLength(1));
    pack.discard();
    expect(repo.git("verify-pack", "-s", packFiles(repo, ".idx")[0])).toBe("non delta: 7 objects");
    expect(ids.map((id, n) => gitBytes(repo, ["cat-file", "blob", id]).equals(blobs[n]))).not.toContain(
      false,
    );
    expect(packFiles(repo).map((file) => statSync(file).mode & 0o777)).toEqual([0o600, 0o600]);
    expect(repo.git("count-objects", "-v")).toContain("garbage: 0");
  });

  test("follows core.sharedRepository", () => {
    const repo = repository(undefined, "--shared=0640");
    const [id] = save(openRepository(repo.root), ["shared"]);
    const paths = [
      ...packFiles(repo),
      repo.path(`.git/refs/replicate/${id}`),
      repo.path(".git/refs/replicate"),
    ];
    expect(paths.map((path) => statSync(path).mode & 0o7777)).toEqual([0o640, 0o640, 0o640, 0o2750]);
  });

  test("stays usable after a stream of the wrong length", async () => {
    const repo = repository();
    const pack = beginPack(openRepository(repo.root));
    for (const [size, data] of [
      [LARGE.length + 1, LARGE],
      [LARGE.length, Buffer.concat([LARGE, LARGE])],
      [LARGE.length, Buffer.alloc(0)],
      [2, noise(3)],
    ]) {
      await expect(pack.writeStream(size, chunked(data, 1 << 20).chunks())).rejects.toThrow(fault("busy"));
    }
    pack.write("blob", Buffer.from("fine"));
    pack.commit(() => {});
    expect(repo.git("verify-pack", "-s", packFiles(repo, ".idx")[0])).toBe("non delta: 1 object");
  });

  test("leaves nothing when discarded or empty, and no guard when its holder fails", async () => {
    const repo = repository();
    const before = filesOf(repo);
    const pack = beginPack(openRepository(repo.root));
    await pack.writeStream(LARGE.length, [LARGE]);
    pack.discard();
    let held = false;
    beginPack(openRepository(repo.root)).commit(() => (held = true));
    expect([held, filesOf(repo)]).toEqual([true, before]);
    pack.write("blob", Buffer.from("x"));
    expect(() => pack.commit(() => repo.git("nonsense"))).toThrow("nonsense");
    expect(packFiles(repo, ".keep")).toEqual([]);
  });

  test("survives git gc before and during its commit, and is collected like any other after", async () => {
    const repo = repository({ a: "" });
    const pack = beginPack(openRepository(repo.root));
    const id = await pack.writeStream(LARGE.length, [LARGE]);
    repo.git("gc", "-q", "--prune=now");
    pack.commit(() => repo.git("gc", "-q", "--prune=now"));
    expect(repo.git("cat-file", "-s", id)).toBe(String(LARGE.length));
    repo.git("gc", "-q", "--prune=now");
    expect(packFiles(repo, ".pack")).toHaveLength(1);
    expect(() => openRepository(repo.root).objects.read(id)).toThrow("is missing");
  });

  test("loses nothing while two processes write, read and fold beside git gc", async () => {
    const repo = repository({ a: "" });
    const writer = (name) =>
      inProcess(
        repo.root,
        `let parents = [];
        for (let n = 0; n < 150; n++) {
          const pack = beginPack(repo);
          const blob = { mode: Mode.file, id: pack.write("blob", Buffer.from("${name}" + n)) };
          const tree = editTree(pack, parents[0] && readCommit(pack, parents[0]).tree, [["f" + n, blob]]);
          parents = [writeCommit(pack, { tree, parents, message: "step" })];
          pack.commit(() => updateRef(repo, "refs/replicate/${name}/tip", parents[0]));
          removeAbandonedPackFiles(repo);
          foldPacks(repo);
        }`,
      );
    const { result, successes } = await besideGit(
      repo,
      ["gc", "-q", "--prune=now"],
      Promise.all(["a", "b"].map(writer)),
    );
    expect(result.map(({ ended }) => ended)).toEqual([0, 0]);
    expect(successes).toBeGreaterThan(0);
    expectSound(repo);
    expect(repo.git("rev-list", "--count", "--glob=refs/replicate")).toBe("300");
  });
});

describe("upkeep", () => {
  test("removes the files of dead processes only", async () => {
    const repo = repository();
    const opened = openRepository(repo.root);
    const killed = await inProcess(
      repo.root,
      `await beginPack(repo).writeStream(17 << 20, [Buffer.alloc(17 << 20)]);
      const pack = beginPack(repo);
      pack.write("blob", Buffer.from("published"));
      pack.commit(() => process.kill(process.pid, "SIGKILL"));`,
    );
    const leftovers = () => filesOf(repo).filter((name) => /\.(tmp|keep)$/.test(name)).length;
    expect([killed.ended, leftovers()]).toEqual(["SIGKILL", 2]);
    const live = beginPack(opened);
    await live.writeStream(LARGE.length, [LARGE]);
    removeAbandonedPackFiles(opened);
    expect(leftovers()).toBe(1);
    live.commit(() => {
      removeAbandonedPackFiles(opened);
      expect(leftovers()).toBe(1);
    });
    expect(packFiles(repo)).toHaveLength(4);
  });

  test("folds our many small packs, but none that Git made, keeps or indexes", () => {
    const repo = repository({ a: "" });
    repo.git("gc", "-q");
    const opened = openRepository(repo.root);
    const ids = save(opened, texts(2, "indexed"));
    repo.git("multi-pack-index", "write");
    const indexed = packFiles(repo, ".pack");
    ids.push(...save(opened, texts(10)));
    const kept = packFiles(repo, ".pack").find((pack) => !indexed.includes(pack));
    writeFileSync(kept.replace(/pack$/, "keep"), "the user's");
    foldPacks(opened);
    expect(packFiles(repo, ".pack")).toHaveLength(13);
    ids.push(...save(opened, texts(10, "more")));
    removeAbandonedPackFiles(opened);
    foldPacks(opened);
    expect(packFiles(repo, ".pack")).toHaveLength(5);
    expect([...indexed, kept].every(existsSync)).toBe(true);
    expect(ids.map((id) => repo.git("cat-file", "-t", id))).toEqual(ids.map(() => "blob"));
    expectSound(repo);
  });

  test("does not fold a damaged pack", () => {
    const repo = repository();
    const opened = openRepository(repo.root);
    save(opened, texts(16));
    const before = filesOf(repo);
    writeFileSync(packFiles(repo, ".pack")[3], "PACK and then rubbish", { flag: "r+" });
    expect(() => foldPacks(opened)).toThrow(fault("corrupt", packFiles(repo, ".pack")[3]));
    expect(filesOf(repo)).toEqual(before);
  });
});
