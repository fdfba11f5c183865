# shellcheck shell=bash
# Sourced by the other scripts.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export GPUTAP_CACHE=${GPUTAP_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/gputap}
tools=$GPUTAP_CACHE/tools/bin
export root tools

say() {
    printf '==> %s\n' "$*" >&2
}
