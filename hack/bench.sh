#!/usr/bin/env bash
# Usage: hack/bench.sh [--list] [NAME...]
#
# Runs the named benchmarks, or all, and prints a table.
# Exits 1 if a figure misses its target. Use an otherwise idle machine; those of the agents need root,
# and `octavia` and `interfaces` a running OpenStack lab in $BERTH_OPENSTACK_LAB.
set -euo pipefail
# shellcheck source=common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

[[ ${1:-} != -h && ${1:-} != --help ]] || { usage; exit; }
install_packages
npm run --silent build
exec node --import tsx hack/bench/main.ts "$@"
