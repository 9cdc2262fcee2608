// The commands that list copies and their changes.
import * as Effect from "effect/Effect";
import { Store } from "../../engine/lineage/store.ts";
import { Pool } from "../../engine/pool/pool.ts";
import { diff } from "../../engine/replica/diff.ts";
import { childrenAt } from "../../engine/replica/find.ts";
import { describeLost } from "../../engine/replica/rebuild.ts";
import { counted } from "../../engine/text.ts";
import { concludeLost, here, named } from "./context.ts";
import type { Handler } from "./run.ts";
import { age, statTable, summarise, type Summary } from "./summary.ts";
import { fittedTable } from "./table.ts";

/** Each child after its parent, with the lines of the tree before its name. */
function asTree(summaries: readonly Summary[]): [prefix: string, Summary][] {
  const ids = new Set(summaries.map(({ id }) => id));
  const under = Map.groupBy(summaries, ({ parent }) => (parent !== null && ids.has(parent) ? parent : null));
  const branch = (parent: string | null, indent: string): [string, Summary][] =>
    (under.get(parent) ?? []).flatMap((summary, index, all) => {
      const [twig, trunk] =
        parent === null ? ["", ""] : index === all.length - 1 ? ["└ ", "  "] : ["├ ", "│ "];
      return [[indent + twig, summary], ...branch(summary.id, indent + trunk)];
    });
  return branch(null, "");
}

export const listCommand: Handler<{ all?: boolean }> = {
  progress: "Listing",
  run: Effect.fnUntraced(function* ({ all }) {
    const [store, pool] = [yield* Store, yield* Pool];
    const ended = yield* concludeLost;
    const { repository, children } = all
      ? { repository: undefined, children: yield* store.run("children", ["state"]) }
      : yield* childrenAt(yield* here);
    const rows = asTree(children.map(summarise));
    const spares = all || repository ? yield* pool.run("listSpares", { home: store.home, repository }) : [];
    const lines = rows.map(([prefix, { id, name, state, path, branch, createdAt }]) => [
      prefix + name,
      state,
      age(createdAt),
      id,
      branch ?? "",
      path ?? "",
    ]);
    const heading = ["NAME", "STATE", "AGE", "ID", "BRANCH", "PATH"];
    const lost = repository && (yield* describeLost(repository));
    const sections = [
      rows.length > 0 ? fittedTable([heading, ...lines], heading.indexOf("ID") + 1) : "No copies.",
      spares.length > 0 &&
        `${counted(spares.length, "spare checkout")} for later forks; "replicate prune" frees the disk.`,
    ];
    return {
      json: rows.map(([, summary]) => summary),
      text: sections.filter(Boolean).join("\n\n"),
      warnings: [...ended, ...(lost ? [lost] : [])],
    };
  }),
};

export const diffCommand: Handler<{ stat?: boolean }> = {
  progress: "Comparing",
  run: Effect.fnUntraced(function* ({ name, stat }) {
    const { patch, files } = yield* diff((yield* named(name)).id);
    return {
      json: { files, patch: stat ? undefined : Buffer.from(patch).toString() },
      text: stat ? statTable(files) : patch,
    };
  }),
};
