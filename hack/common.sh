# shellcheck shell=bash
# Shared by the entry points in hack/. Sourcing it changes to the repository's root.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit 1
PATH=$PWD/node_modules/.bin:$PATH:/usr/sbin:/sbin

die() { echo "${0##*/}: $*" >&2; exit 1; }

# Prints the comment at the top of the calling script.
usage() { sed -n '2,/^[^#]/s/^# \?//p' "hack/${0##*/}"; }

# Installs the npm packages, unless those of the present lock file are there.
install_packages() {
  command -v npm >/dev/null || die "npm is missing; install Node.js 20.19 or newer"
  node -e 'const [a, b] = process.versions.node.split(".").map(Number); process.exit(a * 100 + b < 2019 ? 1 : 0)' ||
    die "Node.js $(node --version) is too old; install 20.19 or newer"
  # A link is someone's arrangement, and `npm ci` would empty what it points to.
  [[ -L node_modules || node_modules/.package-lock.json -nt package-lock.json ]] || npm ci --loglevel=error
}

# Prints why this user cannot forward packets between network namespaces, or nothing.
why_no_dataplane() {
  local tool
  ((EUID == 0)) || { echo "needs root"; return; }
  for tool in nft ip; do
    command -v "$tool" >/dev/null || { echo "needs the $tool command"; return; }
  done
  unshare --net nft list ruleset &>/dev/null || echo "needs the right to use nftables in a network namespace"
}

# ---- the OpenStack lab -----------------------------------------------------------------------

own_lab='' own_lab_job=''

lab_is_running() {
  [[ -s ${BERTH_OPENSTACK_LAB:-}/ids.json ]] && LAB_DIR=$BERTH_OPENSTACK_LAB hack/lab/openstack.sh status &>/dev/null
}

# Uses the lab in $BERTH_OPENSTACK_LAB if one runs there, or else begins to start one of our own.
start_lab() {
  lab_is_running && return
  local base=${LAB_PORT_BASE:-15000}
  while (: <>"/dev/tcp/127.0.0.1/$base") 2>/dev/null; do base=$((base + 20)); done
  own_lab=$(mktemp -d "${TMPDIR:-/tmp}/berth-openstack.XXXXXX")
  export BERTH_OPENSTACK_LAB=$own_lab
  (
    export LAB_DIR=$own_lab LAB_PORT_BASE=$base LAB_CACHE=${BERTH_CACHE:-$PWD/.cache}/openstack
    [[ ${BERTH_INSTALL_LAB:-} != 1 ]] || hack/lab/openstack.sh install
    exec hack/lab/openstack.sh up
  ) </dev/null &>"$own_lab/start.log" &
  own_lab_job=$!
}

# Succeeds once the lab is ready.
await_lab() {
  if [[ -n $own_lab_job ]]; then
    wait "$own_lab_job" || tail -n 40 "$own_lab/start.log" >&2
    own_lab_job=''
  fi
  lab_is_running
}

# Stops and removes the lab, if `start_lab` started it.
stop_lab() {
  [[ -n $own_lab ]] || return 0
  if [[ -n $own_lab_job ]]; then
    kill "$own_lab_job" 2>/dev/null || true
    wait "$own_lab_job" || true
  fi
  LAB_DIR=$own_lab hack/lab/openstack.sh down 2>/dev/null && rm -rf "$own_lab"
}
