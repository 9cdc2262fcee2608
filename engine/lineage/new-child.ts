import { randomBytes } from "node:crypto";
import { thisProcess } from "../platform/process.ts";
import type { Child } from "./child.ts";

export function newChildId(): string {
  return randomBytes(6).toString("hex");
}

/** The record of a child that is about to be made. Store it before creating anything else. */
export function newChild(
  plan: Pick<Child, "name" | "origin" | "mode" | "parentCwd" | "agent"> & { id?: string },
): Child {
  const now = Date.now();
  return {
    ...plan,
    id: plan.id ?? newChildId(),
    state: "forking",
    createdAt: now,
    updatedAt: now,
    creator: thisProcess(),
    cwd: plan.parentCwd,
  };
}

export function isChildId(text: string): boolean {
  return /^[0-9a-f]{12}$/.test(text);
}
