// The /replicas screen: what is chosen, and what each key does.
import type { Theme } from "@earendil-works/pi-coding-agent";
import type {
  Component,
  Focusable,
  Input,
  KeyId,
  TUI,
  TuiMouseEvent,
  TuiMouseEventResult,
} from "@earendil-works/pi-tui";
import { toFault } from "../../../engine/fault.ts";
import { childFolder } from "../../../engine/home.ts";
import { counted, inert } from "../../../engine/text.ts";
import { type Actions, canAccept, canUndo, type Reply, type Step } from "./actions.ts";
import { frameLines, keyHints } from "./frame.ts";
import { oneLine, painted, paragraph } from "./lines.ts";
import { isLive, SHORTCUT } from "./marks.ts";
import { Pane } from "./pane.ts";
import type { Entry, Roster } from "./roster.ts";
import { piTui } from "./toolkit.ts";

/** How often the open screen looks for news. It costs one `stat` when there is none. */
const TICK_MS = 250;

interface Surroundings {
  readonly tui: TUI;
  readonly theme: Theme;
  readonly roster: Roster;
  readonly actions: Actions;
  readonly home: string;
  readonly quietMs: number;
  /** For an action that ends after the screen has closed. */
  notify(text: string, level: "info" | "warning"): void;
  stopWatching(): void;
  close(): void;
}

type Key = KeyId | "C" | "G" | "J" | "K";

function isKey(data: string, key: Key): boolean {
  return piTui.matchesKey(data, key.replace(/^[A-Z]$/, (letter) => `shift+${letter.toLowerCase()}`) as KeyId);
}

interface Command {
  readonly key: Key;
  readonly word: string;
  run(): void;
}

/** A held join is the likeliest reason to look, and next a copy that still works. */
function firstChoice(entries: readonly Entry[]): Entry {
  const waits = entries.findLast(({ child }) => child.state === "held" || child.state === "conflict");
  const works = entries.find(({ child }) => isLive(child.state));
  return (waits?.child.state === "held" ? waits : (works ?? waits ?? entries.at(-1))) as Entry;
}

export class Browser implements Component, Focusable {
  focused = false;
  readonly #with: Surroundings;
  readonly #clock = setInterval(() => void this.#refresh(), TICK_MS).unref();
  /** The copies that a step is running on. */
  readonly #busy = new Set<string>();
  #entries: readonly Entry[];
  #chosen: Entry;
  #pane: Pane;
  #reply: Reply | undefined;
  #input: Input | undefined;
  #refreshing = false;
  #closed = false;

  constructor(surroundings: Surroundings) {
    this.#with = surroundings;
    this.#entries = surroundings.roster.entries();
    this.#chosen = firstChoice(this.#entries);
    this.#pane = this.#newPane();
    void this.#refresh();
  }

  dispose(): void {
    this.#closed = true;
    clearInterval(this.#clock);
    this.#with.stopWatching();
  }

  invalidate(): void {
    this.#pane.invalidate();
  }

  render(width: number): string[] {
    const { theme, quietMs, tui } = this.#with;
    const frame = {
      theme,
      quietMs,
      entries: this.#entries,
      chosen: this.#chosen,
      pane: (columns: number, rows: number) => this.#pane.render(this.#chosen, quietMs, columns, rows),
      footer: (columns: number) => this.#footer(columns),
    };
    return frameLines(frame, width, tui.terminal.rows);
  }

  handleInput(data: string): void {
    const question = this.#reply?.yes;
    if (this.#input) this.#input.handleInput(data);
    else {
      this.#reply = undefined;
      if (!question) this.#press(data);
      else if (isKey(data, "y")) this.#run(question);
    }
    this.#with.tui.requestRender();
  }

  handleMouse({ wheelDelta }: TuiMouseEvent): TuiMouseEventResult | undefined {
    if (!wheelDelta) return undefined;
    this.#pane.pager.scroll(wheelDelta);
    this.#with.tui.requestRender();
    return { handled: true };
  }

  #press(data: string): void {
    const { pager } = this.#pane;
    const is = (...keys: Key[]): boolean => keys.some((key) => isKey(data, key));
    if (is("up", "k")) this.#choose(-1);
    else if (is("down", "j")) this.#choose(1);
    else if (is("shift+up", "K")) pager.scroll(-1);
    else if (is("shift+down", "J")) pager.scroll(1);
    else if (is("pageUp", "b")) pager.scroll(-pager.page);
    else if (is("pageDown", "space")) pager.scroll(pager.page);
    else if (is("home", "g")) pager.toStart();
    else if (is("end", "G")) pager.toEnd();
    else if (is("escape") && this.#pane.showsDiff) this.#pane.showTranscript();
    else if (is("escape", "q", "ctrl+c", SHORTCUT)) this.#with.close();
    else
      this.#commands()
        .find(({ key }) => is(key))
        ?.run();
    void this.#refresh();
  }

  /** The keys that apply to the chosen copy now. */
  #commands(): Command[] {
    const { actions } = this.#with;
    const { child } = this.#chosen;
    const live = this.#entries.filter((entry) => isLive(entry.child.state));
    const tops = live
      .filter(({ parent }) => !live.some(({ id }) => id === parent))
      .map((entry) => entry.child);
    const below = live.some(({ parent }) => parent === child.id) ? " and the copies below it" : "";
    const when = (applies: unknown, key: Key, word: string, run: () => void): Command[] =>
      applies ? [{ key, word, run }] : [];
    return [
      ...when(child.state === "running", "m", "message", () => this.#compose()),
      ...when(child.fork && !this.#pane.showsDiff, "d", "diff", () => this.#showDiff()),
      ...when(this.#pane.showsDiff, "d", "transcript", () => this.#pane.showTranscript()),
      ...when(canAccept(child), "a", "accept", () => {
        if (child.agent.ending?.outcome === "answered") this.#run(actions.accept(child));
        else this.#reply = actions.acceptUnfinished(child);
      }),
      ...when(canUndo(child), "u", "undo", () => this.#run(actions.undo(child))),
      ...when(
        isLive(child.state),
        "c",
        "cancel",
        () => (this.#reply = actions.cancel([child], child.name + below)),
      ),
      ...when(live.length > 0, "C", "cancel all", () => {
        this.#reply = actions.cancel(tops, counted(live.length, "running copy", "running copies"));
      }),
    ];
  }

  #footer(width: number): readonly string[] {
    const { theme } = this.#with;
    if (this.#input) {
      this.#input.focused = this.focused;
      return [
        ...this.#input.render(width),
        ...keyHints(
          theme,
          [
            ["enter", "send"],
            ["esc", "back"],
          ],
          width,
        ),
      ];
    }
    const reply = this.#reply
      ? painted(theme, this.#reply.tone, paragraph(this.#reply.text, width).slice(0, 4))
      : [];
    if (this.#reply?.yes)
      return [
        ...reply,
        ...keyHints(
          theme,
          [
            ["y", "yes"],
            ["n", "no"],
          ],
          width,
        ),
      ];
    const commands = this.#commands().map(({ key, word }) => [key, word] as const);
    const leave = this.#pane.showsDiff ? "back" : "close";
    return [
      ...reply,
      ...keyHints(theme, [["↑↓", "choose"], ["pgup/dn", "scroll"], ...commands, ["esc", leave]], width),
    ];
  }

  #newPane(): Pane {
    return new Pane(this.#with.theme, this.#chosen, childFolder(this.#with.home, this.#chosen.id));
  }

  #choose(by: number): void {
    const next = this.#entries[this.#entries.indexOf(this.#chosen) + by];
    if (!next) return;
    this.#chosen = next;
    this.#pane = this.#newPane();
  }

  #compose(): void {
    const { child } = this.#chosen;
    const input = new piTui.Input({ prompt: this.#with.theme.fg("accent", `To ${oneLine(child.name)}: `) });
    input.onEscape = () => (this.#input = undefined);
    input.onSubmit = (text) => {
      this.#input = undefined;
      if (text.trim()) this.#run(this.#with.actions.send(child, text));
    };
    this.#input = input;
  }

  #showDiff(): void {
    const [pane, { child }] = [this.#pane, this.#chosen];
    const run = async (): Promise<undefined> =>
      void (await pane.showDiff(await this.#with.actions.diff(child)));
    this.#run({ doing: "Reading its changes…", run });
  }

  /** One step at a time on a copy, so that a key pressed twice acts once. */
  #run({ doing, run }: Step): void {
    const { id, child } = this.#chosen;
    if (this.#busy.has(id))
      return void (this.#reply = { text: `Still busy with ${child.name}.`, tone: "muted" });
    this.#busy.add(id);
    const waiting: Reply = { text: doing, tone: "muted" };
    this.#reply = waiting;
    void run()
      .then(async (reply) => (await this.#load(), reply))
      .catch((error): Reply => ({ text: toFault(error).message, tone: "error" }))
      .then((reply) => {
        this.#busy.delete(id);
        // A question must not catch a key that was meant for something else.
        const unasked = reply?.yes && (this.#closed || this.#reply !== waiting);
        const said = unasked
          ? { tone: reply.tone, text: `${child.name} was not joined. Accept it again to see why.` }
          : reply;
        if (this.#closed)
          return said && this.#with.notify(inert(said.text), said.tone === "success" ? "info" : "warning");
        if (!this.#reply?.yes) this.#reply = said;
        this.#with.tui.requestRender();
      });
  }

  async #load(): Promise<void> {
    if (this.#closed) return;
    await this.#with.roster.load();
    this.#takeEntries();
  }

  #takeEntries(): void {
    const entries = this.#with.roster.entries();
    const same = entries.find(({ id }) => id === this.#chosen.id);
    // A copy that was pruned meanwhile stays until the user moves off it.
    this.#entries = same ? entries : [...entries, this.#chosen];
    this.#chosen = same ?? this.#chosen;
  }

  async #refresh(): Promise<void> {
    if (this.#refreshing || this.#closed) return;
    this.#refreshing = true;
    const { roster, tui } = this.#with;
    const pane = this.#pane;
    const changing = roster.stale || this.#entries.some(({ child }) => isLive(child.state));
    try {
      if (roster.stale) await roster.load();
      this.#takeEntries();
      if ((await pane.read()) || changing) tui.requestRender();
    } catch (error) {
      this.#reply ??= { text: toFault(error).message, tone: "error" };
      tui.requestRender();
    } finally {
      this.#refreshing = false;
    }
    if (pane !== this.#pane) await this.#refresh();
  }
}
