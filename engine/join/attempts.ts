// Plans and applies a change to a checkout, and plans again if its files move in between.
import { randomBytes } from "node:crypto";
import { apply } from "../apply/apply.ts";
import { type GroundOptions, surveyGround } from "../apply/obstacles.ts";
import type { Refusal, Step } from "../apply/step.ts";
import { hashContent } from "../git/content.ts";
import { onDisk, pathText } from "../git/path.ts";
import type { Repository } from "../git/repository.ts";
import type { JoinOutcome } from "../lineage/child.ts";
import type { ForkChange } from "../lineage/transactions.ts";
import { rawIdOf } from "../snapshot/working-files.ts";
import { held } from "./outcome.ts";

const ATTEMPTS = 3;

export interface Plan extends AsyncDisposable {
  readonly steps: readonly Step[];
  /** They stop the apply. */
  readonly refusals: readonly Refusal[];
  /** They are written with markers, and reported. */
  readonly marked: readonly Refusal[];
}

export interface AttemptsRequest extends GroundOptions {
  readonly home: string;
  readonly checkout: string;
  readonly repo: Repository;
  readonly notes: readonly string[];
  plan(): Promise<Plan>;
  /** What the store records once the steps are in place. `id` names their journal. */
  receiptFor(id: string, outcome: JoinOutcome): ForkChange;
}

export interface Attempted {
  readonly outcome: JoinOutcome;
  /** Present when the change took effect. The caller stores it, then closes the journal. */
  readonly receipt?: ForkChange | undefined;
}

/** One conflict for each path: the last. */
function reported(found: readonly Refusal[]): JoinOutcome["conflicts"] {
  const byPath = new Map(
    found.map(({ path, kind, detail }) => [path, { path: pathText(path), kind, detail }]),
  );
  return [...byPath.values()].sort((a, b) => (a.path < b.path ? -1 : 1));
}

/** Whether the file that a step would add is already there, unseen because it is ignored. */
async function isInPlace(root: string, { path, hash, after }: Step): Promise<boolean> {
  const raw = await rawIdOf(hash, onDisk(root, path));
  let same = false;
  if (raw) await after?.provide(async (content) => void (same = (await hashContent(hash, content)) === raw));
  return same;
}

export async function attempt(request: AttemptsRequest): Promise<Attempted> {
  const { home, checkout, repo, notes } = request;
  const leftBehind: string[] = [];
  for (let count = 1; ; count++) {
    await using plan = await request.plan();
    const ground = surveyGround(repo.root, plan.steps, request);
    const blocked: Refusal[] = [];
    const steps: Step[] = [];
    for (const step of plan.steps) {
      const obstacle = ground.blocked.get(step.path);
      if (obstacle === undefined) steps.push(step);
      else if (obstacle !== step.path || !(await isInPlace(repo.root, step))) {
        const detail = `${pathText(step.path)} cannot be written: ${pathText(obstacle)}, which is ignored or no ordinary file, is in the way.`;
        blocked.push({ path: step.path, kind: "in-the-way", detail });
      }
    }
    if (blocked.length + plan.refusals.length > 0) {
      const conflicts = reported([...blocked, ...plan.marked, ...plan.refusals]);
      return { outcome: { status: "conflict", paths: [], conflicts, notes: [...notes, ...leftBehind] } };
    }

    const id = randomBytes(6).toString("hex");
    const status = plan.marked.length > 0 ? "conflict" : steps.length > 0 ? "applied" : "unchanged";
    const paths = steps
      .map(({ path }) => path)
      .sort()
      .map(pathText);
    const outcome: JoinOutcome = { status, paths, conflicts: reported(plan.marked), notes };
    const receipt = request.receiptFor(id, outcome);
    const disturbance =
      steps.length > 0 ? await apply({ home, checkout, repo, id, receipt, ground, steps }) : undefined;
    if (!disturbance) return { outcome, receipt };
    leftBehind.push(...disturbance.kept.map(({ note }) => note));
    if (count === ATTEMPTS || disturbance.kept.some(({ stranded }) => stranded)) {
      return {
        outcome: held(`${pathText(disturbance.path)} kept changing while it was being written.`, [
          ...notes,
          ...leftBehind,
        ]),
      };
    }
  }
}
