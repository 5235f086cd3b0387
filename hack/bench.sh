#!/usr/bin/env bash
# Usage: hack/bench.sh [OPTION...] [NAME...]
#
# Runs the named benchmarks, or all, and prints a table. Exits 1 if a figure misses its goal.
# Use an otherwise idle machine. Some need root, and some a running OpenStack lab in $BERTH_OPENSTACK_LAB.
#
#   --list       name the benchmarks
#   --rounds N   how often the timed parts are repeated (default: 3)
#   --record     keep the figures, for `npm run generate` to put into docs/performance.md
set -euo pipefail
# shellcheck source=common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

[[ ${1:-} != -h && ${1:-} != --help ]] || { usage; exit; }
install_packages
npm run --silent build
exec node --import tsx hack/bench/main.ts "$@"
