import type { Content } from "../git/content.ts";
import type { HashFormat, Oid } from "../git/object.ts";
import type { RepoPath } from "../git/path.ts";
import type { StatBlock } from "../snapshot/stat.ts";
import type { Form } from "../snapshot/working-files.ts";

/** Lends a file's new bytes for as long as `use` runs, with their id if it is known. */
export type Provider = (use: (content: Content, raw?: Oid) => Promise<void>) => Promise<void>;

/** The file that was merged, which must still be there. If `racy`, its stat cannot show that. */
export interface Expected {
  readonly raw: Oid;
  readonly stat: StatBlock;
  readonly racy: boolean;
}

/** One file to add, replace or remove. */
export interface Step {
  /** From the checkout's root. */
  readonly path: RepoPath;
  readonly hash: HashFormat;
  readonly before?: Expected | undefined;
  readonly after?: (Form & { readonly provide: Provider }) | undefined;
}

/** Why a path cannot take the copy's change. */
export interface Refusal {
  readonly path: RepoPath;
  readonly kind: string;
  readonly detail: string;
}
