// What no tuning can remove on this machine, given that we watch no files and sync all that we write.
import {
  closeSync,
  fsyncSync,
  lstatSync,
  mkdirSync,
  openSync,
  readFileSync,
  writeFileSync,
  writeSync,
} from "node:fs";
import { syncAll } from "../../engine/apply/syncs.ts";
import { onDisk } from "../../engine/git/path.ts";
import { runGit } from "../../engine/git/program.ts";
import { RESET } from "./contender.ts";
import type { Arena } from "./scenarios.ts";
import { quote } from "./shell.ts";
import { Stopwatch, type Timing } from "./timing.ts";

export async function measureFloors(
  { ours, shell, pick, slowRounds }: Arena,
  folder: string,
): Promise<Record<string, Timing>> {
  await shell.run(`cd ${quote(ours.root)}; ${RESET}`);
  const watch = new Stopwatch();
  const tracked = runGit(ours.root, ["ls-files", "-z"]).toString("latin1").split("\0").slice(0, -1);
  const files = tracked.map((path) => onDisk(ours.root, path));
  const contents = pick(1000).map((path) => readFileSync(onDisk(ours.root, path)));
  writeFileSync(`${folder}/empty.js`, "");
  for (let round = 0; round <= slowRounds; round++) {
    const place = `${folder}/floors-${round}`;
    mkdirSync(place);
    await shell.run("sync");
    await watch.time("start Node", () => shell.run(`${quote(process.execPath)} ${quote(folder)}/empty.js`));
    await watch.time("lstat every file, one thread", async () =>
      files.forEach((file) => lstatSync(file, { throwIfNoEntry: false })),
    );
    await watch.time("write and sync one small file", async () => {
      const fd = openSync(`${place}/one`, "w");
      writeSync(fd, "one");
      fsyncSync(fd);
      closeSync(fd);
    });
    await watch.time(`write and sync ${contents.length} files`, () => {
      contents.forEach((content, at) => writeFileSync(`${place}/${at}`, content));
      return syncAll(contents.map((_, at) => `${place}/${at}`));
    });
  }
  return watch.timings();
}
