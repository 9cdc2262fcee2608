// When a join waits for a person: the merge might be clean, but is probably not what anyone wants.
import { isAncestor } from "../git/commit.ts";
import { operationInProgress, readHead } from "../git/refs.ts";
import type { Repository } from "../git/repository.ts";
import type { Part, Position, Target } from "../lineage/child.ts";
import { checkoutId } from "../snapshot/locate.ts";
import { repositoryAt } from "../snapshot/nested.ts";

/** The target's repository, unless its folder is gone or now holds another checkout. */
export function openTarget(target: Target): Repository | undefined {
  const repo = repositoryAt(target.root);
  return repo && checkoutId(repo) === target.id ? repo : undefined;
}

/** After `git switch main` in a copy, the parent's uncommitted work would look deleted. */
export function hasStrayed(repo: Repository, start: Part, saved: Part): boolean {
  return (
    saved.commit !== start.commit && (saved.head === undefined || !isAncestor(repo, start.commit, saved.head))
  );
}

export function whyParentHolds(repo: Repository, atFork: Position | undefined): string | undefined {
  const operation = operationInProgress(repo);
  if (operation && operation.token !== atFork?.operation) {
    return `A ${operation.kind} has begun in ${repo.root} since the fork, and is still open.`;
  }
  // An operation that was open at the fork moves HEAD as it goes on.
  if (operation) return undefined;
  const head = readHead(repo);
  const stayed = head.branch !== undefined && head.branch === atFork?.branch;
  if (stayed || !atFork?.commit || (head.commit && isAncestor(repo, atFork.commit, head.commit)))
    return undefined;
  const place = head.branch?.replace("refs/heads/", "the branch ") ?? "a detached commit";
  return `${repo.root} has moved to ${place}, which lacks the commit that the copy was forked from.`;
}
