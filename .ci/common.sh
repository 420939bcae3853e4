# shellcheck shell=bash
# What the scripts in this folder share.

# The folder that the test harness installs its programs into.
cache=$(realpath --canonicalize-missing "${KUBEWORK_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/kubework}")
mkdir -p "$cache"

step() {
  printf '\n== %s\n' "$*"
  "$@"
}

# from_source NAME VERSION PREFIX. Optimising a tool takes longer than its runs here would save.
from_source() {
  CARGO_PROFILE_DEV_DEBUG=false cargo install --locked --debug --version "$2" --root "$3" "$1"
}

# from_conda_forge NAME VERSION PREFIX, or from source if there is no conda client.
from_conda_forge() {
  local client
  for client in micromamba mamba conda; do
    if command -v "$client" >/dev/null; then
      rm -rf "$3"
      "$client" create --yes --quiet --override-channels --channel conda-forge --prefix "$3" "$1=$2"
      return
    fi
  done
  from_source "$@"
}

# need NAME VERSION INSTALLER puts a tool on PATH, and first installs it if the cache lacks it.
need() {
  local prefix=$cache/$1-$2
  (
    flock 9
    [[ -x $prefix/bin/$1 ]] || step "$3" "$1" "$2" "$prefix"
  ) 9>"$cache/$1.lock"
  PATH=$prefix/bin:$PATH
}
