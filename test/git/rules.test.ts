// Ignore rules and attributes, against `git check-ignore` and `git check-attr`.
import { spawnSync } from "node:child_process";
import { mkdirSync, readFileSync } from "node:fs";
import * as fc from "fast-check";
import { afterEach, describe, expect, test, vi } from "vitest";
import { attributeRules } from "../../engine/git/attributes.ts";
import { ignoreRules, patternRules } from "../../engine/git/ignore.ts";
import { foldersAbove } from "../../engine/git/path.ts";
import { openRepository } from "../../engine/git/repository.ts";
import { checkout, repository, scratch } from "../support/repo.ts";
import { seeded } from "./support.ts";

afterEach(() => vi.unstubAllEnvs());

const bytes = (text) => Buffer.from(text, "latin1");
const FOLDERS = ["a", "a/b", "a/b/a", "B", "B/a"];
const NAMES = [
  "ab",
  "aB",
  "A.c",
  "b.c",
  "c",
  "-",
  "]",
  "a b",
  "c ",
  "#c",
  "!c",
  "*",
  "\\",
  "\xe9",
  "\xc9",
  "1",
  "\t",
];
const PATHS = [
  ...FOLDERS,
  ...["", ...FOLDERS.map((folder) => `${folder}/`)].flatMap((folder) => NAMES.map((name) => folder + name)),
];

const common = fc.constantFrom("a", "b", "c", "B", "*", "*", "?", ".c");
const member = fc.constantFrom(
  "a",
  "B",
  "a-c",
  "A-Z",
  "c-a",
  "-",
  "]",
  "\\]",
  "\\",
  "[",
  "!",
  "/",
  "\xe9",
  "[:",
  "[:alpha:]",
  "[:upper:]",
  "[:lower:]",
  "[:digit:]",
  "[:punct:]",
  "[:space:]",
  "[:nope:]",
);
const set = fc
  .tuple(fc.constantFrom("[", "[!", "[^"), fc.array(member, { minLength: 1, maxLength: 3 }))
  .map(([open, members]) => `${open}${members.join("")}]`);
const rare = fc.constantFrom(
  "\\",
  "\\*",
  "\\ ",
  " ",
  "\\#",
  "#",
  "\\!",
  "[",
  "]",
  "-",
  "\xe9",
  "\\B",
  "\\a",
  "A",
);
const piece = fc.oneof(
  { arbitrary: common, weight: 5 },
  { arbitrary: set, weight: 1 },
  { arbitrary: rare, weight: 1 },
);
const segment = fc.oneof(
  { arbitrary: fc.array(piece, { minLength: 1, maxLength: 2 }).map((pieces) => pieces.join("")), weight: 4 },
  { arbitrary: fc.constantFrom("**", "***"), weight: 1 },
);
const pattern = fc
  .tuple(
    fc.constantFrom("", "", "", "/", "!", "!/"),
    fc.array(segment, { minLength: 1, maxLength: 3 }),
    fc.constantFrom("", "", "", "/", "  "),
  )
  .map(([start, segments, end]) => start + segments.join("/") + end);

const fileOf = (line) =>
  fc
    .tuple(
      fc.constantFrom("", "", "\xef\xbb\xbf"),
      fc.array(line, { maxLength: 4 }),
      fc.constantFrom("\n", "\r\n"),
      fc.boolean(),
    )
    .map(([mark, lines, ending, ended]) => mark + lines.join(ending) + (ended ? ending : ""));

/** Checks random rule files in every place that Git reads them. `judge` compares our answers with Git's. */
async function agree({ name, info, setting, line, judge }) {
  const repo = repository();
  for (const folder of FOLDERS) mkdirSync(repo.path(folder));
  repo.git("config", setting, "user-rules");
  const config = repo.read(".git/config");
  const places = ["user-rules", info, name, `a/${name}`, `a/b/${name}`];
  const property = fc.property(
    fc.tuple(...places.map(() => fileOf(line))),
    fc.boolean(),
    (texts, ignoreCase) => {
      repo.write(Object.fromEntries(places.map((place, n) => [place, bytes(texts[n])])));
      repo.write({ ".git/config": `${config}[core]\nignoreCase = ${ignoreCase}\n` });
      const ask = (...args) =>
        spawnSync("git", [...args, "-z", "--stdin"], { cwd: repo.root, input: bytes(PATHS.join("\0")) })
          .stdout.toString("latin1")
          .split("\0");
      const rulesFor = (outer, path) =>
        ["", ...foldersAbove(path)]
          .filter((folder) => ["", "a", "a/b"].includes(folder))
          .reduce(
            (rules, folder) => rules.enter(folder, readFileSync(repo.path(`${folder}/${name}`))),
            outer,
          );
      judge(openRepository(repo.root), ask, rulesFor);
    },
  );
  await fc.assert(property, seeded(200));
}

describe("ignore rules", () => {
  test("agree with Git", async () => {
    let ignored = 0;
    const judge = (opened, ask, rulesFor) => {
      const outer = ignoreRules(opened);
      const ours = PATHS.filter((path) =>
        [...foldersAbove(path), path].some((each) =>
          rulesFor(outer, each).ignores(each, FOLDERS.includes(each)),
        ),
      );
      expect([...ours, ""]).toEqual(ask("check-ignore", "--no-index"));
      ignored += ours.length;
    };
    await agree({
      name: ".gitignore",
      info: ".git/info/exclude",
      setting: "core.excludesFile",
      line: pattern,
      judge,
    });
    expect(ignored).toBeGreaterThan(1000);
  });

  test("come from the user's default file, or one under ~, and change their fingerprint", () => {
    const [repo, home] = [repository(), checkout(scratch())];
    vi.stubEnv("HOME", home.root);
    home.write({ ".config/git/ignore": "default\n", mine: "named\n" });
    const before = ignoreRules(openRepository(repo.root));
    repo.git("config", "core.excludesFile", "~/mine");
    const after = ignoreRules(openRepository(repo.root));
    expect(
      [before, after].map((rules) => ["default", "named"].filter((path) => rules.ignores(path, false))),
    ).toEqual([["default"], ["named"]]);
    const variants = [
      before,
      after,
      after.enter("a", bytes("x")),
      after.enter("b", bytes("x")),
      after.enter("a", bytes("y")),
    ];
    expect(new Set(variants.map((rules) => rules.fingerprint)).size).toBe(5);
  });

  test("do not backtrack without end", () => {
    const rules = patternRules(bytes(`${"*a".repeat(40)}[b]\n${"**/a/".repeat(40)}[b]\n`), false);
    expect([rules.ignores("a".repeat(250), false), rules.ignores(`${"a/".repeat(200)}c`, false)]).toEqual([
      false,
      false,
    ]);
  });
});

describe("attributes", () => {
  test("agree with Git", async () => {
    const setting = fc.constantFrom(
      "text",
      "-text",
      "!text",
      "text=auto",
      "eol=crlf",
      "merge=a=b",
      "diff=",
      "-diff=x",
      "binary",
      "-binary",
      "mine",
      "!mine",
      "mine=x",
      "other",
      "ident",
      "filter=x",
      "bad/name",
    );
    const subject = fc.oneof(
      { arbitrary: pattern, weight: 4 },
      {
        arbitrary: fc.constantFrom(
          "*",
          "[attr]mine",
          "[attr]binary",
          "[attr]other",
          '"a b"',
          '"\\351"',
          '"\\t"',
          '"open',
          " c",
          "#c",
        ),
        weight: 3,
      },
    );
    const line = fc
      .tuple(subject, fc.array(setting, { minLength: 1, maxLength: 3 }), fc.constantFrom(" ", "\t "))
      .map(([first, rest, gap]) => [first, ...rest].join(gap));
    let found = 0;
    const judge = (opened, ask, rulesFor) => {
      const fields = ask("check-attr", "text", "eol", "merge", "diff", "ident", "filter");
      const theirs = [];
      for (let at = 0; at + 3 < fields.length; at += 3) {
        if (fields[at + 2] !== "unspecified") theirs.push(fields.slice(at, at + 3).join(": "));
      }
      const outer = attributeRules(opened);
      const ours = PATHS.flatMap((path) =>
        [...rulesFor(outer, path).of(path)].map(
          ([name, value]) => `${path}: ${name}: ${{ true: "set", false: "unset" }[value] ?? value}`,
        ),
      );
      expect(ours.sort()).toEqual(theirs.sort());
      found += ours.length;
    };
    await agree({
      name: ".gitattributes",
      info: ".git/info/attributes",
      setting: "core.attributesFile",
      line,
      judge,
    });
    expect(found).toBeGreaterThan(1000);
  });

  test("change their fingerprint with info/attributes", () => {
    const repo = repository();
    const before = attributeRules(openRepository(repo.root)).fingerprint;
    repo.write({ ".git/info/attributes": "* text" });
    expect(attributeRules(openRepository(repo.root)).fingerprint).not.toBe(before);
  });
});

test("any bytes are a valid rule file", async () => {
  const outer = attributeRules(openRepository(repository().root));
  const text = fc.string({
    unit: fc.constantFrom(...'[]\\*/!"-:=^ \r\n\0a\xff', " text", "[attr]"),
    maxLength: 40,
    size: "max",
  });
  const property = fc.property(text, (content) => {
    expect(patternRules(bytes(content), true).ignores("a/a", false)).toBeTypeOf("boolean");
    expect(outer.enter("", bytes(content)).of("a/a")).toBeInstanceOf(Map);
  });
  await fc.assert(property, seeded(1000));
});
