// The joins and undos of every process, read from their journals. It needs neither Effect nor the store, so
// a session that has no copies of its own can afford to ask.
import { readdir, readFile, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { APPLIED, closedJournalFolder, type Journal } from "../apply/journal.ts";
import { childFolder, journalsFolder } from "../home.ts";

/** A journal may move or be pruned at any moment. */
const namesIn = (folder: string): Promise<string[]> => readdir(folder).catch(() => []);
const changedSince = (path: string, time: number): Promise<boolean> =>
  stat(path).then(
    ({ mtimeMs }) => mtimeMs >= time,
    () => false,
  );

/** The applies that began after `begun` and took effect, less those that were already closed by `closed`. */
export async function recentApplies(home: string, begun: number, closed: number): Promise<Journal[]> {
  const journals: Journal[] = [];
  const collect = async (folder: string): Promise<void> => {
    if (!(await changedSince(folder, closed))) return;
    for (const name of await namesIn(folder)) {
      const file = join(folder, name, APPLIED);
      const text = (await changedSince(file, begun)) && (await readFile(file, "utf8").catch(() => ""));
      if (text) journals.push(JSON.parse(text));
    }
  };
  // Open journals first: one that closes meanwhile is then found with its copy.
  await collect(journalsFolder(home));
  const copies = await namesIn(dirname(childFolder(home, "any")));
  await Promise.all(copies.map((copy) => collect(closedJournalFolder(home, copy, ""))));
  return journals;
}
