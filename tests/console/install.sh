#!/usr/bin/env bash
# Installs Chromium and its driver for the console's test. CHROMIUM may name a browser to use instead.
set -euo pipefail
cd "$(dirname "$0")"

has() { command -v "$1" >/dev/null; }

as_root() {
  if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi
}

retry() { "$@" || { sleep 5 && "$@"; } || { sleep 20 && "$@"; }; }

if ! has "${CHROMIUM:-chromium}"; then
  if ! has apt-get; then
    echo "The console's test needs Chromium or Chrome. Set CHROMIUM to its full path." >&2
    exit 1
  fi
  echo "Installing chromium with apt-get."
  # One source that cannot be reached need not stop the installation.
  as_root apt-get update -qq || true
  retry as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --yes --no-install-recommends chromium fonts-dejavu-core
fi

# A copy of the list marks its installation as complete.
if ! cmp -s package-lock.json node_modules/installed.json; then
  retry npm ci --ignore-scripts --no-audit --no-fund
  cp package-lock.json node_modules/installed.json
fi
