"""Numba decorators: `compile_kernel` for functions that Python calls, and two for their callees.

Only this module uses numba's private interface, apart from the intrinsics in `simd`.
"""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit, types
from numba.core import cgutils, compiler
from numba.core.registry import cpu_target
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, models, register_model

from workbench import limits


def _hash_compiled_sources() -> str:
    """Return a digest of this package and of the limits, which are compiled in as constants."""
    paths = [*sorted(Path(__file__).parent.glob("*.py")), Path(limits.__file__)]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:8]


RECORD_WORD_COUNT = 512  # of a buffer for `store_record`
_SOURCE_DIGEST = _hash_compiled_sources()
# Kernels allocate nothing, so reference counting is off: it would cost more than scoring a small table.
_JIT_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
}


_compile_intrinsic: Callable[[Callable[..., Any]], Any] = intrinsic  # its result takes no typing context


def compile_kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` for calls from Python, with disk caching and without the GIL."""
    # numba's cache misses changes to callees in other files, so the name includes their digest.
    function.__qualname__ += f"_{_SOURCE_DIGEST}"
    return njit(cache=True, nogil=True, **_JIT_OPTIONS)(function)


def compile_inline(function: Callable[..., Any]) -> Any:
    """Compile `function` for inlining into its callers: for hot paths, and to return an array view."""
    return njit(inline="always", **_JIT_OPTIONS)(function)


def compile_subroutine(function: Callable[..., Any]) -> Any:
    """Compile `function` for calls from kernels only.

    `njit` optimizes and generates machine code for each function together with all its callees, so every call
    level repeats the work of those below. Subroutines stay unoptimized until a kernel links them, which cuts
    the first compilation to a third. Named tuples are passed to them by reference.
    """

    @cache
    def lower_function(argument_types: tuple[types.Type, ...]) -> Any:
        flags: Any = compiler.Flags()
        cpu_target.options.parse_as_flags(flags, {"nopython": True, **_JIT_OPTIONS})
        flags.no_compile = flags.no_cpython_wrapper = True
        typing_context, target_context = cpu_target.typing_context, cpu_target.target_context
        library = target_context.codegen().create_library(function.__name__)
        library._optimize_final_module = lambda: None
        library._finalize_final_module = lambda: setattr(library, "_finalized", True)
        return compiler.compile_extra(
            typing_context, target_context, function, argument_types, None, flags, {}, library=library
        )

    @intrinsic
    def call_subroutine(typing_context: Any, *argument_types: types.Type) -> Any:
        nonliteral_types = tuple(map(types.unliteral, argument_types))  # avoids one specialization per constant
        callee = lower_function(tuple(map(_get_argument_type, nonliteral_types)))

        def emit_call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            context.add_linking_libs([callee.library])
            values = [
                value if _get_argument_type(numba_type) == numba_type else cgutils.alloca_once_value(builder, value)
                for numba_type, value in zip(nonliteral_types, cgutils.unpack_tuple(builder, arguments[0]), strict=True)
            ]
            # Kernels raise nothing, so there is no status to propagate.
            return context.call_internal_no_propagate(builder, callee.fndesc, callee.signature, values)[1]

        return callee.signature.return_type(types.StarArgTuple.from_types(nonliteral_types)), emit_call

    return call_subroutine


class _TupleReference(types.Type):
    """A pointer to a named tuple. By value, numba would pass hundreds of words of array fields per call."""

    def __init__(self, record: Any) -> None:
        self.record = record
        super().__init__(f"reference to {record}")

    @property
    def mangling_args(self) -> tuple[str, tuple[()]]:
        return self.record.instance_class.__name__, ()


def _get_argument_type(numba_type: types.Type) -> types.Type:
    return _TupleReference(numba_type) if isinstance(numba_type, types.BaseNamedTuple) else numba_type


@register_model(_TupleReference)
class _TupleReferenceModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: _TupleReference) -> None:
        super().__init__(manager, numba_type, manager.lookup(numba_type.record).get_value_type().as_pointer())


@_compile_intrinsic
def store_record(typing_context: Any, record: Any, buffer: Any) -> Any:
    """Copy the named tuple `record` to the array `buffer`. The caller must keep the record's arrays alive."""

    def emit_store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        assert context.get_abi_sizeof(arguments[0].type) <= RECORD_WORD_COUNT * 8
        address = context.make_array(buffer)(context, builder, arguments[1]).data
        builder.store(arguments[0], builder.bitcast(address, arguments[0].type.as_pointer()))
        return context.get_dummy_value()

    return types.none(record, buffer), emit_store


@_compile_intrinsic
def load_record(typing_context: Any, address: Any, default: Any) -> Any:
    """Return the record that `store_record` wrote at `address`, or `default`, of the same type, if `address` is 0.

    Without reference counting, a kernel has no other container for a variable number of named tuples.
    """

    def emit_load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        stored = builder.inttoptr(arguments[0], arguments[1].type)
        return builder.select(cgutils.is_null(builder, arguments[0]), arguments[1], stored)

    return default(address, default), emit_load


@infer_getattr
class _FieldTypeTemplate(AttributeTemplate):
    key = _TupleReference

    def generic_resolve(self, numba_type: _TupleReference, name: str) -> types.Type:  # type: ignore[override]
        return _get_argument_type(numba_type.record[numba_type.record.fields.index(name)])


@lower_getattr_generic(_TupleReference)
def _read_field(context: Any, builder: Any, numba_type: _TupleReference, pointer: Any, name: str) -> Any:
    index = numba_type.record.fields.index(name)
    field = cgutils.gep_inbounds(builder, pointer, 0, index)
    return field if isinstance(numba_type.record[index], types.BaseNamedTuple) else builder.load(field)
