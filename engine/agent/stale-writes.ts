// A model that rewrites a file from memory would wipe out what a join put there. The session itself
// records which files are stale, so the guard also holds after a resume, in a fork and in a copy.
import { statSync } from "node:fs";
import { relative } from "node:path";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { pathText } from "../git/path.ts";
import { homeFolder, journalsFolder } from "../home.ts";
import { resolveAsPi } from "./invocation.ts";
import { isWithin, realPath } from "./real-path.ts";

const ENTRY = "replicate_files";
/** A file's time may lag the clock by this much. */
const CLOCK_SLACK_MS = 2000;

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

/** Notes the files of each join or undo in the session's checkout, whoever made it, since the look at `last`. */
async function noteApplies(pi: ExtensionAPI, ctx: ExtensionContext, last: number): Promise<void> {
  const home = homeFolder();
  // The first entry may be older than the session: a fork's model remembers what it read before the fork.
  const begun = Date.parse(ctx.sessionManager.getEntries()[0]?.timestamp ?? "");
  const closed = Math.max(begun, last) - CLOCK_SLACK_MS;
  if ((statSync(journalsFolder(home), { throwIfNoEntry: false })?.mtimeMs ?? 0) < closed) return;
  const { recentApplies } = await import("./recent-applies.ts");
  const applies = await recentApplies(home, begun, closed);
  const known = new Set(notes(ctx).map((note) => note.change));
  const cwd = realPath(ctx.cwd);
  // The state folder may lie inside a checkout, whose joins do not reach the copies in it.
  const inState = (path: string): boolean => isWithin(realPath(home), path);
  for (const { id, root, steps } of applies) {
    const related = (isWithin(root, cwd) || isWithin(cwd, root)) && inState(root) === inState(cwd);
    if (!related || known.has(id)) continue;
    known.add(id);
    const paths = steps.map(({ path }) => relative(cwd, `${root}/${pathText(path)}`));
    pi.appendEntry<Note>(ENTRY, { change: id, paths });
  }
}

export function guardStaleWrites(pi: ExtensionAPI): void {
  let last = 0;
  // Before every tool, so that a read clears a join that it has seen, and a copy inherits what is stale.
  pi.on("tool_call", async (event, ctx) => {
    const now = Date.now();
    // A state folder that cannot be read has had no joins, and must not block the user's tools.
    await noteApplies(pi, ctx, last).then(
      () => (last = now),
      () => {},
    );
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
