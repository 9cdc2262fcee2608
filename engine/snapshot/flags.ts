// What a listing knows of its folder and of each entry, beyond a stat and ids.
export const Flag = {
  /** The sweep compares its stat. */
  watched: 1,
  /** Its stat cannot vouch for its content. On a listing: for the folder's names. */
  racy: 2,
  /** Ignore rules match it or a folder above. It may still be tracked. */
  ignored: 4,
  /** On disk, but no part of the snapshot. */
  leftOut: 8,
  /** In the snapshot, but not on disk: outside a sparse checkout, say. */
  absent: 16,
  /** Its bytes are converted on their way into Git. */
  converted: 32,
  filtered: 64,
  /** `id` is only what Git may see. The real content is in the vault. */
  hidden: 128,
  skipWorktree: 256,
  assumeUnchanged: 512,
  /** A folder with a listing of its own. */
  listed: 1024,
  /** A nested repository, or the place of a submodule. On a listing: a tracked folder with a `.git` in it. */
  nested: 2048,
  /** Brought in by `.worktreeinclude`. `raw` identifies the file that it was copied from. */
  included: 4096,
  /** In the plan of a checkout: still to be written. */
  pending: 8192,
  /** Only on a listing: no stat can show that it still holds. */
  volatile: 16384,
  /** Untouched since a checkout wrote it, so it has no links, owner or attributes of a copy's making. */
  pristine: 32768,
} as const;
