#!/usr/bin/env bash
# Installs Hermes and OpenClaw, which make the profiles that the import tests read.
set -euo pipefail

tools=${ANYY_TEST_TOOLS:-$HOME/.cache/anyy-test-tools}

if ! command -v ip >/dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends iproute2
fi

if [[ ! -x $tools/hermes/bin/hermes ]]; then
  python3 -m venv "$tools/hermes"
  "$tools/hermes/bin/pip" install -q hermes-agent==0.19.0
fi

if [[ ! -x $tools/openclaw/bin/openclaw ]]; then
  micromamba create -y -q -p "$tools/openclaw" -c conda-forge 'nodejs>=26.1'
  PATH=$tools/openclaw/bin:$PATH npm install --global --prefix "$tools/openclaw" --no-audit --no-fund openclaw@2026.9.6
fi
