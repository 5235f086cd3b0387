#!/usr/bin/env bash
# Usage: hack/demo.sh [--real] [--keep] | --stop
#
# Shows berth initialising Nodes and serving Services, on a real kube-apiserver and a simulated OpenStack.
# It needs Linux and Node.js. With root and nftables it also fetches pages through berth-gateway.
#
#   --real   use the OpenStack lab: the one in $BERTH_OPENSTACK_LAB if it runs, or else a new one
#   --keep   leave everything running, and print the kubeconfig
#   --stop   stop and remove what --keep left
set -euo pipefail
# shellcheck source=common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# A kept demo holds `lock` for as long as it lives, creates `up` when it has shown all, and ends when `up` goes.
KEPT=${BERTH_CACHE:-$PWD/.cache}/demo

real=false keep=false stop=false
for argument; do
  case $argument in
    --real) real=true ;;
    --keep) keep=true ;;
    --stop) stop=true ;;
    -h | --help) usage; exit ;;
    *) die "there is no option \"$argument\""$'\n'"$(usage)" ;;
  esac
done

step() { printf '[%3ds] %s\n' "$SECONDS" "$*"; }

job=''
end_job() {
  trap '' INT TERM HUP
  [[ -z $job ]] || { kill "$job" 2>/dev/null; wait "$job"; } || true
  stop_lab
}
trap end_job EXIT
trap 'exit 130' INT TERM HUP

run() {
  local options=() status=0 reason path
  step "Installing and building berth"
  install_packages
  # hack/test.sh has built the programs, and other tiers are running them.
  [[ -n ${BERTH_BUILT:-} ]] || npm run --silent build
  if $real; then start_lab 9>&-; fi
  step "Looking for Kubernetes and etcd"
  path=$(hack/lab/binaries.sh)
  if $real; then
    step "Waiting for the OpenStack lab (a new one takes a minute or two)"
    await_lab || die "the OpenStack lab did not start"
    options+=(--real)
  fi
  reason=$(why_no_dataplane)
  [[ -z $reason ]] || options+=("--no-packets=$reason")
  [[ -z ${BERTH_DEMO_UP:-} ]] || options+=("--keep=$BERTH_DEMO_UP")
  PATH=$path node --import tsx hack/demo/main.ts "--elapsed=$SECONDS" "${options[@]}" 9>&- &
  job=$!
  wait "$job" || status=$?
  job=''
  return $status
}

run_detached() {
  local options=()
  if $real; then options+=(--real); fi
  mkdir -p "$KEPT"
  exec 9>"$KEPT/lock"
  flock --nonblock 9 || die "a kept demo is running; end it with hack/demo.sh --stop"
  rm -f "$KEPT/up"
  : >"$KEPT/log"
  BERTH_DEMO_UP=$KEPT/up setsid hack/demo.sh "${options[@]}" </dev/null &>>"$KEPT/log" &
  job=$!
  exec 9>&-
  while [[ ! -e $KEPT/up ]] && kill -0 "$job" 2>/dev/null; do sleep 0.2; done &
  tail --lines=+1 --follow --sleep-interval=0.2 "--pid=$!" "$KEPT/log"
  job=''
  [[ -e $KEPT/up ]]
}

stop_detached() {
  if [[ ! -e $KEPT/lock ]] || flock --nonblock "$KEPT/lock" true; then
    echo "No kept demo is running."
    return
  fi
  [[ -e $KEPT/up ]] || die "the demo is still starting or already stopping; see $KEPT/log"
  rm "$KEPT/up"
  flock --wait 180 "$KEPT/lock" true || die "the demo did not stop; see $KEPT/log"
  tail --lines=1 "$KEPT/log"
}

if $stop; then stop_detached; elif $keep; then run_detached; else run; fi
