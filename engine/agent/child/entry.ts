// The extension that every child loads first. It has no tool, and loads neither Effect nor the store.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { thisChild } from "../brief.ts";
import { fallBack } from "./fall-back.ts";
import { guardTools } from "./guards.ts";
import { shapePrompt } from "./instructions.ts";
import { keepAssignment } from "./keep-assignment.ts";
import { Life } from "./life.ts";
import { pinPrompt } from "./pin-prompt.ts";
import { holdBackEarlyRuns } from "./prepare.ts";
import { reportStatus } from "./report-status.ts";
import { runToEnding } from "./settle.ts";

export default async function child(pi: ExtensionAPI): Promise<void> {
  let life = thisChild() as Life | undefined;
  if (!life) await (life = new Life()).listen();
  const { pin, systemPrompt, guards } = life.brief;
  if (pin) pinPrompt(pi, pin);
  if (systemPrompt) shapePrompt(pi, systemPrompt);
  holdBackEarlyRuns(pi, life);
  keepAssignment(pi, life);
  fallBack(pi, life);
  reportStatus(pi, life);
  runToEnding(pi, life);
  guardTools(pi, guards);
}
