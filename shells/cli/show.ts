import * as Effect from "effect/Effect";
import { readReport, type Report } from "../../engine/agent/report.ts";
import type { Child } from "../../engine/lineage/child.ts";
import { commitsOf, diff } from "../../engine/replica/diff.ts";
import { isCopy } from "../../engine/replica/locked.ts";
import { counted, inertLine } from "../../engine/text.ts";
import { describeOutcome } from "./changing.ts";
import { concludeLost, named } from "./context.ts";
import type { Handler } from "./run.ts";
import { age, statTable, summarise } from "./summary.ts";
import { table } from "./table.ts";

function describeCost({ spend, descendants }: Report): string {
  const tokens = spend.input + spend.output + spend.cacheRead + spend.cacheWrite;
  const others = descendants.length > 0 ? `, with ${counted(descendants.length, "descendant")}` : "";
  return `$${spend.cost.toFixed(4)} for ${tokens.toLocaleString("en")} tokens${others}`;
}

/** A copy whose repository cannot be read still has the rest to show. */
const readWork = Effect.fnUntraced(function* (child: Child) {
  const none = { files: [], commits: [], warnings: [] };
  if (!isCopy(child) || child.state === "forking") return none;
  return yield* Effect.match(Effect.all([diff(child.id), commitsOf(child.id)]), {
    onSuccess: ([{ files }, commits]) => ({ ...none, files, commits }),
    onFailure: ({ message }) => ({ ...none, warnings: [`Its changes cannot be read: ${message}`] }),
  });
});

export const showCommand: Handler<object> = {
  progress: "Reading",
  run: Effect.fnUntraced(function* ({ name }) {
    const ended = yield* concludeLost;
    const child = yield* named(name);
    const { agent, outcome } = child;
    const summary = summarise(child);
    const { files, commits, warnings } = yield* readWork(child);
    const report = agent?.ending && (yield* readReport(child.id));
    const { answer, answersFile, sessionFile, spend } = report ?? {};
    const error = agent?.ending?.error;
    const facts = [
      ["id", child.id],
      ["state", child.state],
      ["made", `${age(summary.createdAt)} ago`],
      ["path", summary.path],
      ["branch", summary.branch],
      ["model", agent && `${agent.provider}/${agent.model}`],
      ["cost", report && describeCost(report)],
      ["session", sessionFile],
      ["answers", answersFile],
    ].filter((row): row is string[] => Boolean(row[1]));
    const sections = [
      `${inertLine(summary.title)}\n${table(facts)}`,
      agent && `Task\n${agent.task}`,
      answer && `Answer\n${answer}`,
      error && `Failure\n${error}`,
      commits.length > 0 && `Commits\n${table(commits.map(({ id, subject }) => [id.slice(0, 10), subject]))}`,
      files.length > 0 && `Changes\n${statTable(files)}`,
      outcome && describeOutcome(outcome, child.state === "undone" ? "Its undo" : "Its join"),
    ];
    return {
      json: {
        ...summary,
        task: agent?.task,
        answer,
        error,
        answersFile,
        sessionFile,
        spend,
        commits,
        files,
        outcome,
      },
      text: sections.filter(Boolean).join("\n\n"),
      warnings: [...ended, ...warnings],
    };
  }),
};
