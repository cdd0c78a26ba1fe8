#!/usr/bin/env bash
# Installs the manuals that crates/anyy/tests/personal reads as real web pages and a real PDF.
set -euo pipefail

packages=(bzip2-doc libffi-dev libtasn1-doc)
if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}"
fi
