/** The largest file whose content is loaded, to merge it, to show it or to tell whether it was renamed. */
export const MAX_TEXT_BYTES = 32 * 1024 * 1024;

/** The most lines in a file that is merged or shown line by line. */
export const MAX_TEXT_LINES = 1_000_000;

/** The most line comparisons spent on one file: about a second of work. */
export const MAX_DIFF_STEPS = 200_000_000;

/** The most pairs of a deleted and an added file that are compared by content. It is Git's default. */
export const MAX_RENAME_PAIRS = 7000 * 7000;

/** The most content loaded to find one side's renames. */
export const MAX_RENAME_BYTES = 256 * 1024 * 1024;

/** The most comparisons of shared lines spent on one side's renames: a few seconds of work. */
export const MAX_RENAME_STEPS = 1_000_000_000;

/** The most characters of conflicting lines quoted in one conflict. */
export const MAX_EXCERPT_LENGTH = 4000;

/** Thrown when a comparison would pass a limit. The message says what there was too much of. */
export class TooLarge extends Error {}

/** The result of `work`, or the limit that it met. */
export function withinLimits<T>(work: () => T): T | TooLarge {
  try {
    return work();
  } catch (error) {
    if (error instanceof TooLarge) return error;
    throw error;
  }
}
