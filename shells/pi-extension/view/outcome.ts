import type { Theme } from "@earendil-works/pi-coding-agent";
import type { JoinOutcome } from "../../../engine/lineage/child.ts";
import { counted } from "../../../engine/text.ts";
import { oneLine, painted, paragraph } from "./lines.ts";

const MARKER = /^([<|=>])\1{6}/;

/** Why a join did not apply. In full, it has the conflicting lines and the join's notes. */
export function outcomeLines(theme: Theme, outcome: JoinOutcome, width: number, full: boolean): string[] {
  const conflicts = outcome.conflicts.slice(0, full ? 20 : 3);
  const more = outcome.conflicts.length - conflicts.length;
  return [
    ...(outcome.reason ? painted(theme, "warning", paragraph(outcome.reason, width)) : []),
    ...conflicts.flatMap(({ path, kind, detail }) => [
      `${theme.fg("error", oneLine(path))} ${theme.fg("dim", `(${oneLine(kind)})`)}`,
      ...(full ? paragraph(detail, width - 2) : [oneLine(detail.split("\n", 1).join())]).map(
        (line) => `  ${theme.fg(MARKER.test(line) ? "warning" : "muted", line)}`,
      ),
    ]),
    ...(more > 0 ? [theme.fg("dim", `and ${counted(more, "more conflict")}`)] : []),
    ...(full ? outcome.notes.flatMap((note) => painted(theme, "muted", paragraph(note, width))) : []),
  ];
}
