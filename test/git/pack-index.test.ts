import { hash } from "node:crypto";
import { expect, test } from "vitest";
import { SHA1 } from "../../engine/git/object.ts";
import { encodePackIndex, readPackIndex } from "../../engine/git/pack-index.ts";

test.each([
  ["evenly spread", (n) => hash("sha1", `${n}`)],
  ["alike in their first byte", (n) => `7f${hash("sha1", `${n}`).slice(2)}`],
  ["alike in all but their last bytes", (n) => n.toString(16).padStart(40, "c")],
])("a search finds each id and no other, when they are %s", (_, idOf) => {
  const objects = Array.from({ length: 5000 }, (_, at) => ({
    id: idOf(2 * at + 4096),
    offset: 12 + at,
    crc: 0,
  }));
  const data = encodePackIndex(SHA1, objects, Buffer.alloc(20));
  const read = (position, length) => data.subarray(position, position + length);
  const index = readPackIndex({ path: "test.idx", size: data.length, read }, SHA1);
  const offsetOf = (n) => index.offsetOf(Buffer.from(idOf(n), "hex"));
  expect(objects.map((_, at) => offsetOf(2 * at + 4096))).toEqual(objects.map(({ offset }) => offset));
  expect(objects.flatMap((_, at) => offsetOf(2 * at + 4097) ?? [])).toEqual([]);
});
