# Sourced by the scripts that test another platform under emulation, after common.sh.

# They tune this machine's OpenBLAS, and mean nothing to another.
unset OPENBLAS_CORETYPE OPENBLAS_L2_SIZE

# Put Python in $scratch/python, for one of conda's platforms.
fetch_python() {
  [ -d "$scratch/python" ] ||
    micromamba create --quiet --yes --prefix "$scratch/python" --platform "$1" --channel conda-forge python=3.11
}

# Put leastwise and what its tests need in a folder, for one of uv's platforms. Further requirements may follow.
fetch_packages() {
  uv pip install --quiet --target "$1" --python-platform "$2" --python-version 3.11 \
    --reinstall-package leastwise ".[dask,export]" hypothesis pytest "${@:3}"
}

# What differs between platforms: files, processes, saved models, and threads that meet inside a kernel.
PLATFORM_TESTS=(
  tests/runtime
  tests/methods/trees/test_boosting.py
  tests/store/test_released.py
  .ci/smoke.py
)
