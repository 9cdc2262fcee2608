// The commands that only look.
import * as Effect from "effect/Effect";
import prettyMilliseconds from "pretty-ms";
import type { ChangedFile } from "../../engine/join/changes.ts";
import { type Child, titleOf } from "../../engine/lineage/child.ts";
import { Store } from "../../engine/lineage/store.ts";
import { Pool } from "../../engine/pool/pool.ts";
import { commitsOf, diff } from "../../engine/replica/diff.ts";
import { childrenAt } from "../../engine/replica/find.ts";
import { isCopy } from "../../engine/replica/locked.ts";
import { counted, inertLine } from "../../engine/text.ts";
import { describeOutcome } from "./changing.ts";
import { here, named } from "./context.ts";
import type { Handler } from "./run.ts";
import { table } from "./table.ts";

interface Summary extends Pick<Child, "id" | "name" | "state" | "mode"> {
  readonly title: string;
  /** Null once the checkout or the branch is gone. */
  readonly path: string | null;
  readonly branch: string | null;
  readonly parent: string | null;
  readonly repository: string | null;
  readonly createdAt: string;
}

function summarise(child: Child): Summary {
  const { id, name, state, mode, checkout, agent, fork } = child;
  const above = fork?.target.id.length === id.length ? fork.target.id : undefined;
  return {
    id,
    name,
    state,
    path: mode === "shared" ? child.cwd : checkout?.present ? checkout.root : null,
    branch: checkout?.attached ? checkout.branch : null,
    title: titleOf(child),
    mode,
    parent: agent?.parent ?? above ?? null,
    repository: checkout?.repository ?? null,
    createdAt: new Date(child.createdAt).toISOString(),
  };
}

function age(time: string): string {
  return prettyMilliseconds(Math.max(1000, Date.now() - Date.parse(time)), { compact: true });
}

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

function statTable(files: readonly ChangedFile[]): string {
  return table(
    files.map(({ path, status, added, removed }) => [
      status,
      added === undefined ? "binary" : `+${added} -${removed}`,
      path,
    ]),
  );
}

export const listCommand: Handler<{ all?: boolean }> = {
  progress: "Listing",
  run: Effect.fnUntraced(function* ({ all }) {
    const [store, pool] = [yield* Store, yield* Pool];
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
    const listed =
      rows.length > 0 ? table([["NAME", "STATE", "AGE", "ID", "BRANCH", "PATH"], ...lines]) : "No copies.";
    const footer =
      spares.length > 0
        ? `\n\n${counted(spares.length, "spare checkout")} for later forks; "replicate prune" frees the disk.`
        : "";
    return { json: rows.map(([, summary]) => summary), text: listed + footer };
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

export const showCommand: Handler<object> = {
  progress: "Reading",
  run: Effect.fnUntraced(function* ({ name }) {
    const child = yield* named(name);
    const summary = summarise(child);
    const changed = isCopy(child) && child.state !== "forking";
    const files = changed ? (yield* diff(child.id)).files : [];
    const commits = changed ? yield* commitsOf(child.id) : [];
    const facts = [
      ["id", child.id],
      ["state", child.state],
      ["made", `${age(summary.createdAt)} ago`],
      ["path", summary.path],
      ["branch", summary.branch],
    ].filter((row): row is string[] => Boolean(row[1]));
    const sections = [
      `${inertLine(summary.title)}\n${table(facts)}`,
      child.agent && `Task\n${child.agent.task}`,
      commits.length > 0 && `Commits\n${table(commits.map(({ id, subject }) => [id.slice(0, 10), subject]))}`,
      files.length > 0 && `Changes\n${statTable(files)}`,
      child.outcome && describeOutcome(child.outcome, child.state === "undone" ? "Its undo" : "Its join"),
    ];
    return {
      json: { ...summary, task: child.agent?.task, commits, files, outcome: child.outcome },
      text: sections.filter(Boolean).join("\n\n"),
    };
  }),
};
