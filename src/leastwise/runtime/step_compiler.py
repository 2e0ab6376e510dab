"""Compiling a step only as far as a kernel needs to inline it.

Numba optimises each function by itself and makes machine code of it. A step never runs by itself, and is optimised
again inside each kernel, so that work would only lengthen the first fit.
"""

from typing import Any

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _StepLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        for_kernels = self._final_module.clone()
        for function in self._final_module.functions:
            if not function.is_declaration:
                for_kernels.get_function(function.name).linkage = Linkage.linkonce_odr
                function.linkage = Linkage.available_externally  # for which LLVM makes no machine code
        self._shared_module = for_kernels


class StepCompiler(Compiler):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.library = _StepLibrary(self.state.targetctx.codegen(), "step")
