import * as Schema from "effect/Schema";

export const Process = Schema.Struct({ boot: Schema.String, pid: Schema.Int, start: Schema.String });

const Pane = Schema.Struct({
  /** The socket of the server that holds the pane. */
  socket: Schema.String,
  id: Schema.String,
  /** The process that the server started. Servers reuse pane ids, so this alone proves the pane ours. */
  root: Process,
});
export type Pane = typeof Pane.Type;

/** Where a child runs. It is stored, and holds all that a later process needs to close the pane. */
export const Placement = Schema.Union([
  Schema.Struct({ host: Schema.Literal("headless"), process: Process }),
  Schema.Struct({ host: Schema.Literals(["tmux", "herdr"]), process: Process, pane: Pane }),
]);
export type Placement = typeof Placement.Type;
