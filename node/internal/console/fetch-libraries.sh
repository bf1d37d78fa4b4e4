#!/bin/sh
# Fills libraries/ with the files that libraries.go lists, and their licences, at the versions in package-lock.json.
set -eu
cd "$(dirname "$0")"
command -v npm >/dev/null || { echo "npm is not on PATH, so the console's libraries cannot be fetched." >&2; exit 1; }

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp package.json package-lock.json "$scratch"
(cd "$scratch" && npm ci --omit=dev --ignore-scripts --no-audit --no-fund --loglevel=error --fetch-retries=0 --fetch-timeout=60000)

map=$scratch/node_modules/maplibre-gl atlas=$scratch/node_modules/world-atlas
rm -f libraries/*
cp "$map/dist/maplibre-gl.mjs" "$map/dist/maplibre-gl-worker.mjs" "$map/dist/maplibre-gl.css" \
	"$atlas/countries-50m.json" "$atlas/countries-10m.json" libraries
cat "$map/LICENSE.txt" "$atlas/LICENSE" >"$scratch/licences.txt"
cp "$scratch/licences.txt" libraries # last, for make goes by it
