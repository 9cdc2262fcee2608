import { createHash } from "node:crypto";
import {
  closeSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
  writeSync,
} from "node:fs";
import { deflateSync } from "node:zlib";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Fault } from "../../engine/fault.ts";
import { LARGE_FILE_BYTES } from "../../engine/git/content.ts";
import { applyDelta } from "../../engine/git/delta.ts";
import { openObjectDatabase } from "../../engine/git/object-database.ts";
import { hashObject, SHA1 } from "../../engine/git/object.ts";
import { encodePackIndex } from "../../engine/git/pack-index.ts";
import { encodeEntryHeader } from "../../engine/git/pack.ts";
import { openRepository } from "../../engine/git/repository.ts";
import { checkout, numbered, repository, scratch } from "../support/repo.ts";
import { damage, fault, gather, gitBytes, noise, outcome, packFiles, seeded } from "./support.ts";

function history(...initArguments) {
  const repo = repository({ empty: "", noise: noise(1500) }, ...initArguments);
  for (let n = 1; n <= 6; n++) repo.commit({ "dir/file": numbered(200, { [n * 20]: "edited" }) });
  repo.git("tag", "-am", "release", "v1");
  return repo;
}

/** Every object, as Git reads it. */
function objectsOf(repo) {
  const output = gitBytes(repo, ["cat-file", "--batch", "--batch-all-objects"]);
  const objects = new Map();
  for (let at = 0; at < output.length;) {
    const start = output.indexOf("\n", at) + 1;
    const [id, type, size] = output.toString("latin1", at, start).split(" ");
    objects.set(id, { type, data: output.subarray(start, start + Number(size)) });
    at = start + Number(size) + 1;
  }
  return objects;
}

/** The objects that we read differently from Git. */
function misread(repo, objects = openRepository(repo.root).objects) {
  const expected = objectsOf(repo);
  expect(expected.size).toBeGreaterThan(2);
  return [...expected].filter(
    ([id, { type, data }]) =>
      objects.size(id) !== data.length ||
      objects.read(id).type !== type ||
      !objects.read(id).data.equals(data),
  );
}

function reindex(repo, version) {
  repo.git("repack", "-adq");
  rmSync(packFiles(repo, ".idx")[0]);
  repo.git("index-pack", `--index-version=${version}`, packFiles(repo, ".pack")[0]);
}

/** An object folder whose one pack holds raw entries at chosen offsets. The gaps take no disk. */
function handmade(entries) {
  const folder = scratch();
  mkdirSync(`${folder}/pack`);
  const fd = openSync(`${folder}/pack/p.pack`, "w");
  const checksum = Buffer.alloc(20, 1);
  for (const { offset, bytes } of entries)
    writeSync(fd, Buffer.concat([bytes, checksum]), 0, undefined, offset);
  closeSync(fd);
  writeFileSync(
    `${folder}/pack/p.idx`,
    encodePackIndex(
      SHA1,
      entries.map((entry) => ({ ...entry, crc: 0 })),
      checksum,
    ),
  );
  return folder;
}

describe("reading", () => {
  test.each([
    ["loose objects", () => {}],
    ["offset deltas", (repo) => repo.git("gc", "-q")],
    ["id deltas", (repo) => repo.git("-c", "repack.useDeltaBaseOffset=false", "repack", "-adq")],
    ["a version 1 index", (repo) => reindex(repo, "1")],
    ["64-bit offsets", (repo) => reindex(repo, "2,100")],
    ["a multi-pack-index", (repo) => repo.git("repack", "-dq", "--write-midx")],
  ])("%s", (_, arrange) => {
    const repo = history();
    arrange(repo);
    expect(misread(repo)).toEqual([]);
  });

  test("SHA-256, loose and packed", () => {
    const repo = history("--object-format=sha256");
    repo.git("gc", "-q");
    repo.commit({ later: "loose" });
    expect(misread(repo)).toEqual([]);
  });

  test("an index too large to search in one read", () => {
    const repo = repository();
    const blobs = Array.from({ length: 80_000 }, (_, n) => Buffer.from(String(n)))
      .map((data) => ({ data, id: hashObject(SHA1, "blob", data) }))
      .filter(({ id }) => id.startsWith("ff"));
    gitBytes(
      repo,
      ["fast-import", "--quiet"],
      blobs
        .slice(1)
        .map(({ data }) => `blob\ndata ${data.length}\n${data}\n`)
        .join(""),
    );
    expect(blobs.length).toBeGreaterThan(257);
    expect(misread(repo)).toEqual([]);
    expect(() => openRepository(repo.root).objects.read(blobs[0].id)).toThrow("is missing");
  });

  test("offsets past 2 and 4 GiB, in an index that Git reads alike", () => {
    const entries = [12, 2 ** 31 + 5, 2 ** 32 + 7].map((offset) => {
      const data = Buffer.from(`at ${offset}`);
      const bytes = Buffer.concat([encodeEntryHeader("blob", data.length), deflateSync(data)]);
      return { offset, bytes, id: hashObject(SHA1, "blob", data) };
    });
    const folder = handmade(entries);
    const listed = gitBytes(repository(), ["show-index"], readFileSync(`${folder}/pack/p.idx`)).toString();
    for (const { id, offset } of entries) {
      expect(openObjectDatabase(folder, SHA1).read(id).data.toString()).toBe(`at ${offset}`);
      expect(listed).toContain(`${offset} ${id}`);
    }
  });

  test("nested, relative, quoted and circular alternates", () => {
    const [first, second, third] = [history(), repository({ second: "2" }), repository({ third: "3" })];
    first.git("gc", "-q");
    const relative = second.root.split("/").slice(-2).join("/");
    third.write({ ".git/objects/info/alternates": `# note\n/gone\n../../../../${relative}/.git/objects\n` });
    second.write({
      ".git/objects/info/alternates": `"${first.root}/\\056git/objects"\n${third.root}/.git/objects\n`,
    });
    expect(misread(third)).toEqual([]);
    expect(openRepository(third.root).objects.read(first.git("rev-parse", "HEAD")).type).toBe("commit");
  });

  test("a partial clone fetches what it lacks", () => {
    const origin = history();
    origin.git("config", "uploadpack.allowFilter", "true");
    const clone = checkout(`${scratch()}/clone`);
    origin.git("clone", "-q", "--filter=blob:none", `file://${origin.root}`, clone.root);
    const { objects } = openRepository(clone.root);
    const id = origin.git("rev-parse", "HEAD~3:dir/file");
    expect(clone.git("rev-list", "--objects", "--all", "--missing=print")).toContain(`?${id}`);
    expect(objects.read(id).data.toString()).toBe(numbered(200, { 60: "edited" }));
    const unreachable = origin.git("rev-parse", "HEAD~4:dir/file");
    rmSync(origin.root, { recursive: true });
    expect(() => objects.read(unreachable)).toThrow(
      expect.objectContaining({ message: expect.stringContaining(unreachable) }),
    );
  });

  test("follows objects that git gc moves, and notices those that it prunes", () => {
    const repo = history();
    const doomed = repo.commit({ doomed: "soon" });
    repo.git("repack", "-adq");
    const { objects } = openRepository(repo.root);
    const unread = repo.git("rev-parse", "HEAD:doomed");
    objects.read(doomed);
    repo.git("reset", "-q", "--hard", "HEAD~");
    repo.git("reflog", "expire", "--expire=now", "--all");
    const later = repo.commit({ later: "new" });
    repo.git("gc", "-q", "--prune=now");
    expect(objects.read(later).type).toBe("commit");
    expect(() => objects.read(unread)).toThrow("is missing");
    expect(misread(repo, objects)).toEqual([]);
  });

  test("the empty tree always reads, and an absent object is named", () => {
    const { objects } = openRepository(repository().root);
    expect(objects.read(hashObject(SHA1, "tree", Buffer.alloc(0))).data).toHaveLength(0);
    expect(() => objects.read("1".repeat(40))).toThrow(fault("missing", "1".repeat(40)));
    expect(() => objects.read("../config")).toThrow(fault("invalid", "../config"));
  });

  test("streams large blobs: loose, packed and as deltas", async () => {
    const repo = repository();
    repo.git("config", "core.compression", "0");
    const versions = [0, 1, 2].map((n) => noise(LARGE_FILE_BYTES + 1000).fill(n, 0, 5000));
    const ids = versions.map((big) => repo.git("rev-parse", `${repo.commit({ big })}:big`));
    const streamsBack = async (id, n) =>
      (await gather(openRepository(repo.root).objects.stream(id))).equals(versions[n]);
    expect(await streamsBack(ids[0], 0)).toBe(true);
    repo.git("repack", "-adq");
    expect(repo.git("verify-pack", "-s", packFiles(repo, ".idx")[0])).toContain("chain length = 1");
    expect(await Promise.all(ids.map(streamsBack))).toEqual([true, true, true]);
    const [pack] = packFiles(repo, ".pack");
    const data = readFileSync(pack);
    data[data.length >> 1] ^= 1;
    rmSync(pack);
    writeFileSync(pack, data);
    await expect(streamsBack(ids[0], 0)).rejects.toThrow(fault("corrupt", pack));
  });

  test("holds a bounded number of descriptors", () => {
    const before = readdirSync("/dev/fd").length;
    const data = Buffer.from("same");
    const id = hashObject(SHA1, "blob", data);
    const bytes = Buffer.concat([encodeEntryHeader("blob", 4), deflateSync(data)]);
    for (let n = 0; n < 100; n++) openObjectDatabase(handmade([{ id, offset: 12, bytes }]), SHA1).read(id);
    expect(readdirSync("/dev/fd").length - before).toBeLessThanOrEqual(64);
  });
});

describe("damage", () => {
  test("a loop of deltas is named", () => {
    const [a, b] = ["a", "b"].map((name) => createHash("sha1").update(name).digest());
    const delta = (base) => Buffer.concat([Buffer.from([0x72]), base, deflateSync(Buffer.from([0, 0]))]);
    const folder = handmade([
      { id: a.toString("hex"), offset: 12, bytes: delta(b) },
      { id: b.toString("hex"), offset: 100, bytes: delta(a) },
    ]);
    expect(() => openObjectDatabase(folder, SHA1).read(a.toString("hex"))).toThrow(fault("corrupt", "loop"));
  });

  test("an absurd size is refused before anything is allocated", () => {
    const id = "1".repeat(40);
    const folder = handmade([
      { id, offset: 12, bytes: Buffer.concat([encodeEntryHeader("blob", 2 ** 40), deflateSync("x")]) },
    ]);
    expect(() => openObjectDatabase(folder, SHA1).read(id)).toThrow(fault("corrupt", "p.pack"));
  });

  test("a pack that was replaced by a sound one reads again", () => {
    const repo = repository({ a: noise(5000) });
    repo.git("gc", "-q");
    const id = repo.git("rev-parse", "HEAD:a");
    const [pack] = packFiles(repo, ".pack");
    const sound = readFileSync(pack);
    const readFrom = (data) => {
      rmSync(pack);
      writeFileSync(pack, data);
      return openRepository(repo.root).objects.read(id).data;
    };
    expect(() => readFrom(Buffer.from(sound).fill(0, 2000, 2010))).toThrow(fault("corrupt", pack));
    expect(readFrom(sound)).toEqual(noise(5000));
  });

  test("a sound copy is used when another is damaged", () => {
    const repo = history();
    repo.git("repack", "-aq");
    const head = repo.git("rev-parse", "HEAD");
    const [pack] = packFiles(repo, ".pack");
    rmSync(pack);
    writeFileSync(pack, "PACK");
    expect(openRepository(repo.root).objects.read(head).type).toBe("commit");
  });

  test.each(["pack", "idx", "loose"])(
    "a damaged %s file gives the right bytes or a fault that names it",
    async (kind) => {
      const repo = history();
      const head = repo.git("rev-parse", "HEAD");
      const loose = `${head.slice(0, 2)}/${head.slice(2)}`;
      const expected = [...objectsOf(repo)].filter(([id]) => kind !== "loose" || id === head);
      const files = { [loose]: readFileSync(repo.path(`.git/objects/${loose}`)) };
      if (kind !== "loose") {
        repo.git("gc", "-q");
        delete files[loose];
        for (const each of ["pack", "idx"]) files[`pack/p.${each}`] = readFileSync(packFiles(repo, each)[0]);
      }
      const name = kind === "loose" ? loose : `pack/p.${kind}`;
      let faults = 0;
      const property = fc.property(damage, (harm) => {
        const folder = checkout(scratch());
        folder.write({ ...files, [name]: harm(files[name]) });
        const objects = openObjectDatabase(folder.root, SHA1);
        for (const [id, object] of expected) {
          outcome(() => objects.size(id));
          const result = outcome(() => objects.read(id));
          if (result instanceof Fault) faults++;
          if (
            result instanceof Fault ? !result.message.includes(folder.root) : !result.data.equals(object.data)
          )
            return false;
        }
        return true;
      });
      await fc.assert(property, seeded(150));
      expect(faults).toBeGreaterThan(100);
    },
  );

  test("a damaged delta gives its stated length or a fault", async () => {
    const delta = Buffer.from([100, 33, 0x91, 10, 20, 3, 1, 2, 3, 0x90, 10]);
    expect(applyDelta("pack", noise(100), delta)).toHaveLength(33);
    const property = fc.property(damage, (harm) => {
      const result = outcome(() => applyDelta("pack", noise(100), harm(delta)));
      return result.code === "corrupt" || result.length === harm(delta)[1];
    });
    await fc.assert(property, seeded(2000));
  });
});
