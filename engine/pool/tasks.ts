/** Everything that runs in the pool, by name. Each takes and returns plain data. */
export const tasks = {};

export type Tasks = Record<string, (input: never) => unknown>;
