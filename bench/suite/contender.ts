/** One way to snapshot, fork and join. The scenarios time `snapshot`, `fork` and `join`, and nothing else. */
export interface Contender {
  readonly name: string;
  /** The parent's checkout. */
  readonly root: string;
  /** Returns a commit of the working files. */
  snapshot(): Promise<string>;
  /** Snapshots, and returns a new checkout of that. */
  fork(): Promise<string>;
  remove(copy: string): Promise<void>;
  /** Puts the parent back at HEAD, and returns copies of it with every cache that the contender keeps up to date. */
  prepare(count: number): Promise<string[]>;
  /** Merges the prepared copies into the parent's files, all requested at once. */
  join(copies: readonly string[]): Promise<void>;
  close(): Promise<void>;
}

export const RESET = "git reset --quiet --hard; git clean -fdq";
