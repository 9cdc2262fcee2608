export type Key = readonly (string | number)[];

/** One transaction's view of the store. Throwing rolls the whole transaction back. */
export interface Tables {
  get(key: Key): unknown;
  /** The entries whose keys start with `prefix`, in key order. */
  range(prefix: Key): { key: Key; value: unknown }[];
  put(key: Key, value: unknown): void;
  remove(key: Key): void;
}
