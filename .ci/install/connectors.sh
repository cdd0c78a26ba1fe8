#!/usr/bin/env bash
# Installs the servers and programs that the email, calendar, speech and desktop tests run against.
set -euo pipefail

tools=${ANYY_TEST_TOOLS:-$HOME/.cache/anyy-test-tools}
mkdir -p "$tools/bin"

missing=()
for package in dovecot-imapd espeak-ng opus-tools openssl xvfb xterm x11-utils; do
  dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
done
if ((${#missing[@]})); then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
fi

if [[ ! -x $tools/bin/mailpit ]]; then
  micromamba create -y -q -p "$tools/mailpit" -c conda-forge mailpit
  ln -sf "$tools/mailpit/bin/mailpit" "$tools/bin/mailpit"
fi

if [[ ! -x $tools/bin/radicale ]]; then
  python3 -m venv "$tools/radicale"
  "$tools/radicale/bin/pip" install -q 'radicale>=3.3,<4'
  ln -sf "$tools/radicale/bin/radicale" "$tools/bin/radicale"
fi
