import * as Effect from "effect/Effect";
import { Fault } from "../fault.ts";
import type { Child } from "../lineage/child.ts";
import { isChildId } from "../lineage/new-child.ts";
import { Store } from "../lineage/store.ts";
import { Pool } from "../pool/pool.ts";
import { describeLost } from "./rebuild.ts";

/** The checkout that holds `cwd`, if one does. */
export const locationOf = Effect.fnUntraced(function* (cwd: string) {
  return yield* Effect.catchIf(
    (yield* Pool).run("locate", cwd),
    (fault) => fault.code === "invalid",
    () => Effect.succeed(undefined),
  );
});

/** The children of the repository that holds `cwd`, oldest first. Those that share a folder count if it lies there. */
export const childrenAt = Effect.fnUntraced(function* (cwd: string) {
  const store = yield* Store;
  const location = yield* locationOf(cwd);
  const owned = location ? yield* store.run("childrenOfRepository", location.repository) : [];
  const roots = [
    location?.target.root ?? cwd,
    ...owned.flatMap(({ checkout, fork }) => [checkout?.root ?? [], fork?.target.root ?? []].flat()),
  ];
  const distinct = [...new Set(roots)];
  const others = (yield* store.run("children", ["placeless"])).filter(({ parentCwd }) =>
    distinct.some((root) => `${parentCwd}/`.startsWith(`${root}/`)),
  );
  return {
    repository: location?.repository,
    children: [...owned, ...others].sort((a, b) => a.createdAt - b.createdAt),
  };
});

function describe({ id, state, createdAt, checkout }: Child): string {
  const made = new Date(createdAt).toLocaleString("sv");
  return `  ${id}  ${made}  ${state}${checkout?.attached ? `  ${checkout.branch}` : ""}`;
}

const notFound = Effect.fnUntraced(function* (text: string, repository: string | undefined) {
  const advice =
    (repository && (yield* describeLost(repository))) ?? '"replicate list --all" shows every copy.';
  return yield* Effect.fail(new Fault("missing", `No copy here is named ${JSON.stringify(text)}. ${advice}`));
});

/**
 * The child that a person means by an id, a branch or a name. Names come back into use, so copies that
 * `fits` come before the rest; among equals the name is ambiguous.
 */
export const findByName = Effect.fnUntraced(function* (
  text: string,
  cwd: string,
  fits: (child: Child) => boolean,
) {
  const store = yield* Store;
  const byId = isChildId(text) ? yield* store.run("findChild", text) : undefined;
  if (byId) return byId;
  const location = yield* Effect.orElseSucceed((yield* Pool).run("locate", cwd), () => undefined);
  const branchName = text.slice(text.lastIndexOf("/") + 1);
  const names = new Set([text, branchName, branchName.replace(/-\d+$/, "")]);
  const named: Child[] = [];
  for (const name of names) named.push(...(yield* store.run("children", ["name", name.slice(0, 200)])));
  const here = named.filter(
    ({ checkout }) => !location || !checkout || checkout.repository === location.repository,
  );
  const exact = here.filter(({ name, checkout }) => name === text || checkout?.branch === text);
  const found =
    exact.length > 0 ? exact : here.filter(({ checkout }) => checkout?.branch.endsWith(`/${text}`));
  const fitting = found.filter(fits);
  const [only, ...rest] = fitting.length > 0 ? fitting : found;
  if (!only) return yield* notFound(text, location?.repository);
  if (rest.length === 0) return only;
  const candidates = [only, ...rest].map(describe).join("\n");
  return yield* Effect.fail(
    new Fault("invalid", `${text} is ambiguous. Give one of these ids:\n${candidates}`),
  );
});
