#!/usr/bin/env bash
# Usage: hack/faults.sh [OPTION...] [SCENARIO...]
#
# Replays each scenario once for every call of berth's and every fault, and prints the count per scenario.
# A SCENARIO is a name or the start of one. Exits 1 on a violation, after a line that replays it.
#
#   --sample N       only N points, spread over the scenarios and the faults; --seed S draws others
#   --match REGEXP   only the points that match
#   --list           print the points and play none
#   --clean          only the runs without a fault
#   --replay POINT   play that point, or a scenario's clean run, and print its calls and berth's log; repeatable
#   --jobs N         processes, each with an API server of its own (default: 1)
#   --lab            the crash-after-create and lost-reply points, on the OpenStack lab in $BERTH_OPENSTACK_LAB
set -euo pipefail
# shellcheck source=common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

[[ ${1:-} != -h && ${1:-} != --help ]] || { usage; exit; }
install_packages
exec node --import tsx test/faults/main.ts "$@"
