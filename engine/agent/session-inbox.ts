// Puts results into the session as messages, exactly once. Pi's queues are never used: Escape drops what
// waits there, while an RPC abort keeps it, and an extension cannot tell which has happened.
import { open } from "node:fs/promises";
import type {
  CustomMessageEntryDraft,
  ExtensionAPI,
  ExtensionContext,
  SessionEntry,
} from "@earendil-works/pi-coding-agent";
import { thisChild } from "./brief.ts";
import { thisInvocation } from "./invocation.ts";
import { entriesSince } from "./transcript.ts";

/** A result that waits is tried again after this long, in case Pi fell idle without an event. */
const RETRY_MS = 10_000;

/** `details.id` identifies it: a session holds one message of a type with that id. */
export type Letter = Omit<CustomMessageEntryDraft, "type"> & { readonly details: { readonly id: string } };

interface Waiting {
  readonly letter: Letter;
  readonly held: () => void;
  /** The session's leaf when the letter was handed to Pi. */
  sentAfter?: { readonly entry: string | undefined } | undefined;
}

export function isLetter(entry: SessionEntry, { customType, details }: Letter): boolean {
  return (
    entry.type === "custom_message" &&
    entry.customType === customType &&
    (entry.details as Letter["details"])?.id === details.id
  );
}

async function flushSession(file: string | undefined): Promise<void> {
  // A session that is not saved, or has been moved, has nothing to flush.
  const handle = file === undefined ? undefined : await open(file).catch(() => undefined);
  await handle?.datasync().finally(() => handle.close());
}

export class SessionInbox {
  readonly #pi: ExtensionAPI;
  readonly #ctx: ExtensionContext;
  readonly #waiting = new Set<Waiting>();
  /** A turn started by us would collide with a prompt from the command line. */
  #promptComing: boolean;
  #timer: NodeJS.Timeout | undefined;
  #wake = (): void => {};
  #closed = false;

  /** `expecting` tells whether results are still to come. `starting` is true while Pi has yet to read its first prompt. */
  constructor(pi: ExtensionAPI, ctx: ExtensionContext, expecting: () => boolean, starting: boolean) {
    this.#pi = pi;
    this.#ctx = ctx;
    this.#promptComing = starting && thisInvocation().hasPrompt;
    pi.on("agent_start", () => void (this.#promptComing = false));
    pi.on("context", () => this.#acknowledge());
    pi.on("turn_end", (event) => (event.outcome === "completed" ? this.#drafts(event.entries) : undefined));
    pi.on("agent_before_settle", async (event) => {
      while (
        this.#isOneShot() &&
        !this.#closed &&
        this.#unsent().length === 0 &&
        expecting() &&
        !event.continue
      ) {
        await new Promise<void>((resolve) => (this.#wake = resolve));
      }
      return this.#drafts(event.entries);
    });
    pi.on("agent_settled", () => {
      this.#acknowledge();
      for (const waiting of this.#waiting) waiting.sentAfter = undefined;
      this.#soon();
    });
    pi.on("session_compact", () => this.#soon());
    pi.on("session_compact_failed", () => this.#soon());
    pi.on("session_tree", () => this.#soon());
  }

  /** Resolves once the session holds the letter on disk. Letters posted together share one turn. */
  async post(letter: Letter): Promise<void> {
    const file = this.#ctx.sessionManager.getSessionFile();
    await new Promise<void>((held) => {
      this.#waiting.add({ letter, held });
      this.wake();
      this.#soon();
    });
    await flushSession(file);
  }

  /** Makes a `pi -p` that is being held open ask `expecting` again. */
  wake(): void {
    this.#wake();
  }

  close(): void {
    this.#acknowledge();
    this.#closed = true;
    clearTimeout(this.#timer);
    this.wake();
  }

  /** Such a Pi exits when its run settles, so results must arrive within the run. */
  #isOneShot(): boolean {
    return !this.#closed && !this.#ctx.hasUI && !thisChild();
  }

  #unsent(): Waiting[] {
    return [...this.#waiting].filter(({ sentAfter }) => !sentAfter);
  }

  #take(): Letter[] {
    return this.#unsent().map((waiting) => {
      waiting.sentAfter = { entry: this.#ctx.sessionManager.getLeafId() ?? undefined };
      return waiting.letter;
    });
  }

  /** Pi writes these at once, at the boundary, and then asks the model. */
  #drafts<Draft>(
    earlier: Draft[],
  ): { entries: (Draft | CustomMessageEntryDraft)[]; continue: true } | undefined {
    const letters = this.#closed ? [] : this.#take();
    if (letters.length === 0) return undefined;
    return {
      entries: [...earlier, ...letters.map((letter) => ({ type: "custom_message" as const, ...letter }))],
      continue: true,
    };
  }

  #soon(): void {
    setImmediate(() => this.#sendIfIdle());
  }

  #sendIfIdle(): void {
    clearTimeout(this.#timer);
    if (this.#closed || this.#isOneShot() || this.#unsent().length === 0) return;
    if (this.#promptComing || !this.#ctx.isIdle()) {
      this.#timer = setTimeout(() => {
        this.#promptComing = false;
        this.#sendIfIdle();
      }, RETRY_MS).unref();
      return;
    }
    const letters = this.#take();
    for (const letter of letters) this.#pi.sendMessage(letter, { triggerTurn: letter === letters.at(-1) });
  }

  #acknowledge(): void {
    if (this.#closed) return;
    for (const waiting of this.#waiting) {
      if (!waiting.sentAfter) continue;
      if (
        ![...entriesSince(this.#ctx, waiting.sentAfter.entry)].some((entry) =>
          isLetter(entry, waiting.letter),
        )
      )
        continue;
      this.#waiting.delete(waiting);
      waiting.held();
    }
  }
}
