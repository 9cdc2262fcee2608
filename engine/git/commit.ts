import { Fault } from "../fault.ts";
import { readOptional } from "./files.ts";
import type { ObjectReader, ObjectStore, Oid } from "./object.ts";
import type { Repository } from "./repository.ts";

export interface Commit {
  readonly tree: Oid;
  readonly parents: Oid[];
  /** The committer's, in seconds. */
  readonly time: number;
  readonly message: string;
}

type History = Pick<Repository, "commonDir"> & { readonly objects: ObjectReader };

/** Needs no `user.name`, and is never signed. */
export function writeCommit(
  objects: ObjectStore,
  { tree, parents, message }: { tree: Oid; parents: readonly Oid[]; message: string },
): Oid {
  const identity = `pi-replicate <pi-replicate@localhost> ${Math.floor(Date.now() / 1000)} +0000`;
  const headers = [
    `tree ${tree}`,
    ...[...new Set(parents)].map((id) => `parent ${id}`),
    `author ${identity}`,
    `committer ${identity}`,
  ];
  // `git fsck` rejects a NUL in a commit.
  const body = message.replaceAll("\0", "");
  return objects.write(
    "commit",
    Buffer.from(`${headers.join("\n")}\n\n${body}${body.endsWith("\n") ? "" : "\n"}`),
  );
}

export function readCommit(objects: ObjectReader, id: Oid): Commit {
  const { type, data } = objects.read(id);
  if (type !== "commit") throw new Fault("corrupt", `Object ${id} is a ${type}, not a commit.`);
  const blank = data.indexOf("\n\n");
  const headers = data.toString("latin1", 0, blank === -1 ? data.length : blank).split("\n");
  const idIn = (line: string, name: string): Oid => {
    const value = line.slice(name.length);
    if (line.startsWith(name) && value.length === 2 * objects.hash.bytes && /^[0-9a-f]+$/.test(value))
      return value;
    throw new Fault("corrupt", `Commit ${id} is damaged.`);
  };
  const committer = headers.find((line) => line.startsWith("committer ")) ?? "";
  return {
    tree: idIn(headers[0] ?? "", "tree "),
    parents: headers.filter((line) => line.startsWith("parent ")).map((line) => idIn(line, "parent ")),
    time: Number.parseInt(committer.slice(committer.lastIndexOf(">") + 1), 10) || 0,
    message: blank === -1 ? "" : data.toString("utf8", blank + 2),
  };
}

interface Visit {
  readonly id: Oid;
  readonly time: number;
  readonly parents: readonly Oid[];
  /** Whether the base is known to reach this commit. */
  excluded: boolean;
  waiting: boolean;
}

/** Walks back from two commits at once, newest first, marking what `base` reaches. */
class Walk {
  readonly visits = new Map<Oid, Visit>();
  /** Oldest first. */
  readonly queue: Visit[] = [];
  /** How many commits in the queue only the head is known to reach. */
  open = 0;
  readonly #objects: ObjectReader;
  readonly #shallow: Set<string>;

  constructor(repo: History, base: Oid, head: Oid) {
    this.#objects = repo.objects;
    this.#shallow = new Set(readOptional(`${repo.commonDir}/shallow`)?.toString().split("\n"));
    this.#reach(head, false);
    this.#reach(base, true);
  }

  step(): Visit {
    const visit = this.queue.pop() as Visit;
    visit.waiting = false;
    if (!visit.excluded) this.open--;
    for (const parent of visit.parents) this.#reach(parent, visit.excluded);
    return visit;
  }

  #reach(id: Oid, excluded: boolean): void {
    if (!this.visits.has(id)) {
      const { time, parents } = readCommit(this.#objects, id);
      const visit = { id, time, parents: this.#shallow.has(id) ? [] : parents, excluded, waiting: true };
      this.visits.set(id, visit);
      this.queue.splice(this.queue.findLastIndex((other) => other.time < time) + 1, 0, visit);
      if (!excluded) this.open++;
    } else if (excluded) {
      // A wrong clock let the head get here first, so correct all that was reached through this commit.
      const pending = [id];
      for (const each of pending) {
        const visit = this.visits.get(each) as Visit;
        if (visit.excluded) continue;
        visit.excluded = true;
        if (visit.waiting) this.open--;
        else pending.push(...visit.parents);
      }
    }
  }
}

/**
 * A commit counts as its own ancestor. Times only order the work: no commit between the two can be
 * reached from `ancestor`, so the walk cannot end before it has followed each of them.
 */
export function isAncestor(repo: History, ancestor: Oid, descendant: Oid): boolean {
  if (ancestor === descendant) return true;
  for (const walk = new Walk(repo, ancestor, descendant); walk.open > 0;) {
    if (walk.step().parents.includes(ancestor)) return true;
  }
  return false;
}

/** How many more commits to walk once the times say that the answer is complete, in case a clock was wrong. */
const SKEW_ALLOWANCE = 16;

/** The commits of `base..head`, newest first. */
export function commitsBetween(repo: History, base: Oid, head: Oid): { id: Oid; subject: string }[] {
  const walk = new Walk(repo, base, head);
  const found: Visit[] = [];
  let oldest = Infinity;
  for (let allowance = SKEW_ALLOWANCE; walk.queue.length > 0 && (walk.open > 0 || allowance > 0);) {
    const visit = walk.step();
    if (!visit.excluded) {
      found.push(visit);
      oldest = Math.min(oldest, visit.time);
    }
    allowance = walk.open > 0 || visit.time >= oldest ? SKEW_ALLOWANCE : allowance - 1;
  }
  return found
    .filter((visit) => !visit.excluded)
    .map(({ id }) => {
      const lines = readCommit(repo.objects, id)
        .message.trim()
        .split("\n")
        .map((line) => line.trimEnd());
      return { id, subject: lines.slice(0, [...lines, ""].indexOf("")).join(" ") };
    });
}
