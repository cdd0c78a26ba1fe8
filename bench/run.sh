#!/usr/bin/env bash
# Reproduces docs/performance.md in DIR (default: target/bench), installing the peers there first. Linux only.
# Needs cargo, npm, python3, git, iproute2, ripgrep and Dovecot.
set -euo pipefail
cd "$(dirname "$0")/.."
mkdir -p "${1:-target/bench}"
dir=$(cd "${1:-target/bench}" && pwd)

cargo build --release --locked -p anyy
anyy=${CARGO_TARGET_DIR:-$PWD/target}/release/anyy

[[ -d $dir/codex ]] || npm install --prefix "$dir/codex" @openai/codex@0.177.4
if [[ ! -x $dir/hermes/bin/hermes ]]; then
  python3 -m venv "$dir/hermes"
  "$dir/hermes/bin/pip" install -q hermes-agent==0.19.0
fi
[[ -x $dir/zeroclaw/bin/zeroclaw ]] || CARGO_PROFILE_RELEASE_LTO=off CARGO_PROFILE_RELEASE_CODEGEN_UNITS=16 \
  cargo install zeroclaw --version 0.8.7 --locked --ignore-rust-version --no-default-features \
  --features agent-runtime,gateway --root "$dir/zeroclaw"

agents=(
  --agent "anyy=$anyy"
  --agent "zeroclaw=$dir/zeroclaw/bin/zeroclaw"
  --agent "codex=$(find "$dir/codex" -type f -name codex -perm -u+x -print -quit)"
  --agent "hermes=$dir/hermes/bin/hermes"
)
{
  for _ in 1 2 3; do python3 bench/compare.py --scratch "$dir" "${agents[@]}" cold reads shells; done
  python3 bench/compare.py --scratch "$dir" "${agents[@]}" prompt growth flood daemon
} >"$dir/results.jsonl"
python3 bench/report.py "$dir/results.jsonl" --chart "$dir/performance.svg"

for area in load surfaces shell mcp dashboard terminal channels files personal connectors import; do
  python3 "bench/$area.py" --anyy "$anyy"
done
