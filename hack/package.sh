#!/usr/bin/env bash
# Usage: hack/package.sh image|gateway FOLDER
#
#   image     makes FOLDER, which must be new or empty, the container image's whole file system (on Debian)
#   gateway   writes berth-gateway's tarball and its checksum into FOLDER
#
# Both carry the Node.js that runs this script.
set -euo pipefail
caller=$PWD
# shellcheck source=common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

case ${1:-} in
  -h | --help) usage; exit ;;
  image | gateway) [[ $# == 2 && -n $2 ]] || die "name one folder"$'\n'"$(usage)" ;;
  *) die "name what to package"$'\n'"$(usage)" ;;
esac

install_packages
[[ -n ${BERTH_BUILT:-} ]] || npm run --silent build
# The programs run as another user than the one who packs them.
umask 022
exec tsx hack/package/main.ts "$1" "$(cd "$caller" && realpath -m -- "$2")"
