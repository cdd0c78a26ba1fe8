#!/usr/bin/env bash
# Installs the dashboard's linters and Chromium, and the official packages that check the OpenAI endpoint and traces.
set -euo pipefail

dir=${ANYY_TEST_TOOLS:-$HOME/.cache/anyy-test-tools}/dashboard
npm_packages=(@eslint/js@10.0.1 eslint@10.17.0 globals@17.16.0 prettier@3.10.3 typescript@7.1.2)
python_packages=(openai==3.77.0 opentelemetry-proto==1.46.2)
wanted="${npm_packages[*]} ${python_packages[*]}"

if ! command -v chromium >/dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq chromium
fi

if [[ -f $dir/installed && $(<"$dir/installed") == "$wanted" ]]; then
  exit 0
fi
mkdir -p "$dir"
npm install --prefix "$dir" --no-audit --no-fund --ignore-scripts --loglevel error "${npm_packages[@]}"
python3 -m venv "$dir/python"
"$dir/python/bin/pip" install -q --disable-pip-version-check "${python_packages[@]}"
echo "$wanted" >"$dir/installed"
