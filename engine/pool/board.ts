// Shared memory on which threads divide numbered pieces of one job among themselves, without messages.

export interface Board {
  /** Whether the job is over, and which version of its input the pieces are numbered by. */
  readonly state: Int32Array;
  readonly marks: Uint8Array;
}

export const Mark = { free: 0, claimed: 1, done: 2 } as const;

const CLOSED = 0;
const VERSION = 1;

/** Pieces past `size` are never shared: only the job's owner does them. */
export function newBoard(size: number): Board {
  return {
    state: new Int32Array(new SharedArrayBuffer(8)),
    marks: new Uint8Array(new SharedArrayBuffer(size)),
  };
}

/** Whether this thread's input has the version of the first thread to ask. */
export function claimFor(board: Board, version: number): boolean {
  const first = Atomics.compareExchange(board.state, VERSION, 0, version);
  return version !== 0 && (first === 0 || first === version);
}

export function markOf(board: Board, piece: number): number | undefined {
  return piece >= 0 && piece < board.marks.length ? Atomics.load(board.marks, piece) : undefined;
}

/** True for exactly one caller. */
export function claim(board: Board, piece: number): boolean {
  return (
    markOf(board, piece) === Mark.free &&
    Atomics.compareExchange(board.marks, piece, Mark.free, Mark.claimed) === Mark.free
  );
}

export function mark(board: Board, piece: number, value: number): void {
  Atomics.store(board.marks, piece, value);
}

export function close(board: Board): void {
  Atomics.store(board.state, CLOSED, 1);
}

export function isClosed(board: Board): boolean {
  return Atomics.load(board.state, CLOSED) === 1;
}
