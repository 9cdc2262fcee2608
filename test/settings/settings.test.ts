import { chmodSync, lstatSync, mkdirSync, readdirSync, statSync, symlinkSync } from "node:fs";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { afterEach, describe, expect, test, vi } from "vitest";
import { defaultAgentDir, wantsDelegation } from "../../engine/settings/files.ts";
import { saveSetting } from "../../engine/settings/save.ts";
import { loadSettings } from "../../engine/settings/settings.ts";
import { checkout, scratch } from "../support/repo.ts";

const USER = "agent/replicate.json";
const PROJECT = "project/.pi/replicate.json";

function setUp(files = {}) {
  const disk = checkout(scratch());
  disk.write(files);
  const folders = { agentDir: disk.path("agent"), projectDir: disk.path("project") };
  return { ...disk, folders, load: (more = {}) => loadSettings({ ...folders, env: {}, ...more }) };
}

afterEach(() => vi.unstubAllEnvs());

describe("loading", () => {
  test("no files give the defaults", () => {
    expect(setUp().load()).toEqual({
      directoryMode: "worktree",
      host: "auto",
      maxCopies: 16,
      maxDepth: 3,
      maxCost: null,
      join: "auto",
      spares: 4,
      delegation: false,
      status: { enabled: true, quietThresholdMs: 120_000 },
    });
  });

  test("the project overrides the user key by key, unless it is left out", () => {
    const { load } = setUp({
      [USER]: '{"spares": 1, "maxDepth": 2, "maxCost": 5, "status": {"enabled": false}}',
      [PROJECT]: '{"spares": 0, "maxCost": 2, "status": {"quietThresholdMs": 9}}',
    });
    const status = { enabled: false, quietThresholdMs: 9 };
    expect(load()).toMatchObject({ spares: 0, maxDepth: 2, maxCost: 2, status });
    expect(load({ projectDir: undefined })).toMatchObject({ spares: 1, maxCost: 5 });
  });

  test("a project cannot loosen the user's limits, or avoid their review", () => {
    const { load } = setUp({
      [USER]: '{"maxDepth": 5, "maxCost": 5, "join": "review"}',
      [PROJECT]:
        '{"maxCopies": 99, "maxDepth": 9, "maxCost": null, "join": "auto", "directoryMode": "shared"}',
    });
    expect(load()).toMatchObject({
      maxCopies: 16,
      maxDepth: 5,
      maxCost: 5,
      join: "review",
      directoryMode: "worktree",
    });
  });

  test("the environment overrides the quiet threshold", () => {
    const { load } = setUp({ [PROJECT]: '{"status": {"quietThresholdMs": 9}}' });
    const threshold = (value) =>
      load({ env: { PI_SUBAGENT_QUIET_THRESHOLD_MS: value } }).status.quietThresholdMs;
    expect([threshold("500"), threshold("")]).toEqual([500, 9]);
    expect(() => threshold("soon")).toThrow(/^PI_SUBAGENT_QUIET_THRESHOLD_MS: .*"soon"/);
  });

  test.each([
    ["a BOM", '\ufeff{"spares": 2}'],
    ["CRLF", '{\r\n  // few\r\n  "spares": 2\r\n}\r\n'],
    ["comments", '/* mine */ {"spares": 2 // few\n}'],
    ["a trailing comma", '{"spares": 2, "status": {"enabled": true,},}'],
  ])("a file with %s reads like a clean one", (_, text) => {
    expect(setUp({ [PROJECT]: text }).load()).toEqual(setUp({ [PROJECT]: '{"spares":2}' }).load());
  });

  test.each(["", "\ufeff\r\n", "// nothing yet"])("the file %j sets nothing", (text) => {
    expect(setUp({ [PROJECT]: text }).load()).toEqual(setUp().load());
  });

  test.each([
    ['{"maxCopy": 2}', /"maxCopy": Unknown key/],
    ['{"__proto__": {"spares": 2}}', /"__proto__": Unknown key/],
    ['{"status": {"enable": true}}', /"status.enable": Unknown key/],
    ['{"host": "screen"}', /"host": .*"tmux".*"screen"/],
    ['{"maxCopies": "4"}', /"maxCopies": .*number/],
    ['{"spares": -1, "maxDepth": 1.5}', /"maxDepth": .*\n.*"spares": /],
    ['{"maxCost": 1e999}', /"maxCost": /],
    ['{"spares": 1,\n "spares": 2}', /:2:2: "spares" is given twice/],
    ['{\n"spares": 1\n"join": "auto"}', /:3:1: comma expected/],
    ["[]", /Expected object/],
    [Buffer.from("\ufeff{}", "utf16le"), /UTF-8/],
  ])("%s is refused by file and key", (text, message) => {
    const { load, path } = setUp({ [USER]: text });
    expect(load).toThrow(message);
    expect(load).toThrow(
      expect.objectContaining({ code: "invalid", message: expect.stringContaining(path(USER)) }),
    );
  });

  test("a file that cannot be read is no empty file", () => {
    const { load, path } = setUp({ [`${USER}/inside`]: "" });
    expect(load).toThrow(`Cannot read ${path(USER)}`);
  });

  test.each([
    [{}, false],
    [{ [USER]: '\ufeff{"delegation": true, /* on */}' }, true],
    [{ [USER]: '{"delegation": true}', [PROJECT]: '{"spares": 1}' }, true],
    [{ [USER]: '{"delegation": true}', [PROJECT]: '{"delegation": false}' }, false],
    [{ [PROJECT]: '{\n// "delegation": true\n}' }, false],
  ])("the start-up check agrees with the full reader on %j", (files, expected) => {
    const { folders, load } = setUp(files);
    expect([wantsDelegation(folders), load().delegation]).toEqual([expected, expected]);
  });

  test.each(["", "~", "~/pi", "/etc/pi"])("the agent directory for %j is Pi's", (value) => {
    vi.stubEnv("PI_CODING_AGENT_DIR", value);
    expect(defaultAgentDir(process.env)).toBe(getAgentDir());
  });
});

describe("saving", () => {
  test.each([
    [undefined, '{\n  "directoryMode": "shared"\n}\n'],
    [
      '{\r\n\t"directoryMode": "worktree", // why\r\n}\r\n',
      '{\r\n\t"directoryMode": "shared", // why\r\n}\r\n',
    ],
    [
      '// top\n{\n    "spares": 1 // few\n}\n',
      '// top\n{\n    "directoryMode": "shared",\n    "spares": 1 // few\n}\n',
    ],
  ])("keeps the rest of %j", (before, after) => {
    const { folders, read } = setUp(before ? { [PROJECT]: before } : {});
    saveSetting(folders.projectDir, "directoryMode", "shared");
    expect(read(PROJECT)).toBe(after);
  });

  test.each(["// only this", '\ufeff{ // only this\n"spares": 1}', "{\n  // only this\n}"])(
    "keeps the comment in %j",
    (text) => {
      const { folders, read, load } = setUp({ [PROJECT]: text });
      saveSetting(folders.projectDir, "directoryMode", "shared");
      expect(read(PROJECT)).toContain("// only this");
      expect(load().directoryMode).toBe("shared");
    },
  );

  test("keeps a link and the file's mode", () => {
    const { folders, path, read } = setUp({ "dotfiles/replicate.json": "{}" });
    chmodSync(path("dotfiles/replicate.json"), 0o640);
    mkdirSync(path("project/.pi"), { recursive: true });
    symlinkSync(path("dotfiles/replicate.json"), path(PROJECT));
    saveSetting(folders.projectDir, "join", "review");
    expect(read("dotfiles/replicate.json")).toContain('"review"');
    expect(lstatSync(path(PROJECT)).isSymbolicLink()).toBe(true);
    expect(statSync(path(PROJECT)).mode & 0o777).toBe(0o640);
    expect(readdirSync(path("dotfiles"))).toEqual(["replicate.json"]);
  });

  test.each(['{"spares": ', "[1]"])("leaves the damaged file %j alone", (text) => {
    const { folders, path, read } = setUp({ [PROJECT]: text });
    expect(() => saveSetting(folders.projectDir, "join", "review")).toThrow(path(PROJECT));
    expect(read(PROJECT)).toBe(text);
  });
});
