#!/usr/bin/env bash
# Installs the linters for Python and shell scripts.
set -euo pipefail

tools=${ANYY_TEST_TOOLS:-$HOME/.cache/anyy-test-tools}
mkdir -p "$tools/bin"

if [[ ! -x $tools/bin/mypy ]]; then
  python3 -m venv "$tools/lint"
  "$tools/lint/bin/pip" install -q --disable-pip-version-check ruff mypy
  for program in ruff mypy; do ln -sf "$tools/lint/bin/$program" "$tools/bin/$program"; done
fi

if ! command -v shellcheck >/dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq shellcheck
fi
