# shellcheck shell=bash
# Sourced: copies this folder to a scratch one, installs its npm packages there, and enters it.

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp "$here"/*.json "$here"/*.ts "$scratch"
cd "$scratch" || exit
npm install --no-audit --no-fund --loglevel=error >&2
# The conformance suite needs Node 22, which also runs TypeScript as it is.
export PATH="$scratch/node_modules/.bin:$PATH" NODE_NO_WARNINGS=1
