#!/usr/bin/env bash
# Sourced by the scripts that take packages from another release of Debian than the machine's.

# The mirror of Debian's main archive in the machine's apt sources.
debian_mirror() {
  local mirror
  # shellcheck disable=SC2016 # apt expands it.
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Identifier: Packages' | sed -n 1p)
  [ -n "$mirror" ] || { echo "apt knows no mirror of Debian; run apt-get update first" >&2 && return 1; }
  echo "$mirror"
}

# Runs apt-get on one release, with lists of its own, so that the machine's packages stay as they are.
# Usage: apt_get_of deb|deb-src RELEASE ARGUMENT...
apt_get_of() (
  local state mirror options
  mirror=$(debian_mirror)
  state=$(mktemp -d)
  trap 'rm -rf "$state"' EXIT
  mkdir -p "$state"/{lists/partial,cache,parts}
  touch "$state/status"
  echo "$1 [arch=amd64 signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $2 main" >"$state/sources.list"
  options=(-qq -o "Dir::Etc::SourceList=$state/sources.list" -o "Dir::Etc::SourceParts=$state/parts"
    -o "Dir::State=$state" -o "Dir::State::Status=$state/status" -o "Dir::Cache=$state/cache")
  apt-get "${options[@]}" update --error-on=any
  apt-get "${options[@]}" "${@:3}"
)
