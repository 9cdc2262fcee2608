import { Fault } from "../../engine/fault.ts";
import { checkName } from "../../engine/replica/name.ts";

/** The name under which this shell's results are stored. */
export const CONSUMER = "replicate";

export const RESULT_MESSAGE = "replicate_result";
export const CHANGE_MESSAGE = "replicate_change";

/** Plain JSON Schema: importing TypeBox would slow Pi's start. */
export const TOOL = {
  name: "replicate",
  label: "Replicate",
  description:
    "Start a copy of yourself on an independent part of the work, in parallel. It has this whole conversation, your tools and your files as they are now. " +
    "Use it once you understand the job and it splits into parts that do not depend on each other: one call per part, and keep a part for yourself. Do not use it for small steps, or only to wait. " +
    "It returns at once. The copy's file changes and its summary reach you by themselves when it finishes, so never poll or sleep: carry on, or end your turn.",
  parameters: {
    type: "object",
    properties: {
      name: { type: "string", description: "Names the task, in lowercase kebab-case, such as fix-login" },
      task: {
        type: "string",
        description: "One bounded task: what to do, what to leave alone, and what to report",
      },
    },
    required: ["name", "task"],
  },
  // A call from a script would be in no transcript, so the copy could not inherit it.
  exposure: "model-only",
} as const;

export function checkRequest(input: unknown): { name: string; task: string } {
  const { name, task } = input as { name: string; task: string };
  checkName(name);
  if (!task.trim())
    throw new Fault("invalid", "The task is empty. Say what the copy should do and what it should report.");
  return { name, task };
}
