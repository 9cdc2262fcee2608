// Continues the user's conversation in a managed worktree. That Pi is the user's own and no child: it has no
// brief, no limits and no result, and only its worktree is on record.
import { basename, dirname } from "node:path";
import * as Effect from "effect/Effect";
import type { Operation } from "../engine.ts";
import { Fault } from "../fault.ts";
import { childFolder, privateFolder } from "../home.ts";
import { chooseHost } from "../hosts/choose.ts";
import { type Child, titleOf } from "../lineage/child.ts";
import { newChild } from "../lineage/new-child.ts";
import { Store } from "../lineage/store.ts";
import { eraseChild } from "../replica/fork.ts";
import { makeManagedWorktree } from "../replica/managed.ts";
import { piCommand } from "./command.ts";
import { attempt } from "./attempt.ts";
import { type Conversation, writeSession } from "./conversation.ts";
import { childFile } from "./files.ts";
import type { Parent } from "./plan.ts";

interface HandOff {
  readonly branch: string;
  /** If empty, the new Pi waits for the user. */
  readonly task: string;
  readonly conversation: Conversation;
}

export function handOff({ branch, task, conversation }: HandOff, parent: Parent): Operation<Child> {
  return Effect.gen(function* () {
    const store = yield* Store;
    const host = yield* chooseHost(parent.settings.host, parent.env, parent.interactive);
    if (!host.hasPane) {
      return yield* Effect.fail(
        new Fault("unsupported", "There is no pane to continue in. Run Pi inside tmux or Herdr."),
      );
    }
    const origin = parent.name || basename(parent.cwd);
    const record = yield* store.run(
      "create",
      newChild({ name: branch, origin, mode: "managed", parentCwd: parent.cwd }),
    );
    const child = yield* Effect.onError(makeManagedWorktree(record, { branch }), () =>
      Effect.ignore(eraseChild(record)),
    );
    const { cwd, checkout } = child;
    const title = titleOf(child);
    const folder = yield* attempt(() => privateFolder(childFolder(store.home, child.id)));
    const session = childFile(folder, "session");
    const moved = `This conversation now continues in ${cwd}, a worktree on the branch ${branch}, without the uncommitted changes in ${parent.cwd}. Work only here.`;
    // The task travels in the session, and so stays out of the process list.
    const note = task ? `${moved}\n\nThe user's task:\n${task}` : moved;
    yield* attempt(() =>
      writeSession(session, conversation.entries, { cwd, title, parentSession: parent.sessionFile, note }),
    );
    // With --fork, Pi keeps the new session among its own, where it outlasts the worktree's record.
    const command = yield* attempt(() => [
      ...piCommand(child, { replica: false }, parent, []),
      "--fork",
      session,
      ...(task ? ["Do that task."] : []),
    ]);
    const opened = host.open({
      title,
      command,
      cwd,
      env: { ...parent.env, PWD: cwd },
      logFile: childFile(folder, "log"),
      checkout: checkout && { path: checkout.root, primary: dirname(checkout.repository) },
      focus: true,
    });
    yield* Effect.mapError(
      opened,
      ({ code, message }) => new Fault(code, `${message}\nThe worktree stays, in ${cwd}.`),
    );
    return child;
  });
}
