# Sourced by the scripts beside it. Gives them the checkout as working folder, a scratch folder, and uv.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
checkout="$PWD"

# A folder that is named is kept, so that a second run need not compile again.
scratch="${LEASTWISE_SCRATCH:-$(mktemp -d)}"
mkdir -p "$scratch"
remove_scratch() { [ -n "${LEASTWISE_SCRATCH:-}" ] || rm -rf "$scratch"; }
trap remove_scratch EXIT

export NUMBA_CACHE_DIR="$scratch/kernels"
# uv compiles no bytecode, so every process would do it again if none could be written.
unset PYTHONDONTWRITEBYTECODE
unset PYTHONPATH

if [ -d ../shared/data ]; then
  LEASTWISE_DATA="$(cd ../shared/data && pwd)"
  export LEASTWISE_DATA
fi

if ! command -v uv >/dev/null; then
  python3 -m pip install --quiet --upgrade --target "$scratch/uv" uv
  PATH="$scratch/uv/bin:$PATH"
fi

# Make and activate a virtual environment, with whatever `uv pip install` makes of the arguments.
enter_environment_with() {
  uv venv --quiet --clear --python "$(python3 -c 'import sys; print(sys.executable)')" "$scratch/venv"
  source "$scratch/venv/bin/activate"
  uv pip install --quiet "$@"
}

# Where that is possible without a password.
install_from_debian() {
  if command -v apt-get >/dev/null && [ "$(id -u)" = 0 ]; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$@" >/dev/null
  fi
}
