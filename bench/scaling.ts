// Whether ten times the files, the copies or the past records cost more than ten times the time:
// `node bench/scaling.ts [files | copies | records]`.
import { edit, filePicker } from "./suite/edits.ts";
import { seeded } from "./suite/generate.ts";
import { product } from "./suite/product.ts";
import { openScratch } from "./suite/scratch.ts";
import { Stopwatch, type Timing } from "./suite/timing.ts";

const ROUNDS = 5;

interface Size {
  readonly files: number;
  readonly copies: number;
  readonly records: number;
}

async function measure({ files, copies, records }: Size): Promise<Record<string, Timing>> {
  const random = seeded(1);
  const scratch = await openScratch({ files, random });
  const ours = product(await scratch.clone("project"), `${scratch.folder}/state`, scratch.shell);
  const pick = filePicker(ours.root, random);
  const watch = new Stopwatch();
  const edited = (roots: string[]): string[] => {
    const paths = pick(roots.length);
    roots.forEach((root, at) => edit(root, paths.slice(at, at + 1), "copy", `${at}`));
    return roots;
  };
  try {
    for (let made = 0; made < records; made++) await ours.join(edited(await ours.prepare(1)));
    for (let round = 0; round <= ROUNDS; round++) {
      await watch.time("retire", () => ours.prepare(0, copies));
      const roots = edited(await watch.time("fork", () => ours.prepare(copies)));
      await watch.time("list", () => ours.command("list"));
      await watch.time("join", () => ours.join(roots));
    }
    return watch.timings();
  } finally {
    await ours.close();
    scratch.close();
  }
}

const SMALL: Size = { files: 500, copies: 1, records: 0 };
for (const [what, count] of [
  ["files", 2500],
  ["copies", 16],
  ["records", 100],
] as const) {
  if ((process.argv[2] ?? what) !== what) continue;
  const [few, many] = [
    await measure({ ...SMALL, [what]: count }),
    await measure({ ...SMALL, [what]: 10 * count }),
  ];
  for (const [work, { medianMs }] of Object.entries(few)) {
    const tenfold = many[work]?.medianMs as number;
    console.log(
      `${count} → ${10 * count} ${what}, ${work}: ${medianMs.toFixed(0)} → ${tenfold.toFixed(0)} ms, ${(tenfold / medianMs).toFixed(1)} times`,
    );
  }
}
