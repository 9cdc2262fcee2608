// What `list`, `show` and `diff` have in common.
import { existsSync } from "node:fs";
import prettyMilliseconds from "pretty-ms";
import type { ChangedFile } from "../../engine/join/changes.ts";
import { type Child, titleOf } from "../../engine/lineage/child.ts";
import { table } from "./table.ts";

export interface Summary extends Pick<Child, "id" | "name" | "state" | "mode"> {
  readonly title: string;
  /** Null once the checkout or the branch is gone. */
  readonly path: string | null;
  readonly branch: string | null;
  readonly parent: string | null;
  readonly repository: string | null;
  readonly createdAt: string;
}

export function summarise(child: Child): Summary {
  const { id, name, state, mode, checkout, agent, fork } = child;
  const above = fork?.target.id.length === id.length ? fork.target.id : undefined;
  return {
    id,
    name,
    state,
    path:
      mode === "shared" ? child.cwd : checkout?.present && existsSync(checkout.root) ? checkout.root : null,
    branch: checkout?.attached ? checkout.branch : null,
    title: titleOf(child),
    mode,
    parent: agent?.parent ?? above ?? null,
    repository: checkout?.repository ?? null,
    createdAt: new Date(child.createdAt).toISOString(),
  };
}

export function age(time: string): string {
  return prettyMilliseconds(Math.max(1000, Date.now() - Date.parse(time)), { compact: true });
}

export function statTable(files: readonly ChangedFile[]): string {
  return table(
    files.map(({ path, status, added, removed }) => [
      status,
      added === undefined ? "binary" : `+${added} -${removed}`,
      path,
    ]),
  );
}
