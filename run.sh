#!/usr/bin/env bash
# ./run.sh              the demo
# ./run.sh test [...]   the tests, with any pytest arguments
# ./run.sh COMMAND ...  any debias-jax command, from any folder
# It keeps its own environment in .venv. PYTHON names the interpreter to build that from.
set -euo pipefail

root=$(cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")" && pwd)
venv=$root/.venv
python=$venv/bin/python

find_python() {
  for candidate in ${PYTHON:-python3 python python3.14 python3.13 python3.12 python3.11}; do
    if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      echo "$candidate"
      return
    fi
  done
  echo "debias-jax needs Python 3.11 or later. Install it, or name it with PYTHON=." >&2
  exit 2
}

# Installs an extra, unless the same requirements are already installed for this folder.
install() {
  local stamp=$venv/installed-$1 wanted
  wanted=$(echo "$root" | cat - "$root/requirements.txt" "$root/pyproject.toml" | cksum)
  [ -x "$python" ] && [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ] && return
  echo "Installing debias-jax into $venv"
  if ! "$python" -m pip --version >/dev/null 2>&1; then
    base=$(find_python)
    "$base" -m venv --clear "$venv"
  fi
  "$python" -m pip install --quiet --disable-pip-version-check uv
  # uv is several times faster, but only pip knows a mirror or proxy in pip's own settings.
  "$python" -m uv pip install --quiet --python "$python" --editable "$root[$1]" ||
    "$python" -m pip install --quiet --disable-pip-version-check --editable "$root[$1]"
  echo "$wanted" >"$stamp"
}

# Standard input and output belong to the command alone.
if [ "${1:-}" = test ]; then
  shift
  install dev >&2 </dev/null
  [ -z "${DEBIAS_JAX_DATA:-}" ] || DEBIAS_JAX_DATA=$(cd "$DEBIAS_JAX_DATA" && pwd)
  cd "$root"
  # Ordered by their number of tests, the slowest files would come last and leave a core idle.
  exec "$python" -m pytest --numprocesses=2 --dist=loadfile --no-loadscope-reorder "$@"
fi
install onnx,serve >&2 </dev/null
exec "$python" -P -m debias_jax "${@:-demo}"
