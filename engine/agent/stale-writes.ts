// A model that rewrites a file from memory would wipe out what a join put there. The session itself
// records which files are stale, so the guard also holds after a resume, in a fork and in a copy.
import { relative } from "node:path";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Child } from "../lineage/child.ts";
import { resolveAsPi } from "./invocation.ts";
import { realPath } from "./real-path.ts";

const ENTRY = "replicate_files";

/** Paths, relative to the session's folder, that the join or undo `change` wrote, or else that the model has read. */
interface Note {
  readonly change?: string;
  readonly paths: readonly string[];
}

function notes(ctx: ExtensionContext): Note[] {
  return ctx.sessionManager
    .getEntries()
    .flatMap((entry) => (entry.type === "custom" && entry.customType === ENTRY ? (entry.data as Note) : []));
}

/** The path that a file tool was given, if a join has changed it since the model read it. */
function stalePath(ctx: ExtensionContext, given: unknown): string | undefined {
  const known = notes(ctx);
  if (known.length === 0 || typeof given !== "string") return undefined;
  const path = relative(realPath(ctx.cwd), realPath(resolveAsPi(given, ctx.cwd)));
  return known.findLast((note) => note.paths.includes(path))?.change ? path : undefined;
}

/** Notes the files of each join or undo that the session has not heard of yet. */
export function noteJoins(pi: ExtensionAPI, ctx: ExtensionContext, children: readonly Child[]): void {
  const known = new Set(notes(ctx).map((note) => note.change));
  const cwd = realPath(ctx.cwd);
  for (const { id, state, fork, outcome } of children) {
    if (!fork || outcome?.status !== "applied") continue;
    const last = fork.joins.at(-1);
    const change = `${id} ${last?.id} ${state === "undone"}`;
    const paths = outcome.paths.map((path) => relative(cwd, `${(last ?? fork).target.root}/${path}`));
    if (!known.has(change)) pi.appendEntry<Note>(ENTRY, { change, paths });
  }
}

export function guardStaleWrites(pi: ExtensionAPI): void {
  pi.on("tool_call", (event, ctx) => {
    const path = event.toolName === "write" && stalePath(ctx, event.input.path);
    if (!path) return undefined;
    return {
      block: true,
      reason: `Nothing was written: a copy's work has changed ${path} since you last read it. Read it again first.`,
    };
  });
  pi.on("tool_result", (event, ctx) => {
    // A read that fails counts too: it shows that the file has gone.
    const path = event.toolName === "read" && stalePath(ctx, event.input.path);
    if (path) pi.appendEntry<Note>(ENTRY, { paths: [path] });
  });
}
