#!/usr/bin/env bash
# Installs the programs that the shell tests run, and the SSH server through which they reach a host.
set -euo pipefail

missing=()
for package in curl git perl procps python3 openssh-client openssh-server; do
  dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
done
if ((${#missing[@]})); then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
fi
