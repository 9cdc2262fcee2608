import { existsSync } from "node:fs";
import * as Effect from "effect/Effect";
import type { Operation } from "../engine.ts";
import { childFolder } from "../home.ts";
import type { ChangedFile } from "../join/changes.ts";
import type { Ending, Spend } from "../lineage/agent-run.ts";
import type { AgentChild } from "../lineage/agent-transactions.ts";
import { Store } from "../lineage/store.ts";
import { diffstat } from "../replica/diff.ts";
import type { FullEnding, ModelChoice } from "./brief.ts";
import { attempt } from "./attempt.ts";
import { childFile, readIfWritten, resultFile } from "./files.ts";
import { addSpend, NOTHING } from "./usage.ts";

/** A child's one ending, or the result of one of a persistent child's tasks. Its join is in `child.outcome`. */
export interface Report {
  readonly child: AgentChild;
  /** The task's number, from 1. Undefined for the ending. */
  readonly task: number | undefined;
  readonly ending: Ending;
  readonly question: string | undefined;
  /** The last model that it used, and those that failed before. */
  readonly model: ModelChoice;
  readonly failures: NonNullable<FullEnding["fellBack"]>["failures"];
  /** Its last answer, and that answer's entry in its session. */
  readonly answer: string | undefined;
  readonly answerEntry: string | undefined;
  readonly sessionFile: string;
  /** Everything that a failed child said, if it said anything. */
  readonly answersFile: string | undefined;
  /** Since its launch, with all its descendants'. */
  readonly spend: Spend;
  readonly descendants: readonly AgentChild[];
  /** What it changed, as of its last checkpoint. Empty if it has no fork or that cannot be read. */
  readonly files: readonly ChangedFile[];
}

/** The result of a child that has ended, or of a task that it has reported. */
export function readReport(id: string, task?: number): Operation<Report> {
  return Effect.gen(function* () {
    const store = yield* Store;
    const child = yield* store.run("agentChild", id);
    const descendants = yield* store.run("descendants", id);
    const folder = childFolder(store.home, id);
    const file = task ? resultFile(folder, task) : childFile(folder, "ending");
    const written = yield* attempt(() => readIfWritten<FullEnding>(file));
    const ending = (task ? written : child.agent.ending) as Ending;
    const below = task ? [] : descendants.map(({ agent }) => agent.ending?.spend ?? NOTHING);
    return {
      child,
      task,
      ending,
      question: written?.question,
      model: written?.fellBack?.model ?? { provider: child.agent.provider, model: child.agent.model },
      failures: written?.fellBack?.failures ?? [],
      answer: written?.answer,
      answerEntry: written?.answerEntry,
      sessionFile: childFile(folder, "session"),
      answersFile: [childFile(folder, "answers")].find(existsSync),
      spend: below.reduce(addSpend, ending.spend),
      descendants,
      files: child.fork ? yield* Effect.orElseSucceed(diffstat(id), () => []) : [],
    };
  });
}
