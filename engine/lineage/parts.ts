// A snapshot has one part for each repository in the checkout.
import type { RepoPath } from "../git/path.ts";
import type { Fork, Part } from "./child.ts";

/** The base of a copy's next join. */
export function baseOf(fork: Fork): readonly Part[] {
  return fork.joins.at(-1)?.checkpoint ?? fork.start;
}

export function partAt(parts: readonly Part[] | undefined, prefix: RepoPath): Part | undefined {
  return parts?.find((part) => part.prefix === prefix);
}

export function sameParts(a: readonly Part[], b: readonly Part[]): boolean {
  return a.every((part, index) => part.commit === b[index]?.commit && part.unseen === b[index].unseen);
}

/** Those of the checkout's paths that lie in one part, relative to it. */
export function pathsIn(prefix: RepoPath, paths: readonly RepoPath[]): readonly RepoPath[] {
  if (prefix === "") return paths;
  return paths.filter((path) => path.startsWith(`${prefix}/`)).map((path) => path.slice(prefix.length + 1));
}
