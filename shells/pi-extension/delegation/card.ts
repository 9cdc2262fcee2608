import type { MessageRenderer } from "@earendil-works/pi-coding-agent";
import type { ResultDetails } from "../result-message.ts";
import { resultCard } from "../view/cards.ts";
import { diffstatOf } from "../view/diffstat.ts";

type Details = Pick<ResultDetails, "id" | "outcome" | "spend" | "parentToolCallId"> & {
  readonly name: string;
};

/** A replica's card, folded the same way, around the text that the model reads. */
export const subagentCard: MessageRenderer<Details> = (message, options, theme) => {
  const { details, content } = message;
  // A session may hold results from pi-herdr-agents, which Pi then shows as plain text.
  if (!details?.spend || typeof content !== "string") return undefined;
  const shown: ResultDetails = {
    ...details,
    title: details.name, // The headline says what the first line does.
    summary: content.replace(/^.* finished:\n\n/, ""),
    error: content,
    join: undefined,
    stat: diffstatOf([]),
  };
  return resultCard({ ...message, details: shown }, options, theme);
};
