#!/usr/bin/env bash
# Usage: hack/test.sh [--all] [TIER...]
#
# By default:  format lint types shell unit contract integration
# --all adds:  demo contract-lab dataplane install e2e, which need root or the OpenStack lab, and faults
#
# Every skipped tier is named. Under --all, and for a tier that you name, a skip is a failure.
# The tiers on the lab mostly wait, so they run beside the others, and their output comes last.
# The lab in $BERTH_OPENSTACK_LAB is used if one runs there; otherwise one is started and stopped.
set -euo pipefail
# shellcheck source=common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

TIERS=(format lint types shell unit contract demo dataplane integration install faults contract-lab e2e)
EXTRA_TIERS=(demo dataplane install faults contract-lab e2e)
LAB_TIERS=(contract-lab e2e)

# The short-lived API servers start a quarter faster if Go collects less often.
export GOGC=${GOGC:-400}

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
passed=0 failed=0 summary=() complete=false suite_job='' lab_run=''

finish() {
  set +e
  trap '' INT TERM
  $complete || record "(cut short)" 0 1 "ended before its last tier"
  [[ -z $suite_job ]] || { kill "$suite_job" 2>/dev/null; wait "$suite_job"; }
  [[ -z $lab_run ]] || { kill "$lab_run" 2>/dev/null; end_lab_run; }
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

suite() { # a project of vitest.config.ts
  local status=0
  build
  vitest run --project "$1" --allowOnly=false --reporter=default --reporter=json "--outputFile.json=$work/$1.json" &
  suite_job=$!
  wait "$suite_job" || status=$?
  suite_job=''
  count "$1" "$status"
}

begin_lab_run() { # tier...
  build
  BERTH_TEST_TOTALS=$work/lab.totals hack/test.sh "$@" &>"$work/lab.log" &
  lab_run=$!
}

end_lab_run() {
  local good=0 bad=1
  wait "$lab_run" || true
  lab_run=''
  sed '/^== summary/,$d' "$work/lab.log"
  mapfile -t -O "${#summary[@]}" summary < <(sed '1,/^== summary/d' "$work/lab.log")
  [[ ! -s $work/lab.totals ]] || read -r good bad <"$work/lab.totals"
  passed=$((passed + good)) failed=$((failed + bad))
}

check_shell() { find hack -name '*.sh' -exec shellcheck --external-sources --source-path=SCRIPTDIR .ci/run {} +; }

why_no_kubernetes() { hack/lab/binaries.sh >/dev/null || echo "needs etcd, kube-apiserver and kubectl"; }
why_no_kube_proxy() { hack/lab/binaries.sh kube-controller-manager kube-proxy >/dev/null || echo "needs kube-controller-manager and kube-proxy"; }
why_no_kubelet() { hack/lab/binaries.sh kubelet >/dev/null || echo "needs kubelet"; }
why_no_in_tree() { hack/lab/binaries.sh --in-tree >/dev/null || echo "needs kube-controller-manager 1.25"; }
why_no_helm() { hack/lab/binaries.sh --helm >/dev/null || echo "needs helm"; }
why_no_promtool() { hash promtool 2>/dev/null || echo "needs promtool, from the package prometheus"; }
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
    install) why_no_dataplane; why_no_helm; why_no_promtool; why_no_kubernetes ;;
    demo) why_no_dataplane; why_no_kubernetes ;;
    contract-lab) why_no_lab ;;
    e2e) why_no_dataplane; why_no_gateway; why_no_ptp; why_no_kubernetes; why_no_kube_proxy; why_no_in_tree; why_no_lab ;;
  esac | sed -n 1p
}

on_lab=() others=()
for tier in "${tiers[@]}"; do
  if $strict && [[ " ${LAB_TIERS[*]} " == *" $tier "* ]]; then on_lab+=("$tier"); else others+=("$tier"); fi
done

install_packages
if ((${#others[@]} == 0)); then
  start_lab
  await_lab || true
elif ((${#on_lab[@]} > 0)); then
  begin_lab_run "${on_lab[@]}"
  tiers=("${others[@]}")
fi
for tier in "${tiers[@]}"; do
  printf '\n== %s\n' "$tier"
  reason=$(why_not "$tier")
  if [[ -n $reason ]]; then
    skip "$tier" "$reason"
    continue
  fi
  case $tier in
    format | lint | types) check "$tier" npm run --silent "check:$tier" ;;
    shell) check shell check_shell ;;
    demo) check demo hack/demo.sh ;;
    *) suite "$tier" ;;
  esac
done
[[ -z $lab_run ]] || end_lab_run
complete=true
