/** A long run of blocks, each laid out only when it is on screen. Indexes may be negative. */
export interface Blocks {
  readonly first: number;
  readonly end: number;
  /** At least one line. */
  lines(index: number, width: number): readonly string[];
}

interface Place {
  readonly block: number;
  readonly line: number;
}

/** A window onto blocks. Its work depends on its own height, never on their number. */
export class Pager {
  readonly #blocks: Blocks;
  /** Its first line. Undefined while it follows the end. */
  #top: Place | undefined;
  readonly #follows: boolean;
  #width = 80;
  #height = 1;

  constructor(blocks: Blocks, follows: boolean) {
    this.#blocks = blocks;
    this.#follows = follows;
    if (!follows) this.toStart();
  }

  get following(): boolean {
    return this.#top === undefined;
  }

  /** The index of the first block on screen. */
  get block(): number {
    return this.#start().block;
  }

  get page(): number {
    return Math.max(1, this.#height - 1);
  }

  get atEnd(): boolean {
    return !isBefore(this.#start(), this.#lastPage());
  }

  toStart(): void {
    this.#top = { block: this.#blocks.first, line: 0 };
  }

  toEnd(): void {
    this.#top = this.#follows ? undefined : this.#lastPage();
  }

  scroll(lines: number): void {
    this.#top = this.#moved(this.#start(), lines);
    if (this.atEnd) this.toEnd();
  }

  render(width: number, height: number): string[] {
    [this.#width, this.#height] = [width, height];
    const start = this.#start();
    const lines: string[] = [];
    for (let block = start.block; block < this.#blocks.end && lines.length < start.line + height; block++)
      lines.push(...this.#blocks.lines(block, width));
    return lines.slice(start.line, start.line + height);
  }

  #start(): Place {
    const last = this.#lastPage();
    const top = this.#top && isBefore(this.#top, last) ? this.#top : last;
    return top.block < this.#blocks.first ? { block: this.#blocks.first, line: 0 } : top;
  }

  #lastPage(): Place {
    return this.#moved({ block: this.#blocks.end, line: 0 }, -this.#height);
  }

  #moved({ block, line }: Place, by: number): Place {
    const { first, end } = this.#blocks;
    const heightOf = (index: number): number => this.#blocks.lines(index, this.#width).length;
    line += by;
    while (line < 0 && block > first) line += heightOf(--block);
    while (block < end && line >= heightOf(block)) line -= heightOf(block++);
    return { block, line: Math.max(0, line) };
  }
}

function isBefore(a: Place, b: Place): boolean {
  return a.block < b.block || (a.block === b.block && a.line < b.line);
}
