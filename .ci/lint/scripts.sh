#!/usr/bin/env bash
# Lints every shell and Python script, and checks the types of the Python that is not a test.
set -euo pipefail

git ls-files -z '*.sh' .ci/run | xargs -0 shellcheck
ruff check --quiet .
git ls-files -z '*.py' ':!crates/*/tests/*' | xargs -0 -r mypy --strict --ignore-missing-imports --cache-dir /dev/null
