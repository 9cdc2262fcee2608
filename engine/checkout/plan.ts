// The plan of a checkout: listings of what it must hold, which become its stat cache as it is filled.
import { childPath, folderOf, foldersAbove } from "../git/path.ts";
import type { Repository } from "../git/repository.ts";
import type { Part } from "../lineage/child.ts";
import { entriesWith, type Scan } from "../snapshot/found.ts";
import type { Included } from "../snapshot/included.ts";
import { Flag } from "../snapshot/flags.ts";
import { encodeListing } from "../snapshot/listing.ts";
import { type SharedListings, shareListings } from "../snapshot/listings.ts";

export interface PartPlan {
  readonly part: Part;
  /** The parent's checkout of this part, whose Git set-up the copy shares. A restore may have none. */
  readonly parent: Pick<Repository, "root" | "gitDir"> | undefined;
  /** Whether the listings describe the parent's files, so that those can be cloned. */
  readonly fromParent: boolean;
  /** One listing for each folder, the root's first. */
  readonly listings: SharedListings;
}

export function planFromScan(
  repo: Repository,
  part: Part,
  scan: Scan,
  included: Included,
  spent?: SharedArrayBuffer,
): PartPlan {
  // Git has no tree for a folder that holds only these, yet the copy needs it.
  const treeless = [
    ...entriesWith(scan.listings, Flag.hidden | Flag.nested).map(({ path }) => path),
    ...included.entries.keys(),
  ];
  const needed = new Set(treeless.flatMap(foldersAbove));
  const withIncluded = new Set([...included.entries.keys()].map(folderOf));
  const listings = scan.listings
    .filter(({ folder, tree }) => tree !== "" || needed.has(folder))
    .map((listing) => {
      if (!withIncluded.has(listing.folder)) return listing;
      const entries = listing
        .entries()
        .map((entry) => included.entries.get(childPath(listing.folder, entry.name)) ?? entry);
      return encodeListing(repo.hash, listing, entries);
    });
  const parent = { root: repo.root, gitDir: repo.gitDir };
  return {
    part,
    parent,
    fromParent: true,
    listings: shareListings([...listings, ...included.listings], spent),
  };
}
