import { randomBytes } from "node:crypto";
import { thisProcess } from "../platform/process.ts";
import type { Child } from "./child.ts";

/** The record of a child that is about to be made. Store it before creating anything else. */
export function newChild(plan: Pick<Child, "name" | "origin" | "mode" | "parentCwd" | "agent">): Child {
  const now = Date.now();
  return {
    ...plan,
    id: randomBytes(6).toString("hex"),
    state: "forking",
    createdAt: now,
    updatedAt: now,
    creator: thisProcess(),
    cwd: plan.parentCwd,
  };
}
