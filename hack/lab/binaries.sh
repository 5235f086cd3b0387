#!/usr/bin/env bash
# Finds or fetches Kubernetes and etcd, and prints a PATH that has them.
#
#   PATH=$(binaries.sh [PROGRAM...])       by default: etcd kube-apiserver kubectl
#   binaries.sh --in-tree                  prints the path of a kube-controller-manager that still has the
#   binaries.sh --helm                     print the path of helm: the one on PATH, or conda-forge's
#                                          OpenStack provider: $BERTH_IN_TREE, or conda-forge's
#
# The first source that has them wins: KUBEBUILDER_ASSETS and PATH, the cache, conda-forge (through
# micromamba), then the official releases in releases.txt. The cache is $BERTH_CACHE, or the repository's .cache.
set -euo pipefail

HERE=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
CACHE=$(realpath -m -- "${BERTH_CACHE:-$HERE/../../.cache}")
CONDA_VERSION=1.34.3
CONDA_DIR=$CACHE/conda-kubernetes-$CONDA_VERSION
IN_TREE_VERSION=1.25.3
IN_TREE_DIR=$CACHE/conda-kubernetes-$IN_TREE_VERSION
HELM_VERSION=4.2.0
HELM_DIR=$CACHE/conda-helm-$HELM_VERSION
# Named after the pins, so that changing one fetches afresh.
RELEASE_DIR=$CACHE/release-$(cksum <"$HERE/releases.txt" | cut -d' ' -f1)
OWN=${KUBEBUILDER_ASSETS:+$KUBEBUILDER_ASSETS:}$PATH

say() { echo "binaries.sh: $*" >&2; }
die() { say "$@"; exit 1; }

# Test files start side by side: one fetches, and the others find its result.
begin_fetching() { # lock
  [[ $(uname -s) == Linux ]] || die "the lab runs on Linux only"
  mkdir -p "$CACHE"
  exec 9>"$CACHE/$1.lock"
  flock 9
  work=$(mktemp -d "$CACHE/fetching.XXXXXX")
  trap 'rm -rf "$work"' EXIT
}

from_conda() { # folder package...
  local folder=$1
  shift
  say "installing $* from conda-forge into $CACHE"
  rm -rf "$folder"
  if micromamba create --yes --quiet --root-prefix "$work/mamba" --prefix "$folder" \
    --override-channels --channel conda-forge "$@" &>"$work/log"; then
    touch "$folder/complete"
  else
    tail -n 10 "$work/log" >&2
    rm -rf "$folder"
    return 1
  fi
}

if [[ ${1:-} == --in-tree ]]; then
  if [[ -z ${BERTH_IN_TREE:-} ]]; then
    begin_fetching in-tree
    [[ -e $IN_TREE_DIR/complete ]] || from_conda "$IN_TREE_DIR" "kubernetes-server=$IN_TREE_VERSION" ||
      die "could not install it; install micromamba, or set BERTH_IN_TREE to a kube-controller-manager 1.25"
  fi
  echo "${BERTH_IN_TREE:-$IN_TREE_DIR/bin/kube-controller-manager}"
  exit
fi

if [[ ${1:-} == --helm ]]; then
  type -P helm && exit
  begin_fetching helm
  [[ -e $HELM_DIR/complete ]] || from_conda "$HELM_DIR" "kubernetes-helm=$HELM_VERSION" ||
    die "could not install it; install micromamba, or put helm on PATH"
  echo "$HELM_DIR/bin/helm"
  exit
fi

(($# > 0)) || set -- etcd kube-apiserver kubectl
wanted=("$@")
for program; do
  [[ $program =~ ^(etcd|kubectl|kubelet|kube-(apiserver|controller-manager|proxy))$ ]] ||
    die "cannot provide \"$program\"; choose from etcd, kubectl, kubelet, kube-apiserver, kube-controller-manager and kube-proxy"
done

has() { PATH=$1 type -P "$2" >/dev/null; } # path program

# The user's kube-apiserver sets the version, and a folder only fills the gaps. Without one, the folder
# comes first: a lone kubectl may be of any version.
with() { if has "$OWN" kube-apiserver; then echo "$OWN:$1"; else echo "$1:$OWN"; fi; }

# Ends the script if this PATH has all that is wanted.
offer() {
  local program
  for program in "${wanted[@]}"; do has "$1" "$program" || return 0; done
  echo "$1"
  exit
}

offer_cache() {
  [[ ! -e $CONDA_DIR/complete ]] || offer "$(with "$CONDA_DIR/bin")"
  [[ ! -d $RELEASE_DIR ]] || offer "$(with "$RELEASE_DIR")"
}

download() { # curl knows about proxies, but only Node.js is sure to be there
  if command -v curl >/dev/null; then
    curl --fail --silent --show-error --location --connect-timeout 20 --speed-limit 1000 --speed-time 60 "$1"
  else
    node -e 'fetch(process.argv[1])
      .then(async (reply) => { if (!reply.ok) throw "HTTP " + reply.status; process.stdout.write(Buffer.from(await reply.arrayBuffer())); })
      .catch((error) => { console.error(String(error.cause ?? error)); process.exitCode = 1; })' "$1"
  fi
}

unpack() { # url sha512 folder program...
  local url=$1 sum=$2 folder=$3 program
  shift 3
  say "downloading $url"
  download "$url" >"$work/archive" ||
    die "could not download $url; put ${wanted[*]} on PATH or in KUBEBUILDER_ASSETS, or install micromamba"
  [[ $(sha512sum <"$work/archive") == "$sum  -" ]] || die "$url does not have the SHA-512 pinned in releases.txt; nothing was kept"
  tar -xzf "$work/archive" -C "$work" --no-same-owner "${@/#/$folder/}"
  mkdir -p "$RELEASE_DIR"
  for program; do mv "$work/$folder/$program" "$RELEASE_DIR/"; done
}

from_releases() {
  local machine programs folder url sum program
  while read -r machine programs folder url sum; do
    [[ $machine == "$(uname -m)" ]] || continue
    IFS=, read -ra programs <<<"$programs"
    for program in "${wanted[@]}"; do
      if [[ " ${programs[*]} " == *" $program "* ]] && ! has "$(with "$RELEASE_DIR")" "$program"; then
        unpack "$url" "$sum" "$folder" "${programs[@]}"
      fi
    done
  done <"$HERE/releases.txt"
}

offer "$OWN"
offer_cache

begin_fetching binaries
offer_cache
if command -v micromamba >/dev/null; then
  from_conda "$CONDA_DIR" etcd kubernetes-{server,client,node}"=$CONDA_VERSION" ||
    say "conda-forge did not work; trying the official releases"
  offer_cache
fi
from_releases
offer_cache
die "no source has all of ${wanted[*]} for $(uname -m); put them on PATH or in KUBEBUILDER_ASSETS, or install micromamba"
