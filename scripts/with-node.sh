#!/bin/sh
# Runs a command under a Node that Pi supports, with the project installed and built.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
PATH="$root/.node/bin:$root/.node/node_modules/node/bin:$root/node_modules/.bin:$PATH"
export PATH

if ! node -e 'const [a, b] = process.versions.node.split(".").map(Number); process.exit(a > 22 || (a === 22 && b >= 19) ? 0 : 1)'; then
  echo "Pi needs Node 22.19 or later; fetching Node 24 into .node/" >&2
  rm -rf "$root/.node"
  if command -v micromamba >/dev/null; then
    micromamba create --yes --quiet --prefix "$root/.node" --override-channels --channel conda-forge nodejs=24 >&2
  else
    npm install --prefix "$root/.node" --no-save --no-audit --no-fund node@24 >&2
  fi
  hash -r
fi

installed="$root/node_modules/.installed-lock.json"
if ! cmp -s "$root/package-lock.json" "$installed"; then
  (cd "$root" && npm ci --include=dev --ignore-scripts --no-audit --no-fund >&2)
  cp "$root/package-lock.json" "$installed"
fi

node "$root/scripts/build.js"
exec "$@"
