// What /replicas shows of the chosen copy: its transcript, or its diff.
import type { Theme } from "@earendil-works/pi-coding-agent";
import type { Changes } from "../../../engine/join/changes.ts";
import { diffBlocks } from "./diff-blocks.ts";
import { drawn, painted, paragraph } from "./lines.ts";
import { doing, markOf } from "./marks.ts";
import { outcomeLines } from "./outcome.ts";
import { type Blocks, Pager } from "./pager.ts";
import type { Entry } from "./roster.ts";
import { TranscriptBlocks } from "./transcript-blocks.ts";

export class Pane {
  readonly #theme: Theme;
  readonly #transcript: TranscriptBlocks;
  readonly #transcriptPager: Pager;
  #diff: { blocks: Blocks; pager: Pager } | undefined;
  #verdict: { of: Entry["child"]; lines: ReturnType<typeof drawn> } | undefined;

  constructor(theme: Theme, { child }: Entry, folder: string) {
    this.#theme = theme;
    this.#transcript = new TranscriptBlocks(theme, folder, child.agent.task);
    this.#transcriptPager = new Pager(this.#transcript, true);
  }

  get showsDiff(): boolean {
    return this.#diff !== undefined;
  }

  get pager(): Pager {
    return this.#diff?.pager ?? this.#transcriptPager;
  }

  async showDiff(changes: Changes): Promise<void> {
    const blocks = await diffBlocks(this.#theme, changes);
    this.#diff = { blocks, pager: new Pager(blocks, false) };
  }

  showTranscript(): void {
    this.#diff = undefined;
  }

  /** Reads on in the direction that the user is heading. Resolves to whether there is more to show. */
  async read(): Promise<boolean> {
    const transcript = this.#transcript;
    const { first, end } = transcript;
    if (this.#transcriptPager.following) await transcript.readNew();
    if (transcript.hasEarlier && this.#transcriptPager.block < transcript.first + 20)
      await transcript.readEarlier();
    return first !== transcript.first || end !== transcript.end;
  }

  invalidate(): void {
    this.#transcript.invalidate();
    this.#verdict = undefined;
  }

  render(
    { child, row }: Entry,
    quietMs: number,
    width: number,
    height: number,
  ): { lines: string[]; label: string } {
    const theme = this.#theme;
    const { symbol, color, word } = markOf(child.state, row, quietMs);
    if (this.#verdict?.of !== child) {
      const lines = drawn((room) => [
        ...(child.agent.ending?.error
          ? painted(theme, "muted", paragraph(child.agent.ending.error, room))
          : []),
        ...(child.outcome ? outcomeLines(theme, child.outcome, room, true) : []),
      ]);
      this.#verdict = { of: child, lines };
    }
    const status = `${theme.fg(color, `${symbol} ${word}`)} ${theme.fg("muted", doing(child.state, row))}`;
    const ending = ["", status, ...this.#verdict.lines.render(width)];
    this.#transcript.ending = () => ending;
    const lines = this.pager.render(width, height);
    if (!this.#diff)
      return { lines, label: this.pager.following ? "transcript" : "transcript · End to follow" };
    const percent = this.pager.atEnd ? 100 : Math.floor((this.pager.block / this.#diff.blocks.end) * 100);
    return { lines, label: `diff ${percent}%` };
  }
}
