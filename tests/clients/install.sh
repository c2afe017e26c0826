#!/usr/bin/env bash
# Installs the drivers that the client tests use, and compiles the Java programs.
# JDBC_JAR may name PostgreSQL's JDBC driver, where there is no Debian package of it.
set -euo pipefail
cd "$(dirname "$0")"

out=../../target/clients
jar=${JDBC_JAR:-/usr/share/java/postgresql.jar}

has() { command -v "$1" >/dev/null; }

as_root() {
  if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi
}

retry() { "$@" || { sleep 5 && "$@"; } || { sleep 20 && "$@"; }; }

missing=()
[ -f "$jar" ] || missing+=(libpostgresql-jdbc-java)
has javac || missing+=(default-jdk-headless)
has npm || missing+=(npm)
python3 -c 'import ensurepip' 2>/dev/null || missing+=(python3-venv)

if [ ${#missing[@]} -gt 0 ]; then
  if ! has apt-get; then
    echo "The client tests need what Debian calls: ${missing[*]}." >&2
    echo "Install that, and set JDBC_JAR to the full path of the JDBC driver." >&2
    exit 1
  fi
  echo "Installing ${missing[*]} with apt-get."
  # One source that cannot be reached need not stop the installation.
  as_root apt-get update -qq || true
  retry as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --yes --no-install-recommends "${missing[@]}"
fi

mkdir -p "$out"
ln -sf "$jar" "$out/postgresql.jar"
javac -Xlint:all -Werror -d "$out/classes" java/*.java

# A copy of each list marks its installation as complete.
if ! cmp -s python/requirements.txt "$out/venv/requirements.txt"; then
  python3 -m venv "$out/venv"
  retry "$out/venv/bin/pip" install --quiet --requirement python/requirements.txt
  cp python/requirements.txt "$out/venv"
fi

if ! cmp -s node/package-lock.json node/node_modules/installed.json; then
  (cd node && retry npm ci --include=dev --ignore-scripts --no-audit --no-fund)
  cp node/package-lock.json node/node_modules/installed.json
fi
