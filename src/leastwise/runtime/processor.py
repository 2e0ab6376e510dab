"""What the processor that kernels are compiled for can do. Numba's settings may name another than this one."""

import os
import platform

from numba.core import codegen, config

from leastwise.errors import InputError

_WIDTH_SETTING = "LEASTWISE_VECTOR_BITS"
_WIDTHS = ("256", "512")

_NAMED_FEATURES = config.CPU_FEATURES  # type: ignore[attr-defined]
_FEATURES = (codegen.get_host_cpu_features() if _NAMED_FEATURES is None else _NAMED_FEATURES).split(",")


def _register_bits() -> int:
    """Narrower registers than 256 bits are used several at a time."""
    bits = os.environ.get(_WIDTH_SETTING) or ("512" if "+avx512f" in _FEATURES else "256")
    if bits not in _WIDTHS:
        raise InputError(f"{_WIDTH_SETTING} is {bits!r}, and must be {' or '.join(_WIDTHS)}.")
    return int(bits)


REGISTER_BITS = _register_bits()
# Whether `a * b + c` is known to be one instruction, with one rounding.
HAS_FMA = "+fma" in _FEATURES or platform.machine().lower() in ("arm64", "aarch64")
