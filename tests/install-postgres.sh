#!/usr/bin/env bash
# Installs psql and PostgreSQL for the tests, unless both are there already.
set -euo pipefail

has() { command -v "$1" >/dev/null; }

# Debian keeps the server's programs off the PATH.
if has psql && { has postgres || compgen -G '/usr/lib/postgresql/*/bin/postgres' >/dev/null; }; then
  exit 0
fi

as_root() {
  if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi
}

if has apt-get && { [ "$(id -u)" -eq 0 ] || has sudo; }; then
  echo "Installing psql and PostgreSQL with apt-get."
  as_root apt-get update
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install --yes postgresql postgresql-client
elif has brew; then
  echo "Installing psql and PostgreSQL with Homebrew."
  brew install postgresql@15
  brew link --force postgresql@15
else
  echo "The tests need psql and PostgreSQL. Install them with your package manager or from" >&2
  echo "https://www.postgresql.org/download/, and put psql and postgres on the PATH." >&2
  exit 1
fi
