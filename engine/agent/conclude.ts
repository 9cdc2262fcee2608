// Turns a child that has stopped into its one ending. Any process may do it, without Pi, any number of times.
import { createReadStream, existsSync, statSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { text } from "node:stream/consumers";
import { stripVTControlCharacters } from "node:util";
import * as Effect from "effect/Effect";
import type { Operation } from "../engine.ts";
import { toFault } from "../fault.ts";
import { childFolder } from "../home.ts";
import type { Ending, Spend } from "../lineage/agent-run.ts";
import type { AgentChild } from "../lineage/agent-transactions.ts";
import { Store } from "../lineage/store.ts";
import { thisProcess } from "../platform/process.ts";
import { recover } from "../replica/recover.ts";
import { attempt } from "./attempt.ts";
import type { Brief, FullEnding } from "./brief.ts";
import { childFile, readIfWritten } from "./files.ts";
import { killProcesses } from "./processes.ts";
import { assistantIn, readEntries, textOf } from "./transcript.ts";
import { addSpend, isChildUsage, NOTHING, spendOf } from "./usage.ts";

const DIAGNOSTIC_BYTES = 2000;

/** Writes out everything that the child said after its fork, and adds up what it spent. */
async function saveAnswers(folder: string): Promise<Spend> {
  const brief = readIfWritten<Brief>(childFile(folder, "brief"));
  if (!brief) return NOTHING;
  const answers: string[] = [];
  let spend = NOTHING;
  for await (const entry of readEntries(childFile(folder, "session"), brief.boundary.byte)) {
    if (!isChildUsage(entry)) spend = addSpend(spend, spendOf(entry));
    const message = assistantIn(entry);
    if (message && textOf(message)) answers.push(`${textOf(message)}\n`);
  }
  if (answers.length > 0)
    await writeFile(childFile(folder, "answers"), answers.join("\n---\n\n"), { mode: 0o600 });
  return spend;
}

async function lastOutput(folder: string): Promise<string> {
  const log = childFile(folder, "log");
  if (!existsSync(log)) return "";
  const tail = await text(
    createReadStream(log, { start: Math.max(statSync(log).size - DIAGNOSTIC_BYTES, 0) }),
  );
  return tail.trim() && ` Pi printed:\n${stripVTControlCharacters(tail).trim()}`;
}

async function silentEnding(folder: string, child: AgentChild, spend: Spend): Promise<Omit<Ending, "spend">> {
  const printed = await lastOutput(folder);
  if (child.creator.boot !== thisProcess().boot) {
    return { outcome: "lost", error: "The machine restarted before it finished." };
  }
  if (!child.agent.placement && !existsSync(childFile(folder, "listening"))) {
    return { outcome: "failed-start", error: "The Pi that was starting it ended first." };
  }
  if (spend === NOTHING && (printed || !existsSync(childFile(folder, "listening")))) {
    return { outcome: "failed-start", error: `Its Pi exited as it started.${printed}` };
  }
  return { outcome: "lost", error: `Its process was killed or crashed before it finished.${printed}` };
}

async function findEnding(home: string, child: AgentChild): Promise<Ending> {
  const folder = childFolder(home, child.id);
  const written = (): FullEnding | undefined => readIfWritten(childFile(folder, "ending"));
  const early = written();
  if (early?.outcome === "answered" && !child.agent.stop) return early;
  await killProcesses(home, child);
  let spend = NOTHING;
  let trouble = "";
  try {
    spend = await saveAnswers(folder);
  } catch (error) {
    trouble = ` Its answers could not be saved: ${toFault(error).message}`;
  }
  const { outcome, error } = written() ?? (await silentEnding(folder, child, spend));
  return { outcome, error: error && error + trouble, spend };
}

/** Call it once the child has written its ending, is gone, or has been told to stop. */
export function conclude(id: string): Operation<AgentChild> {
  return Effect.gen(function* () {
    const store = yield* Store;
    const child = yield* store.run("agentChild", id);
    if (child.agent.ending) return child;
    // Only while it is still forking does recovery clear what a dead launcher left in Git.
    if (child.state === "forking") yield* recover();
    const { outcome, error, spend } = yield* attempt(() => findEnding(store.home, child));
    return yield* store.run("endRun", { id, ending: { outcome, error, spend } });
  });
}
