#!/usr/bin/env bash
# Packs the Helm 4 plugin with a binary inside, into the current folder, and prints the archive's name.
set -euo pipefail

if [ $# != 2 ] || [ ! -f "$1" ]; then
  echo "Usage: $0 BINARY TARGET, such as: $0 target/release/certwire x86_64-unknown-linux-gnu" >&2
  exit 2
fi
binary=$1 target=$2
here=$(dirname "$0")
program=certwire
if [[ $binary = *.exe ]]; then program=certwire.exe; fi
version=$(sed -n 's/^version: //p' "$here/plugin.yaml")
# Helm takes what stands before the version for the name of the folder inside.
archive=certwire-$version-helm-$target.tgz

staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
mkdir "$staging/certwire"
install -m 755 "$binary" "$staging/certwire/$program"
cp "$here/../../LICENSE" "$staging/certwire"
sed "s|command: certwire\$|command: \${HELM_PLUGIN_DIR}/$program|" "$here/plugin.yaml" >"$staging/certwire/plugin.yaml"
tar -czf "$archive" -C "$staging" certwire
echo "$archive"
