"""A quicker way through numba for functions that only compiled code calls.

numba optimises each function with a copy of all that it calls, and turns that into machine code;
and so again in each caller. Here such a function stays as it was lowered. Only a kernel is
optimised and turned into machine code, once, with everything that it reaches.
"""

from typing import Any

from llvmlite import binding
from numba.core import compiler, typed_passes, types, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_machinery import PassManager

# Kernels have no array expressions, inlined overloads or calls of ``literally``.
_NEEDLESS = (
    typed_passes.NopythonRewrites,
    typed_passes.InlineOverloads,
    untyped_passes.InlineInlinables,
    untyped_passes.InlineClosureLikes,
    untyped_passes.FindLiterallyCalls,
    untyped_passes.LiteralUnroll,
)


class _Lowered(JITCodeLibrary):
    """One function's code as it was lowered, which only names the libraries that it calls."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def add_ir_module(self, module: Any) -> None:
        self.add_llvm_module(binding.parse_assembly(str(module)))

    def finalize(self) -> None:
        self._finalized = True


class _Linked(_Lowered):
    """A kernel's code, with all that it reaches."""

    def finalize(self) -> None:
        reached = self._linking_libraries
        for library in reached:
            if type(library) is _Lowered:
                reached += [other for other in library._linking_libraries if other not in reached]
        JITCodeLibrary.finalize(self)

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _Typing:
    """A typing context that remembers what built-in functions return, as numba is slow to find."""

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, function: Any, args: Any, keywords: Any) -> Any:
        if keywords or isinstance(function, types.Dispatcher):
            return self._context.resolve_function_type(function, args, keywords)
        if (signature := _signatures.get(key := (function, *args))) is None:
            signature = _signatures[key] = self._context.resolve_function_type(function, args, {})
        return signature


_signatures: dict[tuple, Any] = {}


class KernelCompiler(compiler.CompilerBase):
    """Compiles a function that Python calls."""

    library: type[_Lowered] = _Linked

    def define_pipelines(self) -> list[PassManager]:
        state = self.state
        state.typingctx = _Typing(state.typingctx)
        state.library = self.library(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(state)
        passes.passes = [step for step in passes.passes if step[0] not in _NEEDLESS]
        passes.finalize()
        return [passes]


class RoutineCompiler(KernelCompiler):
    """Lowers a function that only compiled code calls. Its library stands for its entry point."""

    library = _Lowered

    def compile_extra(self, function: Any) -> Any:
        self.state.flags.no_compile = True
        result = super().compile_extra(function)
        self.state.targetctx.insert_user_function(result.library, result.fndesc, [result.library])
        return result._replace(entry_point=result.library)
