#!/usr/bin/env bash
# Usage: hack/soak.sh [--minutes N] [--seed S]
#
# Runs two berth-ccm processes under churn, cloud faults, API server restarts and leader kills, for 20 minutes by default.
# Exits 1 if the checker finds a violation, berth does not settle, or its memory or file descriptors grow.
# A run of under 10 minutes is too short to judge growth. The seed fixes the random draws, but not the timing.
set -euo pipefail
# shellcheck source=common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

[[ ${1:-} != -h && ${1:-} != --help ]] || { usage; exit; }
install_packages
npm run --silent build
exec node --import tsx test/faults/soak/main.ts "$@"
