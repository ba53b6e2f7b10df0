#!/usr/bin/env bash
# The scripts' installer, with functions in place of the package manager and sudo.
set -euo pipefail
trap 'echo "line $LINENO failed after: ${said-}"' ERR
root=$(dirname "$(readlink -f "$0")")/../..
source "$root/scripts/common.sh"

dpkg-query() { printf '%s\n' 'installed libhere-dev' 'not-installed libgone-dev'; }
sudo() { "$@"; }
env() { "${@:2}"; }

apt-get() { echo "apt-get $*"; }
said=$(install_missing libhere-dev bash 2>&1)
[[ -z $said ]]
said=$(install_missing libhere-dev libgone-dev libnew-dev 2>&1 >/dev/null)
[[ $said == *"apt-get install"*"recommends libgone-dev libnew-dev" ]]

apt-get() { false; }
if said=$(install_missing libhere-dev libgone-dev 2>&1); then exit 1; fi
[[ $said == *"sudo sh -c 'apt-get update && apt-get install -y libgone-dev'" ]]
