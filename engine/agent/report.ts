import { existsSync } from "node:fs";
import * as Effect from "effect/Effect";
import type { Operation } from "../engine.ts";
import { childFolder } from "../home.ts";
import type { ChangedFile } from "../join/changes.ts";
import type { Ending, Spend } from "../lineage/agent-run.ts";
import type { AgentChild } from "../lineage/agent-transactions.ts";
import { Store } from "../lineage/store.ts";
import { diffstat } from "../replica/diff.ts";
import type { FullEnding } from "./brief.ts";
import { attempt } from "./conclude.ts";
import { childFile, readIfWritten } from "./files.ts";
import { addSpend, NOTHING } from "./usage.ts";

/** A child's one result. Its join is in `child.outcome`. */
export interface Report {
  readonly child: AgentChild;
  readonly ending: Ending;
  /** Its last answer, and that answer's entry in its session. */
  readonly answer: string | undefined;
  readonly answerEntry: string | undefined;
  readonly sessionFile: string;
  /** Everything that a failed child said, if it said anything. */
  readonly answersFile: string | undefined;
  /** With all its descendants'. */
  readonly spend: Spend;
  readonly descendants: readonly AgentChild[];
  /** What it changed, as of its last checkpoint. Empty if it has no fork or that cannot be read. */
  readonly files: readonly ChangedFile[];
}

/** The result of a child that has ended. */
export function readReport(id: string): Operation<Report> {
  return Effect.gen(function* () {
    const store = yield* Store;
    const child = yield* store.run("agentChild", id);
    const descendants = yield* store.run("descendants", id);
    const folder = childFolder(store.home, id);
    const written = yield* attempt(() => readIfWritten<FullEnding>(childFile(folder, "ending")));
    return {
      child,
      ending: child.agent.ending as Ending,
      answer: written?.answer,
      answerEntry: written?.answerEntry,
      sessionFile: childFile(folder, "session"),
      answersFile: [childFile(folder, "answers")].find(existsSync),
      spend: [child, ...descendants].reduce(
        (sum, { agent }) => addSpend(sum, agent.ending?.spend ?? NOTHING),
        NOTHING,
      ),
      descendants,
      files: child.fork ? yield* Effect.orElseSucceed(diffstat(id), () => []) : [],
    };
  });
}
