#!/bin/sh
# For make dist: fills dist/ with an archive for each OS/ARCH given, and their checksums.
set -eu
cd "$(dirname "$0")/.."

version=${VERSION:-$(git describe --tags --always --dirty 2>/dev/null || echo unversioned)}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/dist"

for platform in "$@"; do
	os=${platform%/*} arch=${platform#*/}
	name=octrail_${version}_${os}_$arch
	echo "$name" >&2
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath -ldflags=-s -o "$scratch/$name/octrail" ./cmd/octrail
	cp -R README.md docs deploy "$scratch/$name"
	tar -C "$scratch" -czf "$scratch/dist/$name.tar.gz" "$name"
done

sum=sha256sum
command -v $sum >/dev/null || sum="shasum -a 256" # as on macOS
(cd "$scratch/dist" && $sum octrail_*.tar.gz >SHA256SUMS)
rm -rf dist # only now, so that a failure leaves the last good one
mv "$scratch/dist" dist
cat dist/SHA256SUMS
