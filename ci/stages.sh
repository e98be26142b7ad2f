#!/usr/bin/env bash
# Sourced by the other scripts here, to show where their time goes.

# Runs a command or a function, and prints how long it took. A failure ends the script, through its `set -e`.
# Usage: stage NAME COMMAND...
stage() {
  local name=$1 start=$SECONDS
  shift
  echo "== $name"
  "$@"
  printf '== %s took %d:%02d\n' "$name" $(((SECONDS - start) / 60)) $(((SECONDS - start) % 60))
}
