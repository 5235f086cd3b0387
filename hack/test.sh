#!/usr/bin/env bash
# Usage: hack/test.sh [--all] [TIER...]
#
# By default:  format lint types shell unit contract integration
# --all adds:  demo contract-lab dataplane e2e, which need root or the OpenStack lab, and faults
#
# Every skipped tier is named. Under --all, and for a tier that you name, a skip is a failure.
# A tier on the lab mostly waits, so the tier after it runs meanwhile.
# The lab in $BERTH_OPENSTACK_LAB is used if one runs there; otherwise one is started and stopped.
set -euo pipefail
# shellcheck source=common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# The lab's tiers come late, so that it starts while the others run, and each before a tier of about its length.
TIERS=(format lint types shell unit contract demo contract-lab dataplane e2e integration faults)
EXTRA_TIERS=(demo contract-lab dataplane e2e faults)

all=false tiers=()
for argument; do
  case $argument in
    --all) all=true ;;
    -h | --help) usage; exit ;;
    *)
      [[ " ${TIERS[*]} " == *" $argument "* ]] ||
        die "there is no tier or option \"$argument\""$'\n'"$(usage)"
      tiers+=("$argument")
      ;;
  esac
done
strict=true
if ((${#tiers[@]} == 0)); then
  tiers=("${TIERS[@]}")
  strict=$all
fi

work=$(mktemp -d)
passed=0 failed=0 summary=() complete=false lab_tier='' lab_tier_job=''

finish() {
  set +e
  trap '' INT TERM
  $complete || record "(cut short)" 0 1 "ended before its last tier"
  [[ -z $lab_tier_job ]] || { kill "$lab_tier_job" 2>/dev/null; wait "$lab_tier_job"; cat "$work/$lab_tier.log"; }
  stop_lab || record "(clean-up)" 0 1 "the lab in $BERTH_OPENSTACK_LAB did not stop"
  rm -rf "$work"
  printf '\n== summary, after %d s\n' "$SECONDS"
  printf '%s\n' "${summary[@]}"
  if [[ -n ${BERTH_TEST_TOTALS:-} ]]; then
    echo "$passed $failed" >"$BERTH_TEST_TOTALS"
  else
    echo "$passed passed, $failed failed"
  fi
  exit $((failed > 0))
}
trap finish EXIT
trap 'exit 1' INT TERM

record() { # tier passed failed remark
  local verdict=ok
  (($2 > 0)) || verdict=skipped
  (($3 == 0)) || verdict=FAILED
  summary+=("$(printf '%-13s %-8s %s' "$1" "$verdict" "$4")")
  passed=$((passed + $2)) failed=$((failed + $3))
}

skip() { # tier reason
  echo "skipped: $2"
  if $strict; then record "$1" 0 1 "skipped: $2"; else record "$1" 0 0 "$2"; fi
}

check() { # tier command...: counts as one test
  local tier=$1 began=$SECONDS bad=0
  shift
  "$@" || bad=1
  record "$tier" $((1 - bad)) "$bad" "$((SECONDS - began)) s"
}

build() {
  [[ -n ${BERTH_BUILT:-} ]] || { tsc --noCheck --declaration false && npm run --silent build:plugin; }
  export BERTH_BUILT=1
}

exec_vitest() { # a project of vitest.config.ts
  exec vitest run --project "$1" --allowOnly=false --reporter=default --reporter=json "--outputFile.json=$work/$1.json"
}

count() { # project vitest's-status
  local report=$work/$1.json good=0 total=0 seconds=0 bad
  if [[ -s $report ]]; then
    read -r good total seconds < <(node -p 'const file = process.argv[1], r = require(file);
      [r.numPassedTests, r.numTotalTests, Math.round((fs.statSync(file).mtimeMs - r.startTime) / 1000)].join(" ")' "$report")
  fi
  # A skipped test counts as failed. So does a run that broke outside any test, or ran none.
  bad=$((total - good))
  ((bad > 0 || ($2 == 0 && good > 0))) || bad=1
  record "$1" "$good" "$bad" "$good of $total tests in $seconds s"
}

suite() {
  local status=0
  build
  (exec_vitest "$1") || status=$?
  count "$1" "$status"
}

begin_lab_suite() {
  build
  exec_vitest "$1" &>"$work/$1.log" &
  lab_tier=$1 lab_tier_job=$!
  echo "runs beside the next tier; its output follows"
}

end_lab_suite() {
  [[ -n $lab_tier_job ]] || return 0
  local status=0
  wait "$lab_tier_job" || status=$?
  lab_tier_job=''
  printf '\n== %s, continued\n' "$lab_tier"
  cat "$work/$lab_tier.log"
  count "$lab_tier" "$status"
}

check_shell() { find hack -name '*.sh' -exec shellcheck --external-sources --source-path=SCRIPTDIR .ci/run {} +; }

why_no_kubernetes() { hack/lab/binaries.sh >/dev/null || echo "needs etcd, kube-apiserver and kubectl"; }
why_no_kube_proxy() { hack/lab/binaries.sh kube-controller-manager kube-proxy >/dev/null || echo "needs kube-controller-manager and kube-proxy"; }
why_no_kubelet() { hack/lab/binaries.sh kubelet >/dev/null || echo "needs kubelet"; }
why_no_in_tree() { hack/lab/binaries.sh --in-tree >/dev/null || echo "needs kube-controller-manager 1.25"; }
why_no_gateway() { hash conntrack keepalived socat 2>/dev/null || echo "needs conntrack, keepalived and socat"; }
why_no_ptp() { [[ -x /usr/lib/cni/ptp ]] || echo "needs containernetworking-plugins"; }
why_no_busybox() { [[ -x /bin/busybox ]] || echo "needs busybox-static"; }
why_no_lab() { lab_is_running || echo "needs the OpenStack lab (hack/lab/openstack.sh install)"; }

# Prints the first reason why a tier cannot run here, or nothing.
why_not() {
  if ! $strict && [[ " ${EXTRA_TIERS[*]} " == *" $1 "* ]]; then
    echo "runs with --all"
    return
  fi
  case $1 in
    shell) command -v shellcheck >/dev/null || echo "needs shellcheck" ;;
    integration | faults) why_no_kubernetes ;;
    dataplane) why_no_dataplane; why_no_gateway; why_no_ptp; why_no_busybox; why_no_kubelet; why_no_kubernetes ;;
    demo) why_no_dataplane; why_no_kubernetes ;;
    contract-lab) why_no_lab ;;
    e2e) why_no_dataplane; why_no_gateway; why_no_ptp; why_no_kubernetes; why_no_kube_proxy; why_no_in_tree; why_no_lab ;;
  esac | sed -n 1p
}

needs_lab() { $strict && [[ " $* " == *" contract-lab "* || " $* " == *" e2e "* ]]; }

install_packages
if needs_lab "${tiers[@]}"; then start_lab; fi
for tier in "${tiers[@]}"; do
  # The demo builds the programs anew.
  if needs_lab "$tier" || [[ $tier == demo ]]; then end_lab_suite; fi
  printf '\n== %s\n' "$tier"
  if needs_lab "$tier"; then await_lab || true; fi
  reason=$(why_not "$tier")
  if [[ -n $reason ]]; then
    skip "$tier" "$reason"
    continue
  fi
  case $tier in
    format | lint | types) check "$tier" npm run --silent "check:$tier" ;;
    shell) check shell check_shell ;;
    demo) check demo hack/demo.sh ;;
    contract-lab | e2e) if [[ $tier == "${tiers[-1]}" ]]; then suite "$tier"; else begin_lab_suite "$tier"; fi ;;
    *) suite "$tier" ;;
  esac
done
end_lab_suite
complete=true
