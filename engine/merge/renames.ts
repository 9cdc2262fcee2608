// Pairs one side's deleted files with its added ones: equal content first, then a kept name with
// much the same content, then the most similar content. Empty files are never renames.
import { hashObject, type ObjectReader } from "../git/object.ts";
import { folderOf, nameOf, type RepoPath } from "../git/path.ts";
import { isRegular } from "../git/tree.ts";
import { createFolderVotes } from "./folder-votes.ts";
import { MAX_RENAME_PAIRS, TooLarge, withinLimits } from "./limits.ts";
import { createSimilarity, IDENTICAL, type Similarity } from "./similarity.ts";
import type { DeletedFile, File, Moves } from "./survey.ts";

const MIN_SCORE = IDENTICAL * 0.5;
const MIN_SCORE_BY_NAME = IDENTICAL * 0.75;

/** How many deleted files with equal content are searched for one with the added file's name. */
const EQUAL_CANDIDATES = 100;

/** How many similar deleted files stay in the running for each added one. */
const SIMILAR_CANDIDATES = 4;

export interface Renames {
  /** The added file that each renamed file became. */
  readonly files: Map<DeletedFile, File>;
  /** The new name of each folder that the other side added to, or several names that tie. */
  readonly folders: Map<RepoPath, RepoPath[]>;
  /** Deleted files that matter to the merge, but whose search met a limit. */
  readonly undecided: { readonly path: RepoPath; readonly reason: string }[];
}

type Pair = (source: DeletedFile, target: File) => void;

export function findRenames(objects: ObjectReader, moves: Moves): Renames {
  const files = new Map<DeletedFile, File>();
  const taken = new Set<File>();
  const votes = createFolderVotes(moves.removedFolders);
  const pair: Pair = (source, target) => {
    if (files.has(source) || taken.has(target)) return;
    files.set(source, target);
    taken.add(target);
    votes.count(source.path, target.path);
  };
  const empty = hashObject(objects.hash, "blob", Buffer.alloc(0));
  const sources = (): DeletedFile[] => moves.deleted.filter((file) => file.id !== empty && !files.has(file));
  const targets = (): File[] => moves.added.filter((file) => file.id !== empty && !taken.has(file));
  const needed = (): DeletedFile[] => votes.stillNeeded(sources().filter((file) => file.needed));

  pairEqual(sources(), targets(), pair);
  const outcome = withinLimits(() => {
    if (targets().length === 0 || !sources().some((file) => file.needed)) return;
    const similarity = createSimilarity(objects);
    for (const [source, target] of namesakes(sources(), targets(), votes.guess)) {
      if (taken.has(target)) continue;
      if (similarity.against([source], MIN_SCORE_BY_NAME)(target)[0]! >= MIN_SCORE_BY_NAME)
        pair(source, target);
    }
    pairSimilar(needed(), targets(), similarity, pair);
  });
  const undecided =
    outcome instanceof TooLarge ? needed().map(({ path }) => ({ path, reason: outcome.message })) : [];
  return { files, folders: votes.winners(), undecided };
}

function pairEqual(sources: DeletedFile[], targets: File[], pair: Pair): void {
  const content = ({ mode, id }: File): string => (isRegular(mode) ? id : `${mode} ${id}`);
  // Each list is reversed, so that taking one of its first files is cheap.
  const byContent = Map.groupBy(sources.toReversed(), content);
  for (const target of targets) {
    const equals = byContent.get(content(target));
    if (!equals?.length) continue;
    const name = nameOf(target.path);
    const candidates = equals.slice(-EQUAL_CANDIDATES);
    const source = candidates.findLast((file) => nameOf(file.path) === name) ?? candidates.at(-1)!;
    equals.splice(equals.lastIndexOf(source), 1);
    pair(source, target);
  }
}

/** For each needed source, the one target with its name, or the one in the folder where its neighbours went. */
function namesakes(
  sources: DeletedFile[],
  targets: File[],
  guess: (folder: RepoPath) => RepoPath | undefined,
): [DeletedFile, File][] {
  const sourcesByName = Map.groupBy(sources, (file) => nameOf(file.path));
  const targetsByName = Map.groupBy(targets, (file) => nameOf(file.path));
  const targetsByPath = new Map(targets.map((file) => [file.path, file]));
  const guesses = new Map(
    [...new Set(sources.map((file) => folderOf(file.path)))].map((folder) => [folder, guess(folder)]),
  );
  return sources.flatMap((source): [DeletedFile, File][] => {
    const name = nameOf(source.path);
    const alike = targetsByName.get(name);
    if (!source.needed || !alike) return [];
    const folder = guesses.get(folderOf(source.path));
    const isUnique = alike.length === 1 && sourcesByName.get(name)!.length === 1;
    const target = isUnique ? alike[0] : folder && targetsByPath.get(`${folder}/${name}`);
    return target ? [[source, target]] : [];
  });
}

function pairSimilar(sources: DeletedFile[], targets: File[], similarity: Similarity, pair: Pair): void {
  if (sources.length === 0) return;
  if (sources.length * targets.length > MAX_RENAME_PAIRS)
    throw new TooLarge("too many deleted and added files");
  const score = similarity.against(sources, MIN_SCORE);
  const names = sources.map((file) => nameOf(file.path));
  // A rank is the score, with a kept name to break ties.
  const candidates: { rank: number; source: DeletedFile; target: File }[] = [];
  for (const target of targets) {
    const name = nameOf(target.path);
    const scores = score(target);
    const best: typeof candidates = [];
    let worst = 0;
    for (let index = 0; index < sources.length; index++) {
      const rank = 2 * scores[index]! + (names[index] === name ? 1 : 0);
      const isFull = best.length === SIMILAR_CANDIDATES;
      if (isFull && rank <= best[worst]!.rank) continue;
      best[isFull ? worst : best.length] = { rank, source: sources[index]!, target };
      worst = best.reduce((lowest, each, at) => (each.rank < best[lowest]!.rank ? at : lowest), 0);
    }
    candidates.push(...best.filter(({ rank }) => rank >= 2 * MIN_SCORE));
  }
  for (const { source, target } of candidates.sort((a, b) => b.rank - a.rank)) pair(source, target);
}
