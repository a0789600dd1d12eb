"""Numba intrinsics for non-blocking locks. Each lock is an element of an int32 array: 0 if free, and 1 if held."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

INT32 = ir.IntType(32)


def _get_lock_pointer(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
    return builder.gep(context.make_array(signature.args[0])(context, builder, arguments[0]).data, [arguments[1]])


@intrinsic
def _try_acquire_lock(_: Any, locks: Any, index: Any) -> Any:
    """Acquire `locks[index]` if it is free, and return whether it was."""

    def generate_code(context: Any, builder: ir.IRBuilder, *call: Any) -> ir.Value:
        previous = builder.atomic_rmw("xchg", _get_lock_pointer(context, builder, *call), INT32(1), "acquire")
        return builder.icmp_signed("==", previous, INT32(0))

    return types.boolean(locks, types.int64), generate_code


@intrinsic
def _release_lock(_: Any, locks: Any, index: Any) -> Any:
    """Release `locks[index]`, which the calling thread must hold."""

    def generate_code(context: Any, builder: ir.IRBuilder, *call: Any) -> None:
        builder.store_atomic(INT32(0), _get_lock_pointer(context, builder, *call), "release", align=4)

    return types.void(locks, types.int64), generate_code


# Typed as Any, because Numba supplies an intrinsic's first parameter.
try_acquire_lock: Any = _try_acquire_lock
release_lock: Any = _release_lock
