#!/usr/bin/env bash
# Installs Anyy in each of the three ways, and tries each copy as an ordinary user. Needs root, on Debian or Ubuntu.
set -euo pipefail
cd "$(dirname "$0")/.."
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}

if command -v anyy >/dev/null; then
  echo "Anyy is installed here, and this test would remove it." >&2
  exit 1
fi
stage=$(mktemp -d)
trap 'dpkg --purge anyy >/dev/null 2>&1; rm -rf "$stage"' EXIT

scripts/package.sh "$stage"
dpkg --install "$stage"/anyy_*.deb
tar -xzf "$stage"/anyy-*.tar.gz -C "$stage" --strip-components 1
cargo install --quiet --locked --git "file://$(git rev-parse --path-format=absolute --git-common-dir)" \
  --rev "$(git rev-parse HEAD)" --root "$stage/cargo" anyy
cp bench/{harness,scripted_model,smoke}.py "$stage"
chmod -R a+rX "$stage"

cd /
for program in /usr/bin/anyy "$stage/bin/anyy" "$stage/cargo/bin/anyy"; do
  setpriv --reuid nobody --regid nogroup --clear-groups env -i /usr/bin/python3 "$stage/smoke.py" --anyy "$program"
done
