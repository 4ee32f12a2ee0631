#!/usr/bin/env bash
# One step of a CI job: run an agent on a prompt, and leave the record of it in provevi-record/.
#
#   ci.sh claude-code|codex PROMPT
set -euo pipefail
agent=$1 prompt=$2

# The store holds its keys, so it stays out of what the job uploads.
export PROVEVI_HOME=${PROVEVI_HOME:-$(mktemp -d)}

start() {
    case $agent in
        claude-code) claude -p "$prompt" --output-format stream-json --verbose ;;
        codex) codex exec --json "$prompt" ;;
    esac
}

# What passes through still has its secrets, so it goes into no log.
status=0
start < /dev/null | provevi record "$agent" --folder . > /dev/null || status=$?

mkdir -p provevi-record
provevi usage --json > provevi-record/usage.json
provevi export --format otlp-json > provevi-record/spans.json
provevi checkpoint > provevi-record/checkpoint.txt
provevi show last || true
exit "$status"
