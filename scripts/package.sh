#!/usr/bin/env bash
# Builds a release archive and, where dpkg is installed, a Debian package, in DIR (default: dist).
set -euo pipefail
umask 022

mkdir -p "${1:-dist}"
out=$(cd "${1:-dist}" && pwd)
cd "$(dirname "$0")/.."

cargo build --release --locked -p anyy
binary=${CARGO_TARGET_DIR:-target}/release/anyy
version=$("$binary" --version | cut -d' ' -f2)
name=anyy-$version-$(uname -m)-$(uname -s | tr '[:upper:]' '[:lower:]')

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
root=$stage/$name
share=$root/share
mkdir -p "$root/bin" "$share"/{doc/anyy,bash-completion/completions,zsh/vendor-completions,fish/vendor_completions.d}
install -m 755 "$binary" "$root/bin/anyy"
cp -R README.md README.zh.md CHANGELOG.md docs "$share/doc/anyy"
cp LICENSE "$share/doc/anyy/copyright"
"$binary" completions bash >"$share/bash-completion/completions/anyy"
"$binary" completions zsh >"$share/zsh/vendor-completions/_anyy"
"$binary" completions fish >"$share/fish/vendor_completions.d/anyy.fish"
"$binary" completions --man "$share/man/man1"
gzip -9n "$share"/man/man1/*.1
tar -czf "$out/$name.tar.gz" -C "$stage" "$name"
echo "$out/$name.tar.gz"

command -v dpkg-shlibdeps >/dev/null || exit 0
package=$stage/package
mkdir -p "$package/DEBIAN" "$stage/debian"
mv "$root" "$package/usr"
# dpkg-shlibdeps insists on this file, and reads nothing from it.
touch "$stage/debian/control"
libraries=$(cd "$stage" && dpkg-shlibdeps -O package/usr/bin/anyy 2>/dev/null)
cat >"$package/DEBIAN/control" <<CONTROL
Package: anyy
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: The Anyy contributors
Installed-Size: $(du -sk "$package/usr" | cut -f1)
Depends: ${libraries#shlibs:Depends=}, ca-certificates, tzdata
Suggests: git, openssh-client, espeak-ng
Section: utils
Priority: optional
Description: personal AI agent that shows each change and can undo it
 Anyy lets a language model use your files, shell, mail, calendar and chat apps.
 It asks only when something will change.
CONTROL
deb=$out/anyy_${version}_$(dpkg --print-architecture).deb
dpkg-deb --root-owner-group --build "$package" "$deb" >/dev/null
echo "$deb"
