// The last step of a scan: stores the trees of the folders that changed, and makes their listings.
import { hashObject, type Oid } from "../git/object.ts";
import type { PendingPack } from "../git/pack-writer.ts";
import { childPath, type RepoPath } from "../git/path.ts";
import { Tree } from "../git/tree-object.ts";
import { encodeTree, Mode } from "../git/tree.ts";
import type { ScanContext } from "./entries.ts";
import { Flag } from "./flags.ts";
import { encodeListing, type Entry, Listing } from "./listing.ts";
import type { Amendment, Draft, Surveyed } from "./survey.ts";

export interface TreeWriter {
  /** The new listings so far. Of two for one folder, the later stands. */
  readonly made: readonly Listing[];
  /** Call once every file at or beneath the folder has its ids. */
  finish(folder: Surveyed, vanished?: ReadonlySet<Entry>): Listing;
  /** Adds a listing whose tree is already held. */
  keep(listing: Listing): Listing;
}

export function treeWriter({ isHeld }: ScanContext, pack: PendingPack): TreeWriter {
  const made: Listing[] = [];

  function store(folder: RepoPath, data: Buffer): Oid {
    const tree = hashObject(pack.hash, "tree", data);
    return isHeld(folder, tree) ? tree : pack.write("tree", data, tree);
  }

  function listAfresh(head: Draft["head"], all: readonly Entry[], vanished?: ReadonlySet<Entry>): Listing {
    const { folder, context, ignoreRules, conversionRules, stat } = head;
    const entries = all.filter((entry) => !vanished?.has(entry));
    const stored = entries.filter(({ mode }) => mode !== 0);
    const tree = stored.length === 0 && folder !== "" ? "" : store(folder, encodeTree(stored));
    const volatile = entries.length < all.length || entries.some(({ flags }) => flags & Flag.hidden);
    const flags = head.flags | (volatile ? Flag.volatile : 0);
    return encodeListing(
      pack.hash,
      { folder, context, ignoreRules, conversionRules, tree, stat, flags },
      entries,
    );
  }

  function listAmended({ old, entries }: Amendment, vanished?: ReadonlySet<Entry>): Listing {
    const changed = [...entries.values()];
    if (
      old.tree === "" ||
      changed.some((entry) => entry.mode === 0 || entry.flags & Flag.hidden || vanished?.has(entry))
    ) {
      return listAfresh(
        old,
        old.entries().map((entry, index) => entries.get(index) ?? entry),
        vanished,
      );
    }
    const data = Tree.read(pack, old.tree).with(new Map(changed.map((entry) => [entry.name, entry])));
    return old.with(entries, store(old.folder, data));
  }

  function finish(node: Surveyed, vanished?: ReadonlySet<Entry>): Listing {
    if (node instanceof Listing) return node;
    const { folder } = "old" in node ? node.old : node.head;
    for (const entry of node.entries.values()) {
      const inner =
        entry.flags & Flag.listed ? node.subfolders.get(childPath(folder, entry.name)) : undefined;
      if (!inner) continue;
      entry.id = finish(inner, vanished).tree;
      entry.mode = entry.id === "" ? 0 : Mode.folder;
    }
    return keep("old" in node ? listAmended(node, vanished) : listAfresh(node.head, node.entries, vanished));
  }

  function keep(listing: Listing): Listing {
    made.push(listing);
    return listing;
  }

  return { made, finish, keep };
}
