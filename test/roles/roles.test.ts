import { symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { createEventBus } from "@earendil-works/pi-coding-agent";
import { describe, expect, test } from "vitest";
import { discoverRoles, findRole } from "../../engine/agent/roles/catalog.ts";
import { toolPolicy } from "../../engine/agent/roles/role.ts";
import { checkout, scratch } from "../support/repo.ts";

const PROJECT = "project/.pi/agents/scout.md";
const GLOBAL = "agent/agents/scout.md";
const PACK = "pack/roles/scout.md";
const file = (header = "description: Looks", body = "Look around.") => `---\n${header}\n---\n\n${body}\n`;

function setUp(files, registered = []) {
  const disk = checkout(scratch());
  disk.write(files);
  const events = createEventBus();
  events.on("pi-herdr-subagents:roles:discover:v1", ({ apiVersion, register }) => {
    if (apiVersion === 1)
      for (const path of registered) register(typeof path === "string" ? disk.path(path) : path.raw);
  });
  const discover = (more = {}) =>
    discoverRoles({ agentDir: disk.path("agent"), projectDir: disk.path("project"), events, ...more });
  return { ...disk, discover, scout: (more = {}) => findRole(discover(more), "scout") };
}

const read = (text) => ({ ...setUp({ [PROJECT]: text }).scout(), path: undefined });

describe("a role file", () => {
  test("has defaults", () => {
    expect(read("---\n---\n")).toEqual({
      name: "scout",
      source: "project",
      body: "",
      models: [],
      denyTools: [],
      skills: [],
      spawning: true,
      autoExit: false,
      interactive: true,
      persistent: false,
      sessionMode: "standalone",
      hidden: false,
    });
  });

  test("gives every key", () => {
    const header = `name: scout
description: Looks
model: a/one:8b, b/two
thinking: off
tools: read, bash
deny-tools: bash
skills: maps, notes
spawning: false
allow-self-spawn: true
auto-exit: true
persistent: true
session-mode: fork
system-prompt: replace
cwd: desks/scout
disable-model-invocation: true`;
    const { scout, path } = setUp({ [PROJECT]: file(header, "One\n---\ntools: all") });
    expect(scout()).toEqual({
      name: "scout",
      source: "project",
      path: path(PROJECT),
      description: "Looks",
      body: "One\n---\ntools: all",
      models: ["a/one:8b", "b/two"],
      thinking: "off",
      tools: ["read", "bash"],
      denyTools: ["bash"],
      skills: ["maps", "notes"],
      spawning: false,
      autoExit: true,
      interactive: false,
      persistent: true,
      sessionMode: "fork",
      systemPrompt: "replace",
      cwd: path("agent/desks/scout"),
      hidden: true,
    });
    expect(read(file("skill: maps\ncwd: ~/desk\nauto-exit: true\ninteractive: true"))).toMatchObject({
      skills: ["maps"],
      cwd: `${homedir()}/desk`,
      interactive: true,
    });
  });

  const clean = file("description: Looks\ntools: read, bash\nspawning: false", "One\nTwo");
  test.each([
    ["a BOM", `\ufeff${clean}`],
    ["CRLF", clean.replaceAll("\n", "\r\n")],
    ["blank lines and trailing spaces", `\n\n${clean.replace(/(---|bash|false|Looks)\n/g, "$1  \n\n")}`],
    [
      "quotes",
      clean.replace("Looks", '"Looks"').replace("read, bash", "'read, bash'").replace("false", '"false"'),
    ],
    ["a quoted key", clean.replace("tools", '"tools"')],
    ["a flow list", clean.replace("read, bash", '[read, "bash"]')],
    ["a block list", clean.replace(" read, bash", "\n  - read\n  - bash")],
    ["an unindented block list", clean.replace(" read, bash", "\n- read\n- bash")],
    ["a wrapped list", clean.replace("read, bash", "read,\n  bash,")],
    ["a folded description", clean.replace("Looks", ">-\n  Looks")],
    ["comments", clean.replace("bash", "bash # no edits\n# tools: write")],
    ["no space after a key", clean.replace("tools: ", "tools:")],
    ["a capital", clean.replace("false", "False")],
    ["keys of other programs", clean.replace("tools", "color: #f00\nhint: [a] b: c\nmeta:\n  by: me\ntools")],
  ])("with %s reads like a clean one", (_, text) => {
    expect(read(text)).toEqual(read(clean));
  });

  test.each([
    "Scout: finds things",
    "Fixes issue #12",
    "[fast] `grep` & more",
    '"Quick" look',
    "*very* quick",
    "> 3 files",
    "C:\\new",
    "42",
  ])("keeps the unquoted description %s", (description) => {
    expect(read(file(`description: ${description}\ntools: read`))).toMatchObject({
      description,
      tools: ["read"],
    });
  });

  test.each([
    ["tools:", '"tools" is empty'],
    ["deny-tools: # later", '"deny-tools" is empty'],
    ["deny-tools: write edit", '"write edit"'],
    ["deny-tools: write; edit", '"write; edit"'],
    ["deny-tools: mcp_*", '"mcp_*"'],
    ["deny-tools: !bash, write", "line 2"],
    ["tools: {read: true}", '"tools" must be a list'],
    ["tools: [read", "line "],
    ["tools: read\ntools: bash", "line 3"],
    ["spawning: nope", '"spawning" must be'],
    ["spawning:", '"spawning" must be'],
    ["description: Looks\n  tools: read", "line "],
    ["description: |\n  Looks\n  tools: read", 'line 4: "tools"'],
    ["policy:\n  spawning: false", 'line 3: "spawning"'],
    ["Tools: read", '"Tools"'],
    ["deny_tools: bash", '"deny_tools"'],
    ["disallowedTools: bash", '"disallowedTools"'],
    ["description: Looks\ntools = read", "line 3"],
    ["- read", '"key: value"'],
    ["cli: claude", "external CLI"],
  ])("with %j is rejected, and does not let a wider role through", (header, cause) => {
    const { scout, path, discover } = setUp({ [PROJECT]: file(header), [GLOBAL]: file() });
    expect(scout).toThrow(cause);
    expect(scout).toThrow(path(PROJECT));
    expect(discover().listed).toEqual([]);
  });

  test.each(["Scout: finds\n  things: fast", '"Scout: finds\n  things: fast"'])(
    "joins the wrapped description %j",
    (text) => {
      expect(read(file(`description: ${text}\ntools: read`))).toMatchObject({
        description: "Scout: finds things: fast",
        tools: ["read"],
      });
    },
  );

  test("with a wrong preference works, and is reported", () => {
    const { scout, discover } = setUp({ [PROJECT]: file("thinking: deep") });
    expect(scout().thinking).toBeUndefined();
    expect(discover().diagnostics).toMatchObject([
      { code: "ignored-role-value", message: expect.stringContaining('"thinking"') },
    ]);
  });

  test.each([
    ["description: All", ["read", "bash", "replicate", "subagent_send"]],
    ["tools: []", []],
    ["tools: read, bash\ndeny-tools: Bash", ["read"]],
    ["spawning: false", ["read", "bash"]],
  ])("with %j allows %j", (header, allowed) => {
    const role = read(file(header));
    expect(toolPolicy(role, ["read", "bash", "replicate", "subagent_send"]).only).toEqual(allowed);
  });
});

describe("discovery", () => {
  test("prefers a trusted project, then the user, then packs", () => {
    const manifest = '{"name": "@acme/roles", "version": "1.2.0"}';
    const { scout, write } = setUp(
      { [PROJECT]: file(), [GLOBAL]: file(), [PACK]: file(), "pack/package.json": manifest },
      ["pack/roles"],
    );
    expect(scout().source).toBe("project");
    expect(scout({ projectDir: undefined }).source).toBe("global");
    write({ [PROJECT]: null, [GLOBAL]: null });
    expect(scout()).toMatchObject({ source: "package", provider: "@acme/roles", providerVersion: "1.2.0" });
  });

  test("a hidden role is launchable, and hides the one below", () => {
    const { scout, discover } = setUp({
      [PROJECT]: file("disable-model-invocation: true"),
      [GLOBAL]: file(),
    });
    expect([discover().listed, scout().source]).toEqual([[], "project"]);
  });

  test("a declared name is the launch key, also of a broken file", () => {
    const { scout, write, path } = setUp({
      "project/.pi/agents/mine.md": file("name: scout"),
      [GLOBAL]: file(),
    });
    expect(scout().path).toBe(path("project/.pi/agents/mine.md"));
    write({ [PROJECT]: file() });
    expect(scout).toThrow(/mine\.md and .*scout\.md/);
    write({ [PROJECT]: null, "project/.pi/agents/mine.md": file("name: scout\ntools: [") });
    expect(scout).toThrow("mine.md cannot be used");
  });

  test("a missing role is refused with the names of the others", () => {
    const { discover } = setUp({
      [GLOBAL]: file(),
      "agent/agents/deep/guide.md": file(),
      "agent/agents/._scout.md": "\0",
    });
    expect(() => findRole(discover(), "guide")).toThrow(/no role named "guide"\. The roles are: scout\./);
    expect(discover().diagnostics).toEqual([]);
  });

  test("a folder of roles that cannot be read is not taken as empty", () => {
    const { scout, path } = setUp({ [GLOBAL]: file(), "project/.pi/other": "" });
    symlinkSync("agents", path("project/.pi/agents"));
    expect(scout).toThrow("Cannot read the roles in");
  });

  test("two packs disable a name until the user defines it, but one file registered twice does not", () => {
    const { scout, write, discover } = setUp({ [PACK]: file(), "rival/scout.md": file() }, [
      "pack/roles",
      PACK,
      "rival",
    ]);
    expect(discover().diagnostics).toMatchObject([{ code: "duplicate-package-role", agentName: "scout" }]);
    expect(scout).toThrow("Remove a pack");
    write({ [GLOBAL]: file() });
    expect(scout().source).toBe("global");
    write({ [GLOBAL]: null, "rival/scout.md": null });
    expect(scout().source).toBe("package");
  });

  test.each([
    ["invalid-role-pack-path", {}, { raw: "roles" }],
    ["invalid-role-pack-path", {}, { raw: 7 }],
    ["missing-role-pack-path", {}, "gone"],
    ["invalid-role-pack-file", { "scout.txt": file() }, "scout.txt"],
    ["unreadable-role-pack-path", {}, "x".repeat(300)],
    ["unreadable-role-definition", { [`${PACK}/inside`]: "" }, "pack/roles"],
    ["unreadable-role-definition", { [PACK]: Buffer.from(file("description: café"), "latin1") }, PACK],
    ["unreadable-role-definition", { [PACK]: file(undefined, "x".repeat(1 << 20)) }, PACK],
    ["invalid-role-definition", { [PACK]: "Look around." }, PACK],
    ["invalid-role-definition", { [PACK]: "---\ntools: read\nLook around." }, PACK],
    ["invalid-role-definition", { [PACK]: file(`description: ${"x".repeat(16_000)}`) }, PACK],
    ["role-name-mismatch", { [PACK]: file("name: guide\ndescription: Looks") }, PACK],
    ["missing-role-description", { [PACK]: file("tools: read") }, PACK],
    ["external-cli-unsupported", { [PACK]: file("cli: claude") }, PACK],
  ])("reports %s, and keeps the other roles", (code, files, registered) => {
    const { discover } = setUp({ ...files, "good/guide.md": file() }, [registered, "good"]);
    expect(discover()).toMatchObject({ diagnostics: [{ code }], listed: [{ name: "guide" }] });
  });

  test("reports an event bus that throws", () => {
    const emit = () => {
      throw new Error("stale");
    };
    expect(setUp({ [GLOBAL]: file() }).discover({ events: { emit } })).toMatchObject({
      diagnostics: [{ code: "role-pack-discovery-failed" }],
      listed: [{ name: "scout" }],
    });
  });
});
