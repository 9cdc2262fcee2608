import * as fc from "fast-check";
import { executable, gitlink, symlink, text } from "./support.ts";

const upTo = (max) => fc.noBias(fc.nat(max));

/** Three versions of a file whose lines come from `variety` choices, so that diffs have many ties. */
export function editedLines({ variety, length, edits, run }) {
  const lines = (maxLength) => fc.noBias(fc.array(upTo(variety - 1), { maxLength, size: "max" }));
  const splice = fc.tuple(
    upTo(1e6),
    upTo(run),
    fc.oneof(
      lines(run),
      lines(run).map((some) => some.map((n, i) => (i % 7 === 3 ? n : n + variety))),
    ),
  );
  const splices = fc.noBias(fc.array(splice, { minLength: 1, maxLength: edits, size: "max" }));
  const apply = (from, steps) =>
    steps.reduce(
      (now, [at, removed, added]) => now.toSpliced(at % (now.length + 1), removed, ...added),
      from,
    );
  return fc
    .tuple(lines(length), splices, splices, splices, upTo(3), upTo(15), upTo(31))
    .map(([base, shared, ours, theirs, sharing, endings, unended]) => {
      const start = sharing === 0 ? apply(base, shared) : base;
      const files = [base, apply(start, ours), apply(start, theirs)].map((numbers, index) => {
        const newline = endings < 2 || (endings === 2 && index > 0) ? "\r\n" : "\n";
        const content = numbers.map((n) => `\xe9${n}${endings === 3 && n % 2 ? "\r\n" : newline}`).join("");
        return { file: unended < 8 && unended & (1 << index) ? content.slice(0, -newline.length) : content };
      });
      return { base: files[0], ours: files[1], theirs: files[2] };
    });
}

const FOLDERS = ["", "", "a/", "a/", "b/", "c/", "a/s/", "b/s/", "a/s/t/", "d/"];
const NAMES = ["p", "q", "r", "u", "v", "w", "x", "s", "a"];
const path = fc
  .tuple(upTo(FOLDERS.length - 1), upTo(NAMES.length - 1))
  .map(([f, n]) => FOLDERS[f] + NAMES[n]);
const file = fc.tuple(upTo(19), upTo(5), upTo(12)).map(([kind, family, cut]) => {
  if (kind === 0) return symlink(`target${family % 3}`);
  if (kind === 1) return gitlink((family % 3) + 1);
  if (kind === 2) return "";
  if (kind === 3) return `\0${text(`f${family}`)}`;
  const content = text(`f${family}`, kind % 2 ? 20 : 20 - cut);
  return kind === 4 ? executable(content) : content;
});

/** Sets a path, and removes whatever file or folder was in its way. */
function put(files, at, value) {
  for (const other of Object.keys(files))
    if (other.startsWith(`${at}/`) || at.startsWith(`${other}/`)) delete files[other];
  files[at] = value;
}

function rewrite(value, line, count) {
  if (value.id) return gitlink((line % 5) + 1);
  const lines = (value.content ?? value).split("\n");
  const content = lines
    .map((old, at) => (at >= line && at < line + count ? `edit ${count} ${at}` : old))
    .join("\n");
  return value.mode ? { ...value, content } : content;
}

const step = fc.record({
  action: upTo(11),
  pick: upTo(999),
  to: path,
  value: file,
  line: upTo(19),
  count: upTo(7),
});

function applyStep(files, { action, pick, to, value, line, count }) {
  const paths = Object.keys(files);
  const from = paths[pick % paths.length];
  const old = files[from];
  const move = (source, target, content) => {
    delete files[source];
    put(files, target, content);
  };
  if (action < 2 || from === undefined) put(files, to, value);
  else if (action < 5) files[from] = rewrite(old, line, 1);
  else if (action === 5) delete files[from];
  else if (action === 6) move(from, to, old);
  else if (action === 7) move(from, to, rewrite(old, line, count));
  else if (action === 8) put(files, to, rewrite(old, line, count % 3));
  else if (action === 9) files[from] = count < 3 ? value : typeof old === "string" ? executable(old) : old;
  else {
    const folder = from.slice(0, (count % 2 ? from.indexOf("/") : from.lastIndexOf("/")) + 1);
    const inside = Object.entries(files).filter(([name]) => folder && name.startsWith(folder));
    for (const [name] of inside) delete files[name];
    inside.forEach(([name, content], index) => {
      const edited = (pick >> index) % 3 ? content : rewrite(content, line, count);
      put(files, to.slice(0, -1) + name.slice(folder.length), edited);
    });
  }
}

/** A small tree and two series of edits, renames and folder moves, crowded so that they often meet. */
export function editedTrees({ files, steps }) {
  const series = fc.noBias(fc.array(step, { minLength: 1, maxLength: steps, size: "max" }));
  const entries = fc.noBias(fc.array(fc.tuple(path, file), { minLength: 1, maxLength: files, size: "max" }));
  return fc.tuple(entries, series, series).map(([start, ours, theirs]) => {
    const base = {};
    for (const [at, value] of start) put(base, at, value);
    const edits = (list) => {
      const now = { ...base };
      for (const each of list) applyStep(now, each);
      return { ...Object.fromEntries(Object.keys(base).map((name) => [name, null])), ...now };
    };
    return { base, ours: edits(ours), theirs: edits(theirs) };
  });
}

/**
 * One side moves and copies look-alike files among many folders, and the other edits or adds a few.
 * Most of these merge cleanly, so the result shows which of several equal renames was picked.
 */
export function ambiguousRenames({ files, folders }) {
  const place = fc
    .tuple(upTo(folders), upTo(2), upTo(5))
    .map(([folder, depth, name]) => `d${folder}/${depth ? "" : "s/"}n${name}`);
  const content = fc
    .tuple(upTo(2), upTo(11), upTo(5))
    .map(([family, line, count]) => rewrite(text(`f${family}`), line + 2, count));
  const entry = fc.record({
    from: place,
    to: place,
    copy: place,
    content,
    fate: upTo(9),
    other: upTo(11),
    line: upTo(11),
    count: upTo(9),
  });
  return fc.noBias(fc.array(entry, { minLength: 2, maxLength: files, size: "max" })).map((entries) => {
    const [base, ours, theirs] = [{}, {}, {}];
    for (const { from, to, copy, content, fate, other, line, count } of entries) {
      if (from in base) continue;
      base[from] = content;
      if (other < 3) theirs[from] = `${content}more ${from}\n`;
      if (other === 3 && count === 0) theirs[`${from}.new`] = "new\n";
      if (fate === 0) continue;
      const moved = fate < 4 ? content : rewrite(content, line + 2, count);
      ours[from] = null;
      ours[fate % 2 ? `new-${to}` : `new-${from}`] = moved;
      if (fate % 3 === 0) ours[`new-${copy}`] = moved;
    }
    const unnest = (edits) =>
      Object.fromEntries(
        Object.entries(edits).map(([name, value]) => [name.replace(/^new-(d\d*[05]\/)/, "all/$1"), value]),
      );
    return { base, ours: unnest(ours), theirs };
  });
}
