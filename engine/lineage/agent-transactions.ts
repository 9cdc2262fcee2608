/** Transactions that only read. */
export const agentQueries = {};

/** Transactions that write. */
export const agentCommands = {};
