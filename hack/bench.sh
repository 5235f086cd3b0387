#!/usr/bin/env bash
# Usage: hack/bench.sh [--list] [NAME...]
#
# Runs the named benchmarks, or all, on a real kube-apiserver and the OpenStack simulator, and prints a table.
# Exits 1 if a figure misses its target. Use an otherwise idle machine; root is not needed.
set -euo pipefail
# shellcheck source=common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

[[ ${1:-} != -h && ${1:-} != --help ]] || { usage; exit; }
install_packages
npm run --silent build
exec node --import tsx hack/bench/main.ts "$@"
