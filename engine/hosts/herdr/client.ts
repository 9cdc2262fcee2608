import { connect } from "node:net";
import * as Schema from "effect/Schema";

/** Herdr sets no deadline of its own. */
const TIMEOUT_MS = 15_000;

const PaneInfo = Schema.Struct({
  pane_id: Schema.String,
  tab_id: Schema.String,
  workspace_id: Schema.String,
  label: Schema.optional(Schema.NullOr(Schema.String)),
});
export type PaneInfo = typeof PaneInfo.Type;

const WorkspaceInfo = Schema.Struct({
  workspace_id: Schema.String,
  pane_count: Schema.Int,
  worktree: Schema.optional(
    Schema.NullOr(Schema.Struct({ checkout_path: Schema.String, is_linked_worktree: Schema.Boolean })),
  ),
});

/** The methods that we call, and the fields that we read of their results. */
const RESULTS = {
  ping: Schema.Struct({ version: Schema.String, protocol: Schema.Int }),
  "worktree.open": Schema.Struct({ root_pane: PaneInfo, already_open: Schema.Boolean }),
  "workspace.create": Schema.Struct({ root_pane: PaneInfo }),
  "workspace.get": Schema.Struct({ workspace: WorkspaceInfo }),
  "workspace.list": Schema.Struct({ workspaces: Schema.Array(WorkspaceInfo) }),
  "layout.apply": Schema.Struct({
    layout: Schema.Struct({ tab_id: Schema.String, root: Schema.Struct({ pane_id: Schema.String }) }),
  }),
  "pane.get": Schema.Struct({ pane: PaneInfo }),
  "pane.list": Schema.Struct({ panes: Schema.Array(PaneInfo) }),
  "pane.move": Schema.Struct({ move_result: Schema.Struct({ pane: PaneInfo }) }),
  "pane.process_info": Schema.Struct({
    process_info: Schema.Struct({ shell_pid: Schema.optional(Schema.NullOr(Schema.Int)) }),
  }),
  "pane.close": Schema.Unknown,
};

const Reply = Schema.fromJsonString(
  Schema.Struct({
    result: Schema.optional(Schema.Unknown),
    error: Schema.optional(Schema.Struct({ code: Schema.String, message: Schema.String })),
  }),
);

/** Herdr understood a request and declined it, so nothing happened. */
export class Refusal extends Error {
  readonly code: string;

  constructor(method: string, { code, message }: { code: string; message: string }) {
    super(`Herdr refused ${method}: ${message} (${code})`);
    this.code = code;
  }
}

export type Call = <M extends keyof typeof RESULTS>(
  method: M,
  params: object,
) => Promise<(typeof RESULTS)[M]["Type"]>;

/** Herdr takes one line on each connection, and answers with one. */
async function exchange(path: string, request: object): Promise<string> {
  const socket = connect(path).setEncoding("utf8");
  socket.setTimeout(TIMEOUT_MS, () => socket.destroy(new Error(`the server at ${path} does not answer`)));
  socket.write(`${JSON.stringify(request)}\n`);
  let reply = "";
  for await (const chunk of socket) {
    reply += chunk;
    if (chunk.includes("\n")) return reply;
  }
  throw new Error(`the server at ${path} hung up without an answer`);
}

export function herdrClient(socket: string): Call {
  return async (method, params) => {
    const line = await exchange(socket, { id: "pi-replicate", method, params });
    const { result, error } = Schema.decodeUnknownSync(Reply)(line);
    if (error) throw new Refusal(method, error);
    return Schema.decodeUnknownSync(RESULTS[method])(result);
  };
}
