#!/bin/sh
# Usage: bundle.sh FOLDER OS/ARCH [AGENT_ARCH...]
# Puts lotse for one platform into a folder, and beside it the Linux agents that it cannot be itself.
# The Makefile runs it, and sets the build flags.
set -eu
folder=$1 platform=$2
shift 2

# put OS/ARCH NAME. Each platform is built at a path of its own, so it is linked once for all bundles.
# The version from Git lets lotse refuse an agent that an older bundle left beside it.
put() {
	echo "Building $2 for $1" >&2
	GOOS=${1%/*} GOARCH=${1#*/} go build -buildvcs=auto -ldflags "$GO_LDFLAGS" -o "bin/$1/lotse" .
	mkdir -p "$folder"
	install -m 755 "bin/$1/lotse" "$folder/$2"
}

for arch in "$@"; do
	case $arch in
	amd64 | arm64) ;;
	*) echo "AGENTS names $arch, which no server has: choose amd64, arm64 or both" >&2 && exit 2 ;;
	esac
done

case $platform in
windows/*) put "$platform" lotse.exe ;;
*) put "$platform" lotse ;;
esac
for arch in "$@"; do
	[ "$platform" = "linux/$arch" ] || put "linux/$arch" "lotse-linux-$arch"
done
