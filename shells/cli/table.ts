import Table from "cli-table3";
import { inertLine } from "../../engine/text.ts";

const BORDERS = [
  "top",
  "top-mid",
  "top-left",
  "top-right",
  "bottom",
  "bottom-mid",
  "bottom-left",
  "bottom-right",
  "left",
  "left-mid",
  "mid",
  "mid-mid",
  "right",
  "right-mid",
];

/** Aligned columns without borders. */
export function table(rows: readonly (readonly string[])[]): string {
  const chars = { ...Object.fromEntries(BORDERS.map((name) => [name, ""])), middle: "  " };
  const made = new Table({
    chars,
    style: { "padding-left": 0, "padding-right": 0, border: [], head: [], compact: true },
  });
  for (const row of rows) made.push(row.map(inertLine));
  return made.toString().replace(/ +$/gm, "");
}

/** A table without the last columns that would make a terminal wrap its lines. The first `least` always stay. */
export function fittedTable(rows: readonly (readonly string[])[], least: number): string {
  const text = table(rows);
  const fits =
    !process.stdout.columns || text.split("\n").every((line) => line.length <= process.stdout.columns);
  return fits || (rows[0]?.length ?? 0) <= least
    ? text
    : fittedTable(
        rows.map((row) => row.slice(0, -1)),
        least,
      );
}
