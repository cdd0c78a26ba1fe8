#!/usr/bin/env bash
# Checks the dashboard's formatting, lints and types. Run .ci/install/dashboard.sh first.
set -euo pipefail

export NODE_PATH=${ANYY_TEST_TOOLS:-$HOME/.cache/anyy-test-tools}/dashboard/node_modules
PATH=$NODE_PATH/.bin:$PATH
cd "$(dirname "$0")/../../crates/anyy-dashboard"

prettier --check assets rpc.d.ts
eslint --max-warnings 0 assets
tsc
