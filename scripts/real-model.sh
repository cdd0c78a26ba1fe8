#!/usr/bin/env bash
# Runs Anyy against a real model on the CPU: it reads a file, then proposes one that is approved, applied and undone.
#
#   scripts/real-model.sh PATH_TO_ANYY [PROVIDER]
#
# PROVIDER is llamacpp (the default), anthropic or openai-responses; llama.cpp serves all three formats. The first run
# downloads 3.4 GB into REAL_MODEL_DIR. It needs python3, and llama-server on the PATH or micromamba to install it.
# REAL_MODEL_THREADS limits the threads that it uses.
set -euo pipefail

anyy=$(realpath "${1:?usage: $0 PATH_TO_ANYY [PROVIDER]}")
provider=${2:-llamacpp}
here=$(cd "$(dirname "$0")/real-model" && pwd)
cache=${REAL_MODEL_DIR:-$HOME/.cache/anyy-real-model}
weights=$cache/smollm2-1.7b.gguf
PATH=$PATH:$cache/llama/bin

mkdir -p "$cache"
command -v llama-server >/dev/null || micromamba create -q -y -p "$cache/llama" -c conda-forge 'llama.cpp=*=cpu*'
if [ ! -f "$weights" ]; then
    python3 -m venv "$cache/venv"
    "$cache/venv/bin/pip" install -q gguf huggingface_hub numpy
    "$cache/venv/bin/hf" download HuggingFaceTB/SmolLM2-1.7B-Instruct --local-dir "$cache/hf" \
        model.safetensors config.json tokenizer.json tokenizer_config.json
    "$cache/venv/bin/python" "$here/convert.py" "$cache/hf" "$weights.part"
    mv "$weights.part" "$weights"
fi

scratch=$(mktemp -d)
isolated() { env -i PATH="$PATH" HOME="$scratch" ANYY_TOOL_RESULTS_DIR="$scratch/results" ANYY_DISCOVERY_URLS= "$@"; }
fail() { echo "FAILED: $1" >&2; exit 1; }

# Shows and runs an Anyy command, which must exit with the status given first.
step() {
    local expected=$1 status=0
    shift
    echo
    printf '$ anyy'
    for word; do [[ $word == *' '* ]] && word="\"$word\""; printf ' %s' "$word"; done
    echo
    isolated "$anyy" "$@" </dev/null 2>&1 | tee "$scratch/output" || status=$?
    [ "$status" = "$expected" ] || fail "exit status $status, not $expected"
}

port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
env -i PATH="$PATH" llama-server --model "$weights" --alias smollm2 --port "$port" --ctx-size 4096 --parallel 1 \
    --threads "${REAL_MODEL_THREADS:--1}" --temp 0 --n-predict 200 \
    --jinja --chat-template-file "$here/template.jinja" >"$cache/server.log" 2>&1 &
server=$!
trap 'isolated "$anyy" gateway stop >/dev/null 2>&1 || true; kill "$server"; rm -rf "$scratch"' EXIT
until curl -fs --noproxy '*' "http://127.0.0.1:$port/health" >/dev/null; do
    kill -0 "$server" || fail "llama-server stopped; see $cache/server.log"
    sleep 1
done

mkdir "$scratch/work"
cd "$scratch/work"
echo "The spare key is under the blue flowerpot." >notes.txt
step 0 setup --provider "$provider" --base-url "http://127.0.0.1:$port/v1"

# Given a bare name, this small model makes up a directory for it.
step 0 run --toolsets file "Read the file ./notes.txt and tell me where the spare key is."
grep -qi flowerpot "$scratch/output" || fail "the answer is not from the file"

step 3 run --toolsets file "Write a file named ./shopping.txt with the content: eggs and milk"
[ ! -e shopping.txt ] || fail "the file was written before it was approved"
approval=$(isolated "$anyy" approvals list --json | python3 -c 'import json, sys; print(json.load(sys.stdin)[0]["id"])')
step 0 approvals approve "$approval"
grep -qi eggs shopping.txt || fail "the approved file is not there"

step 0 undo
[ ! -e shopping.txt ] || fail "undo left the file"
printf '\nPASSED\n'
