import { execFileSync, spawnSync } from "node:child_process";
import { closeSync, openSync, readdirSync, readFileSync } from "node:fs";
import * as fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { attributeRules } from "../../engine/git/attributes.ts";
import { blobContent, fileContent, hashContent, LARGE_FILE_BYTES } from "../../engine/git/content.ts";
import { conversionFingerprint, conversionFor, createConverter } from "../../engine/git/conversion.ts";
import { hashObject } from "../../engine/git/object.ts";
import { openRepository } from "../../engine/git/repository.ts";
import { repository } from "../support/repo.ts";
import { bytesOf, chunked, fault, gitBytes, noise, seeded } from "./support.ts";

const bytes = (text) => Buffer.from(text, "latin1");
const installed = (program) => spawnSync("which", [program]).status === 0;

/** Our conversions under the repository's root `.gitattributes`. Both give the resulting bytes. */
function converting(repo) {
  const opened = openRepository(repo.root);
  const rules = attributeRules(opened).enter("", readFileSync(repo.path(".gitattributes")));
  const converter = createConverter(opened);
  onTestFinished(() => converter.close());
  const conversionOf = (path) => conversionFor(opened, rules.of(path));
  return {
    opened,
    conversionOf,
    clean: async (path, content, stored) =>
      bytesOf(
        conversionOf(path) ? await converter.clean(path, conversionOf(path), content, () => stored) : content,
      ),
    smudge: async (path, content, id) =>
      bytesOf(conversionOf(path) ? await converter.smudge(path, conversionOf(path), content, id) : content),
  };
}

function configured(attributes, settings = {}) {
  const repo = repository();
  repo.write({ ".gitattributes": attributes });
  for (const [key, value] of Object.entries(settings)) repo.git("config", key, value);
  return repo;
}

/** Adds a file with Git and checks it out again, and expects the same bytes from us both ways. */
async function expectRoundTrip(repo, name, data) {
  repo.write({ [name]: data });
  repo.git("add", name);
  const id = repo.git("rev-parse", `:${name}`);
  const { opened, clean, smudge } = converting(repo);
  const fd = openSync(repo.path(name), "r");
  onTestFinished(() => closeSync(fd));
  expect(await hashContent(opened.hash, await clean(name, fileContent(fd, data.length)))).toBe(id);
  repo.write({ [name]: null });
  repo.git("checkout", "--", name);
  expect(
    (await smudge(name, blobContent(opened.objects, id), id)).equals(readFileSync(repo.path(name))),
  ).toBe(true);
  return opened.objects.read(id).data;
}

describe("line endings and ident", () => {
  const ATTRIBUTES = [
    "",
    "text",
    "-text",
    "text=auto",
    "eol=crlf",
    "eol=lf",
    "text=auto eol=crlf",
    "text=auto eol=lf",
    "-text eol=crlf",
    "crlf",
    "-crlf",
    "crlf=input",
    "text=odd",
    "ident",
    "ident text=auto eol=crlf",
  ];
  const unit = fc.constantFrom(
    "\n",
    "\n",
    "\r\n",
    "\r\n",
    "\r\n",
    "\r",
    "x",
    "\xe9",
    "y".repeat(127),
    "\0",
    "\x01",
    "\x1a",
    "\x1b",
    "$Id$",
    "$Id: old $",
    "$Id: a b $",
    "$Id:",
    "$",
  );
  // Git's checkout expands an ident after a second dollar sign only for some attributes, so leave that out.
  const text = fc.string({ unit, maxLength: 6 }).map((each) => bytes(each.replace(/\$(?=\$)/g, "$ ")));

  test.each([
    ["false", "lf"],
    ["false", "crlf"],
    ["true", "lf"],
    ["input", "crlf"],
  ])("agree with Git under autocrlf=%s and eol=%s", async (autocrlf, eol) => {
    const repo = configured("", { "core.safecrlf": "false" });
    const samples = await fc.sample(
      fc.tuple(text, text, fc.integer({ min: 1, max: 9 })),
      seeded(ATTRIBUTES.length * 40),
    );
    const files = samples.map(([stored, edited, step], n) => ({
      name: `${n}.${n % ATTRIBUTES.length}`,
      stored,
      edited,
      step,
    }));
    repo.write(Object.fromEntries(files.map(({ name, stored }) => [name, stored])));
    repo.git("add", ".");
    repo.git("config", "core.autocrlf", autocrlf);
    repo.git("config", "core.eol", eol);
    const attributes = ATTRIBUTES.map((each, n) => `*.${n} ${each}\n`).join("");
    repo.write({ ".gitattributes": attributes });
    repo.git("add", ".gitattributes");
    repo.git("checkout-index", "-a", "--prefix=../out/");
    repo.write(Object.fromEntries(files.map(({ name, edited }) => [name, edited])));
    repo.git("add", ".");
    const added = repo.git("rev-parse", ...files.map(({ name }) => `:${name}`)).split("\n");
    const { opened, clean, smudge } = converting(repo);
    for (const [n, { name, stored, edited, step }] of files.entries()) {
      const label = `${ATTRIBUTES[n % ATTRIBUTES.length]}: ${JSON.stringify([stored, edited].map((data) => data.toString("latin1")))} `;
      for (const shape of [(data) => data, (data) => chunked(data, step)]) {
        const smudged = await smudge(name, shape(stored), hashObject(opened.hash, "blob", stored));
        expect(label + smudged.toString("latin1")).toBe(
          label + readFileSync(repo.path(`../out/${name}`), "latin1"),
        );
        const cleaned = await clean(name, shape(edited), stored);
        expect(label + cleaned.toString("latin1")).toBe(
          label + opened.objects.read(added[n]).data.toString("latin1"),
        );
      }
    }
  });

  test("a large file is converted through a file that has no name", async () => {
    const repo = configured("big text eol=crlf ident\n");
    const blob = await expectRoundTrip(
      repo,
      "big",
      Buffer.alloc(LARGE_FILE_BYTES + (2 << 20), `${"x".repeat(90)} $Id$\r\n`),
    );
    expect(blob.length).toBeGreaterThan(LARGE_FILE_BYTES);
    expect(readdirSync(repo.path(".git")).filter((name) => name.endsWith(".tmp"))).toEqual([]);
  });

  test("only the settings that matter change the fingerprint", () => {
    const repo = configured("* filter=unknown\n");
    expect(converting(repo).conversionOf("a")).toBeUndefined();
    const fingerprints = ["user.name", "core.editor", "core.autocrlf", "filter.x.clean"].map((key) => {
      repo.git("config", key, "true");
      return conversionFingerprint(openRepository(repo.root));
    });
    expect(fingerprints.map((each) => fingerprints.indexOf(each))).toEqual([0, 0, 2, 3]);
  });
});

describe("working-tree-encoding", () => {
  const utf16 = (text) => Buffer.from(text, "utf16le");

  test.each([
    ["UTF-16LE", utf16("é😀\r\n")],
    ["utf-16be", utf16("é\r\n").swap16()],
    ["UTF-16LE-BOM", utf16("\ufeffé\r\n")],
    ["UTF-32BE", Buffer.from("000000e90000000a", "hex")],
    ["SHIFT-JIS", Buffer.from("82a00d0a", "hex")],
    ["latin-1", bytes("\xe9\r\n")],
    ["UTF-16", Buffer.alloc(0)],
  ])("%s agrees with Git", async (encoding, data) => {
    const blob = await expectRoundTrip(
      configured(`f working-tree-encoding=${encoding} eol=crlf\n`),
      "f",
      data,
    );
    expect(blob.toString()).toMatch(/^(é|é😀|あ)\n$|^$/);
  });

  test("plain UTF-16 is read in either byte order, and written in one of them", async () => {
    const { clean, smudge } = converting(configured("f working-tree-encoding=UTF-16\n"));
    const orders = [utf16("\ufeffé"), utf16("\ufeffé").swap16()];
    for (const data of orders) expect((await clean("f", data)).toString()).toBe("é");
    // Builds of Git differ here too, with their iconv library.
    expect(orders).toContainEqual(await smudge("f", Buffer.from("é")));
  });

  test.each([
    ["UTF-16", utf16("no mark"), "invalid"],
    ["UTF-16LE", utf16("\ufeffmark"), "invalid"],
    ["UTF-16LE", bytes("odd"), "program"],
    ["NO-SUCH", bytes("x"), "program"],
  ])("content that is not %s is named", async (encoding, data, code) => {
    const { clean } = converting(configured(`* working-tree-encoding=${encoding}\n`));
    await expect(clean("the-file", data)).rejects.toThrow(fault(code, "the-file"));
  });
});

describe("filters", () => {
  const filtered = (settings) =>
    configured(
      "* filter=f\n",
      Object.fromEntries(Object.entries(settings).map(([key, value]) => [`filter.f.${key}`, value])),
    );

  test("run before line endings are cleaned, and after they are smudged", async () => {
    const repo = configured("f filter=f eol=crlf\n", {
      "filter.f.clean": "tr 'a-z#' 'A-Z\\r'",
      "filter.f.smudge": "tr 'A-Z\\r' 'a-z#'",
    });
    expect((await expectRoundTrip(repo, "f", bytes("text#\n"))).toString()).toBe("TEXT\n");
  });

  test("get any path as one word, in the root, and may leave their input unread", async () => {
    const repo = filtered({ clean: "printf '%%s|' %f; pwd" });
    const { clean, smudge } = converting(repo);
    for (const path of ["a b/it's $(x) `y` %f!", "-\n", "\xc3\xa9", "bad\xff'\xfe"]) {
      expect((await clean(path, chunked(noise(1 << 20), 1 << 16))).toString("latin1")).toBe(
        `${path}|${repo.root}\n`,
      );
    }
    expect(await smudge("a", bytes("kept"))).toEqual(bytes("kept"));
  });

  const HELLO = "0016git-filter-server\\n000eversion=2\\n00000015capability=clean\\n0000";
  const answering = (reply) => `printf '${reply}'; exec cat >/dev/null`;

  test.each([
    [{ clean: "cat; echo locked >&2; exit 3" }, "locked"],
    [{ clean: "no-such-program" }, "not found"],
    [{ clean: "kill -9 $$" }, "SIGKILL"],
    [{ required: "true" }, "required"],
    [{ process: "no-such-program" }, "not found"],
    [{ process: "cat" }, "protocol"],
    [{ process: answering("rubbish") }, "protocol"],
    [{ process: answering(`${HELLO}0011status=error\\n0000`) }, "status=error"],
    [
      { process: answering(`${HELLO}0013status=success\\n00000008half00000011status=abort\\n0000`) },
      "status=abort",
    ],
    [{ process: `printf '${HELLO}0013status=success\\n00000008ha'` }, "stopped"],
  ])("%j is a fault, never a pass", async (settings, cause) => {
    const failure = converting(filtered(settings)).clean("secret.txt", bytes("plain"));
    await expect(failure).rejects.toThrow(fault("program", '"f" filter could not clean secret.txt'));
    await expect(failure).rejects.toThrow(cause);
  });

  test("a failure to read the input is not taken for its end", async () => {
    const content = {
      size: 9,
      async *chunks() {
        yield bytes("half");
        throw new Error("unreadable");
      },
    };
    await expect(converting(filtered({ clean: "cat" })).clean("a", content)).rejects.toThrow("unreadable");
  });

  test.skipIf(!installed("git-lfs"))("git-lfs, with one process for every file", async () => {
    const repo = configured("*.bin filter=lfs -text\n", {
      "filter.lfs.process": "echo run >> ../runs; git-lfs filter-process",
      "filter.lfs.required": "true",
    });
    for (const data of [noise(100), noise(LARGE_FILE_BYTES + 1)]) {
      expect((await expectRoundTrip(repo, "a.bin", data)).toString()).toContain(`size ${data.length}`);
    }
    repo.write({ "../runs": "" });
    const { clean, smudge } = converting(repo);
    const files = [0, 1, 70_000].map((length) => noise(length, 1));
    const pointers = await Promise.all(files.map((data) => clean("b.bin", data)));
    expect(await Promise.all(pointers.map((pointer) => smudge("b.bin", pointer)))).toEqual(files);
    expect(repo.read("../runs")).toBe("run\n");
  });

  test.skipIf(!installed("git-crypt"))(
    "git-crypt, which fails rather than pass plaintext when its key is gone",
    async () => {
      const repo = configured("secret filter=git-crypt\n");
      execFileSync("git-crypt", ["init"], { cwd: repo.root, stdio: "pipe" });
      expect((await expectRoundTrip(repo, "secret", bytes("hunter2\n"))).toString("latin1")).toMatch(
        /^.GITCRYPT/,
      );
      expect(gitBytes(repo, ["cat-file", "blob", ":secret"]).includes("hunter2")).toBe(false);
      repo.write({ ".git/git-crypt": null });
      await expect(converting(repo).clean("secret", bytes("hunter2\n"))).rejects.toThrow(
        fault("program", "git-crypt"),
      );
    },
  );
});
