// `npm start`: the main job on a scratch repository, with real Pi and a scripted model.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { styleText } from "node:util";
import type { ResultDetails } from "../shells/pi-extension/result-message.ts";
import { PI_ARGUMENTS } from "./pi-program.ts";
import { type Script, startModel } from "./scripted-model.ts";
import { COMMITTED, PROMPT, SCRIPT, UNCOMMITTED } from "./story.ts";

const folder = realpathSync(mkdtempSync(join(tmpdir(), "replicate-demo-")));
const project = join(folder, "shop");
// Nothing of the user's is read or changed: not their Git settings, their keys or their Pi.
const env = { PATH: process.env.PATH, HOME: folder, GIT_CONFIG_NOSYSTEM: "1" };
const started = performance.now();

function git(...args: string[]): string {
  const identity = ["-c", "user.name=Demo", "-c", "user.email=demo@example.invalid"];
  return execFileSync("git", [...identity, ...args], { cwd: project, env, encoding: "utf8" }).trimEnd();
}

function writeFiles(files: Record<string, string>): void {
  for (const [name, text] of Object.entries(files)) writeFileSync(join(project, name), text);
}

function section(title: string, body = ""): void {
  console.log(`\n${styleText("bold", title)}${body && `\n${body}`}`);
}

function progress(actor: string, text: string): void {
  const seconds = `${((performance.now() - started) / 1000).toFixed(1)}s`.padStart(6);
  console.log(`${styleText("dim", seconds)}  ${styleText("cyan", actor.padEnd(14))}${text}`);
}

/** The script, printing each reply as an agent asks for it. */
function narrated(): Script {
  const tell = (actor: string, reply: (typeof SCRIPT)[string][number]): typeof reply => {
    if (typeof reply === "string") progress(actor, `"${reply}"`);
    else for (const { tool, input } of reply) progress(actor, `${tool} ${Object.values(input)[0]}`);
    return reply;
  };
  return Object.fromEntries(
    Object.entries(SCRIPT).map(([actor, replies]) => [
      actor,
      replies.map((reply) => () => tell(actor, reply)),
    ]),
  );
}

/** Runs `pi -p` until every copy has reported, and returns the results. */
async function runPi(): Promise<ResultDetails[]> {
  const pi = spawn(process.execPath, [...PI_ARGUMENTS, "--mode", "json", PROMPT], {
    cwd: project,
    env,
    stdio: ["ignore", "pipe", "inherit"],
  });
  const closed = once(pi, "close");
  const results: ResultDetails[] = [];
  for await (const line of createInterface(pi.stdout)) {
    const { type, entry } = JSON.parse(line);
    if (type !== "entry_appended" || entry.customType !== "replicate_result") continue;
    const { title, join, error }: ResultDetails = entry.details;
    results.push(entry.details);
    progress("parent", `receives ${title}: ${join ? `${join.status} ${join.paths.join(", ")}` : error}`);
  }
  await closed;
  return results;
}

const model = await startModel(narrated());
try {
  console.log(
    "The model is a script served on loopback, so no API key is needed. Pi, Git and the joins are real.",
  );
  model.install(join(folder, ".pi/agent"));
  mkdirSync(project);
  git("init", "--quiet", "--initial-branch=main");
  writeFiles(COMMITTED);
  git("add", "--all");
  git("commit", "--quiet", "--message=Add the cart");
  writeFiles(UNCOMMITTED);
  git("add", "README.md");
  section("A scratch repository with staged, unstaged and untracked work", git("status", "--short"));
  const before = git("stash", "create");

  section(`Pi is asked: ${PROMPT}`);
  const results = await runPi();

  section(
    "What the parent and its three copies changed, joined",
    git("diff", `--color=${process.stdout.isTTY ? "always" : "never"}`, before),
  );
  section("Nothing was committed or staged", git("status", "--short", "--branch"));
  if (results.filter(({ join }) => join?.status === "applied").length !== 3)
    throw new Error("Not every copy was joined.");
} finally {
  model.close();
  rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
}
