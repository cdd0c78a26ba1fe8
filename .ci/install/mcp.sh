#!/usr/bin/env bash
# Installs the real MCP servers, the conformance suite and the browser that crates/anyy/tests/mcp runs.
set -euo pipefail

tools=${ANYY_TEST_TOOLS:-$HOME/.cache/anyy-test-tools}
dir=$tools/mcp
npm_packages=(
  @modelcontextprotocol/conformance@0.1.16
  @modelcontextprotocol/server-everything@2026.8.31
  @playwright/mcp@0.0.88
)
python_package=mcp-server-time==2026.10.19
wanted="${npm_packages[*]} $python_package"

if ! command -v chromium >/dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq chromium
fi

if [[ -f $dir/installed && $(<"$dir/installed") == "$wanted" ]]; then
  exit 0
fi
mkdir -p "$dir" "$tools/bin"

# The conformance suite needs Node 22. The tests put this folder first on the servers' PATH.
mkdir -p "$dir/node/bin"
if [[ $(node -p 'parseInt(process.versions.node) >= 22' 2>/dev/null) == true ]]; then
  ln -sf "$(command -v node)" "$dir/node/bin/node"
elif [[ ! -x $dir/node/bin/node ]]; then
  rm -rf "$dir/node"
  micromamba create -y -q -p "$dir/node" -c conda-forge 'nodejs=22'
fi

PATH=$dir/node/bin:$PATH npm install --prefix "$dir" --no-audit --no-fund --ignore-scripts --loglevel error \
  "${npm_packages[@]}"

python3 -m venv "$dir/python"
"$dir/python/bin/pip" install -q --disable-pip-version-check "$python_package"
ln -sf "$dir/python/bin/mcp-server-time" "$tools/bin/mcp-server-time"

echo "$wanted" >"$dir/installed"
