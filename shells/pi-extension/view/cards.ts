// How the call, its result and the user's own joins look in the conversation.
import type { MessageRenderer, Theme, ToolRenderers } from "@earendil-works/pi-coding-agent";
import type { Component } from "@earendil-works/pi-tui";
import { tokensOf } from "../../../engine/agent/usage.ts";
import { counted } from "../../../engine/text.ts";
import type { ChangeDetails } from "../change-message.ts";
import type { ResultDetails } from "../result-message.ts";
import { statLines, statTotals } from "./diffstat.ts";
import { drawn, oneLine, painted, paragraph, prose, READABLE_WIDTH, spread } from "./lines.ts";
import { dollars, dotted, type Mark, MARKS, SHORTCUT, tokenCount } from "./marks.ts";
import { outcomeLines } from "./outcome.ts";
import { piTui } from "./toolkit.ts";

const FOLDED_SUMMARY = 3;
const FOLDED_FILES = 4;

export const callRenderers: ToolRenderers = {
  // The arguments are still arriving, and have not been checked.
  renderCall: (input, theme, { expanded }) =>
    drawn((width) => {
      const given = (input ?? {}) as Record<string, unknown>;
      const [name = "", task = ""] = [given.name, given.task].map((text) =>
        typeof text === "string" ? text : "",
      );
      const head = `${theme.fg("toolTitle", theme.bold("replicate"))} ${theme.fg("accent", oneLine(name))}`;
      return expanded
        ? [head, ...painted(theme, "toolOutput", paragraph(task, width))]
        : [`${head}  ${theme.fg("muted", oneLine(task))}`];
    }),
  renderResult: ({ content }, _options, theme, { isError }) =>
    drawn((width) => {
      const text = content.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
      return isError ? painted(theme, "error", paragraph(text, width)) : [];
    }),
};

function card(theme: Theme, padding: number, draw: (width: number) => string[]): Component {
  const box = new piTui.Box(padding, 1, (text) => theme.bg("customMessageBg", text));
  box.addChild(drawn((width) => draw(Math.min(width, READABLE_WIDTH))));
  return box;
}

function headline(theme: Theme, { symbol, color, word }: Mark, title: string, width: number): string {
  const name = oneLine(width < 76 ? title.split(" ← ", 1).join() : title);
  return `${theme.fg(color, symbol)} ${theme.bold(name)}  ${theme.fg(color, word)}`;
}

function resultMark({ outcome, join }: ResultDetails): Mark {
  if (outcome === "cancelled") return MARKS.cancelled;
  if (outcome !== "answered") return MARKS.failed;
  if (!join) return MARKS.finished;
  if (join.status === "unchanged") return { ...MARKS.finished, word: "no changes" };
  return MARKS[join.status === "applied" ? "joined" : join.status];
}

export function resultHeadline(theme: Theme, details: ResultDetails, width: number): string {
  const { title, stat } = details;
  return dotted(theme, [
    headline(theme, resultMark(details), title, width),
    stat.count > 0 && statTotals(theme, stat),
  ]);
}

export const resultCard: MessageRenderer<ResultDetails> = ({ details }, options, theme) => {
  if (!details) return undefined;
  const { outcome, error, summary, join, stat, spend } = details;
  const { expanded, outputPad, keyText } = options;
  return card(theme, outputPad, (width) => {
    const changed = stat.count > 0 ? stat : undefined;
    const spent = theme.fg(
      "dim",
      `${tokenCount(tokensOf(spend))} ${width < 76 ? "" : "tokens "}${dollars(spend.cost)}`,
    );
    const inner = width - 2;
    const said =
      outcome === "answered"
        ? prose(summary ?? "", inner)
        : painted(theme, "muted", paragraph(error ?? "", inner));
    const shown = expanded ? said : said.filter((line) => line.trim()).slice(0, FOLDED_SUMMARY);
    const conflicted = (join?.conflicts.length ?? 0) > 0;
    const files =
      changed && (expanded || !conflicted)
        ? statLines(theme, changed, inner, expanded ? undefined : FOLDED_FILES)
        : [];
    const folded =
      shown.length < said.filter((line) => line.trim()).length ||
      (changed?.count ?? 0) > FOLDED_FILES + 1 ||
      conflicted ||
      (join?.notes.length ?? 0) > 0;
    const hints = [
      changed && join?.status !== "applied" && `Not applied: ${SHORTCUT} to review`,
      !expanded && folded && `${keyText("app.tools.expand")} to expand`,
    ].map((hint) => hint && theme.fg("dim", hint));
    const body = [
      ...shown,
      ...(expanded && files.length > 0 ? [""] : []),
      ...files,
      ...(join ? outcomeLines(theme, join, inner, expanded) : []),
      ...[dotted(theme, hints)].filter(Boolean),
    ];
    return [spread(resultHeadline(theme, details, width), spent, width), ...body.map((line) => `  ${line}`)];
  });
};

export const changeCard: MessageRenderer<ChangeDetails> = ({ details }, { expanded, outputPad }, theme) => {
  if (!details) return undefined;
  const { title, change, outcome } = details;
  const mark =
    change === "undo"
      ? { ...MARKS.undone, word: "undone by you" }
      : outcome.status === "conflict"
        ? { ...MARKS.conflict, word: "joined by you, with conflict markers" }
        : { ...MARKS.joined, word: "joined by you" };
  return card(theme, outputPad, (width) => [
    dotted(theme, [
      headline(theme, mark, title, width),
      theme.fg("muted", counted(outcome.paths.length, "file")),
    ]),
    ...(expanded ? painted(theme, "muted", paragraph(outcome.paths.join("\n"), width - 2)) : []).map(
      (line) => `  ${line}`,
    ),
  ]);
};
