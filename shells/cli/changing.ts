// The commands that make, join and put away copies.
import * as Effect from "effect/Effect";
import type { Child, JoinOutcome } from "../../engine/lineage/child.ts";
import { Store } from "../../engine/lineage/store.ts";
import { fork } from "../../engine/replica/fork.ts";
import { joinAndRetire } from "../../engine/replica/join.ts";
import type { Copy } from "../../engine/replica/locked.ts";
import { expire } from "../../engine/replica/prune.ts";
import { restore } from "../../engine/replica/restore.ts";
import { discard } from "../../engine/replica/retire.ts";
import { undo } from "../../engine/replica/undo.ts";
import { counted, inertLine } from "../../engine/text.ts";
import { concludeLost, here, isOpen, named, settings } from "./context.ts";
import type { Handler, Output } from "./run.ts";

function checkoutOutput(verb: string, { id, name, checkout, cwd }: Copy): Output {
  const { root, branch, start } = checkout;
  return {
    json: { name, path: root, branch, base: start, id, cwd },
    text: `${verb} ${name} on ${branch}\n${inertLine(cwd)}`,
  };
}

export function describeOutcome(
  { status, paths, conflicts, reason, notes }: JoinOutcome,
  subject: string,
): string {
  const headline = {
    applied: `${subject} changed ${counted(paths.length, "file")}:`,
    unchanged: `${subject} changed nothing.`,
    conflict: `${subject} has ${counted(conflicts.length, "conflict")}, ${paths.length > 0 ? "and wrote these files:" : "and wrote nothing."}`,
    held: `${subject} is held. ${reason}`,
  }[status];
  const listed = paths.map((path) => `  ${inertLine(path)}`);
  const explained = conflicts.map(
    ({ path, kind, detail }) => `\nCONFLICT (${kind}) ${inertLine(path)}\n${detail.trimEnd()}`,
  );
  return [headline, ...listed, ...explained, ...notes].join("\n");
}

function outcomeOutput(outcome: JoinOutcome, subject: string, advice: readonly string[]): Output {
  const status = outcome.status === "conflict" || outcome.status === "held" ? 1 : 0;
  return { json: outcome, text: [describeOutcome(outcome, subject), ...advice].join("\n"), status };
}

function adviceAfter({ id, checkout }: Child, { status, paths }: JoinOutcome): string[] {
  const place = checkout?.present ? inertLine(checkout.root) : undefined;
  if (status === "held") return [`To join it anyway: replicate join ${id} --force`];
  if (status !== "conflict")
    return place ? [`Its checkout is in use or has more in it, and stays at ${place}`] : [];
  if (paths.length > 0) return [`\nResolve them, then free the copy with: replicate discard ${id}`];
  return [
    `\nEdit ${place ? `the copy in ${place}` : "the parent's files"} and join again.\nOr write markers with: replicate join ${id} --markers`,
  ];
}

export const forkCommand: Handler<object> = {
  progress: "Forking",
  run: ({ name }) =>
    Effect.map(
      Effect.flatMap(here, (cwd) => fork(name, cwd)),
      (copy) => checkoutOutput("Forked", copy),
    ),
};

export const joinCommand: Handler<{ force?: boolean; markers?: boolean }> = {
  progress: "Joining",
  run: Effect.fnUntraced(function* ({ name, force, markers }) {
    const { spares } = yield* settings;
    const child = yield* named(name);
    const lost = child.agent ? yield* concludeLost : [];
    const outcome = yield* joinAndRetire(child.id, { force, markers, spares });
    const after = yield* (yield* Store).run("child", child.id);
    yield* Effect.ignore(expire);
    return outcomeOutput(
      { ...outcome, notes: [...lost, ...outcome.notes] },
      `The join of ${child.name}`,
      adviceAfter(after, outcome),
    );
  }),
};

export const undoCommand: Handler<object> = {
  progress: "Undoing",
  run: Effect.fnUntraced(function* ({ name }) {
    const child = yield* named(name, ({ fork }) => (fork?.joins.length ?? 0) > 0);
    return outcomeOutput(yield* undo(child.id), `Undoing ${child.name}`, []);
  }),
};

export const cancelCommand: Handler<object> = {
  progress: "Stopping",
  run: Effect.fnUntraced(function* ({ name }) {
    const { cancel } = yield* Effect.promise(() => import("../../engine/agent/stop.ts"));
    const child = yield* named(name, ({ agent }) => agent !== undefined && !agent.ending);
    const status = yield* cancel(child.id, { spares: 0 });
    const text = {
      confirmed: `Stopped ${child.name}. Its work is saved, and not joined.`,
      unconfirmed: `Told ${child.name} to stop, but some of its processes may still run. Cancel it again.`,
      "already-ended": `${child.name} had already ended.`,
    }[status];
    return {
      json: { id: child.id, name: child.name, status },
      text,
      status: status === "unconfirmed" ? 2 : 0,
    };
  }),
};

export const discardCommand: Handler<{ force?: boolean }> = {
  progress: "Saving",
  run: Effect.fnUntraced(function* ({ name, force }) {
    const { spares } = yield* settings;
    const child = yield* named(name);
    if (child.agent) yield* concludeLost;
    const notes = yield* discard(child.id, { spares, force });
    const text = [
      `Saved ${child.name} and freed its checkout. To bring it back: replicate restore ${child.id}`,
      ...notes,
    ];
    return { json: { id: child.id, name: child.name, status: "discarded", notes }, text: text.join("\n") };
  }),
};

export const restoreCommand: Handler<object> = {
  progress: "Restoring",
  run: Effect.fnUntraced(function* ({ name }) {
    const child = yield* named(
      name,
      (each) => each.state !== "joined" && (!isOpen(each) || each.state === "undone"),
    );
    return checkoutOutput("Restored", yield* restore(child.id));
  }),
};
