"""Numba intrinsics for register-tiled loops over embedding rows, written with LLVM's portable vector types.

Rows are passed as int64 arrays of memory addresses, so they can belong to any table and are never copied. Every row
holds `width` float32 values, a multiple of CACHE_LINE_FLOATS, and should start on a cache line.
"""

from collections.abc import Iterable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

BLOCK_SIZE = 4
"""Number of rows that stay in registers while a loop iterates over other rows."""
LANE_COUNT = 16 if "+avx512f" in (config.CPU_FEATURES or get_host_cpu_features()) else 8  # type: ignore[attr-defined]
TILE_SIZE = LANE_COUNT // BLOCK_SIZE
"""A tile of BLOCK_SIZE x TILE_SIZE dot products fits in the registers, and reduces to one vector."""
UNROLL_FACTOR = 2 if LANE_COUNT == 16 else 1
"""Rows per iteration of a row update. Their independent accumulators shorten the dependency chain of the additions."""
CACHE_LINE_FLOATS = 16
FLOAT_BYTES = 4

FLOAT, INT32, INT64 = ir.FloatType(), ir.IntType(32), ir.IntType(64)


class VectorEmitter:
    """Emits LLVM IR for vectors of `lane_count` floats. Addresses and byte offsets are int64 values."""

    def __init__(self, lane_count: int, context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        self.builder, self.lane_count, self.vector_type = builder, lane_count, ir.VectorType(FLOAT, lane_count)
        self.zero_vector = ir.Constant(self.vector_type, None)
        # Without this attribute, LLVM splits 512-bit vectors in two on Intel.
        set.add(builder.function.attributes, f'"min-legal-vector-width"="{32 * LANE_COUNT}"')
        self.arguments = [
            context.make_array(value_type)(context, builder, value).data
            if isinstance(value_type, types.Array)
            else value
            for value_type, value in zip(signature.args, arguments, strict=True)
        ]
        """The intrinsic's arguments, with each array replaced by its data pointer."""

    def load_element(self, array: ir.Value, index: ir.Value | int, index_offset: int = 0) -> ir.Value:
        index = INT64(index) if isinstance(index, int) else index
        return self.builder.load(self.builder.gep(array, [self.builder.add(index, INT64(index_offset))]))

    def load_vector(self, address: ir.Value, offset: ir.Value) -> ir.Value:
        return self.builder.load(self._get_vector_pointer(address, offset), align=FLOAT_BYTES, typ=self.vector_type)

    def store_vector(self, vector: ir.Value, address: ir.Value, offset: ir.Value) -> None:
        self.builder.store(vector, self._get_vector_pointer(address, offset), align=FLOAT_BYTES)

    def multiply_add(self, left: ir.Value, right: ir.Value, addend: ir.Value) -> ir.Value:
        return self._call_intrinsic(f"llvm.fmuladd.v{self.lane_count}f32", self.vector_type, left, right, addend)

    def allocate_accumulators(self, count: int) -> list[ir.Value]:
        """Return pointers to `count` zeroed vectors."""
        return [cgutils.alloca_once_value(self.builder, self.zero_vector) for _ in range(count)]

    def accumulate_product(self, accumulator: ir.Value, left: ir.Value, right: ir.Value) -> None:
        self.builder.store(self.multiply_add(left, right, self.builder.load(accumulator)), accumulator)

    def broadcast_scalar(self, scalar: ir.Value) -> ir.Value:
        vector = self.builder.insert_element(self.zero_vector, scalar, INT32(0))
        return self._shuffle_lanes(vector, self.zero_vector, [0] * self.lane_count)

    def sum_horizontally(self, vectors: list[ir.Value]) -> ir.Value:
        """Reduce LANE_COUNT vectors to one, whose lane i is the sum of the lanes of `vectors[i]`."""
        while len(vectors) > 1:
            vectors = [
                self.builder.fadd(
                    *(self._shuffle_lanes(left, right, range(parity, 2 * LANE_COUNT, 2)) for parity in (0, 1))
                )
                for left, right in zip(vectors[::2], vectors[1::2], strict=True)
            ]
        return vectors[0]

    def prefetch_cache_line(self, address: ir.Value, offset: ir.Value, for_write: bool) -> None:
        """Emit a prefetch. `for_write` requests exclusive ownership, which saves a cache-coherence round trip."""
        pointer = self.builder.inttoptr(self.builder.add(address, offset), cgutils.voidptr_t)
        self._call_intrinsic("llvm.prefetch.p0", ir.VoidType(), pointer, INT32(int(for_write)), INT32(2), INT32(1))

    def emit_loop(self, stop: ir.Value, step: int = 1) -> Any:
        """Return a context manager for a loop over `range(0, stop, step)`, which yields (value, iteration)."""
        return cgutils.for_range_slice(self.builder, INT64(0), stop, INT64(step))

    def emit_row_loop(self, width: ir.Value) -> Any:
        """Return an `emit_loop` over the byte offsets of the vectors in a row of `width` floats."""
        return self.emit_loop(self.builder.mul(width, INT64(FLOAT_BYTES)), FLOAT_BYTES * self.lane_count)

    def _get_vector_pointer(self, address: ir.Value, offset: ir.Value) -> ir.Value:
        return self.builder.inttoptr(self.builder.add(address, offset), self.vector_type.as_pointer())

    def _call_intrinsic(self, name: str, return_type: ir.Type, *arguments: ir.Value) -> ir.Value:
        function_type = ir.FunctionType(return_type, [argument.type for argument in arguments])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, function_type, name), arguments)

    def _shuffle_lanes(self, left: ir.Value, right: ir.Value, lane_indices: Iterable[int]) -> ir.Value:
        mask = ir.Constant(ir.VectorType(INT32, self.lane_count), list(lane_indices))
        return self.builder.shuffle_vector(left, right, mask)


@intrinsic
def _compute_dot_products(_: Any, block_rows: Any, other_rows: Any, other_count: Any, width: Any, out: Any) -> Any:
    """Set `out[j * BLOCK_SIZE + i]` to the dot product of `block_rows[i]` and `other_rows[j]`.

    Args:
        block_rows: int64 [BLOCK_SIZE], addresses of rows to read.
        other_rows: int64 [other_count], addresses of rows to read.
        other_count: A multiple of TILE_SIZE.
        width: Floats per row.
        out: float32 [other_count * BLOCK_SIZE], overwritten.
    """

    def generate_code(*codegen_arguments: Any) -> None:
        emitter = VectorEmitter(LANE_COUNT, *codegen_arguments)
        builder = emitter.builder
        block_rows, other_rows, other_count, width, out = emitter.arguments
        block_addresses = [emitter.load_element(block_rows, i) for i in range(BLOCK_SIZE)]
        with emitter.emit_loop(other_count, TILE_SIZE) as (tile_start, _):
            tile_addresses = [emitter.load_element(other_rows, tile_start, j) for j in range(TILE_SIZE)]
            accumulators = emitter.allocate_accumulators(LANE_COUNT)
            with emitter.emit_row_loop(width) as (offset, _):
                block_vectors = [emitter.load_vector(address, offset) for address in block_addresses]
                for j, address in enumerate(tile_addresses):
                    other_vector = emitter.load_vector(address, offset)
                    for i, block_vector in enumerate(block_vectors):
                        emitter.accumulate_product(accumulators[j * BLOCK_SIZE + i], block_vector, other_vector)
            products = emitter.sum_horizontally([builder.load(accumulator) for accumulator in accumulators])
            out_address = builder.ptrtoint(out, INT64)
            emitter.store_vector(products, out_address, builder.mul(tile_start, INT64(FLOAT_BYTES * BLOCK_SIZE)))

    return types.void(block_rows, other_rows, types.int64, types.int64, out), generate_code


def _build_row_update(*, gather: bool, scatter: bool, overwrite: bool = False, block_size: int = BLOCK_SIZE) -> Any:
    """Return an intrinsic that adds weighted rows to other rows in place, in one or both directions.

    With `weight = weights[j * block_size + i]`, `gather` adds `weight * other_rows[j]` to `destination_rows[i]`, and
    `scatter` adds `weight * block_rows[i]` to `other_rows[j]`. With `overwrite`, the destination rows start from zero.
    The intrinsic's parameters are:

        block_rows: int64 [block_size], addresses of rows that `scatter` reads.
        destination_rows: int64 [block_size], addresses of rows that `gather` updates.
        other_rows: int64 [other_count], addresses of rows that `gather` reads and `scatter` updates.
        other_count: A multiple of UNROLL_FACTOR.
        weights: float32 [other_count * block_size], read-only.
        width: Floats per row.
        prefetch_rows: int64 [prefetch_count], addresses of rows to prefetch during the loop, to hide memory latency.
        prefetch_count: May be 0.
    """

    @intrinsic
    def update_rows(
        _: Any,
        block_rows: Any,
        destination_rows: Any,
        other_rows: Any,
        other_count: Any,
        weights: Any,
        width: Any,
        prefetch_rows: Any,
        prefetch_count: Any,
    ) -> Any:
        def generate_code(*codegen_arguments: Any) -> None:
            # Vectors wider than the hardware's amortize each weight's load, but need more registers than a loop in
            # both directions has free.
            emitter = VectorEmitter(LANE_COUNT if gather and scatter else CACHE_LINE_FLOATS, *codegen_arguments)
            builder = emitter.builder
            block_rows, destination_rows, other_rows, other_count, weights, width = emitter.arguments[:6]
            prefetch_rows, prefetch_count = emitter.arguments[6:]
            block_addresses = [emitter.load_element(block_rows, i) for i in range(block_size)]
            destination_addresses = [emitter.load_element(destination_rows, i) for i in range(block_size)]
            with emitter.emit_row_loop(width) as (offset, _):
                with emitter.emit_loop(prefetch_count) as (index, _):
                    emitter.prefetch_cache_line(emitter.load_element(prefetch_rows, index), offset, for_write=scatter)
                block_vectors = [emitter.load_vector(address, offset) for address in block_addresses] if scatter else []
                accumulator_sets = [emitter.allocate_accumulators(block_size) for _ in range(UNROLL_FACTOR)]
                with emitter.emit_loop(other_count, UNROLL_FACTOR) as (start, _):
                    for j, accumulators in enumerate(accumulator_sets):
                        address = emitter.load_element(other_rows, start, j)
                        other_vector = updated_vector = emitter.load_vector(address, offset)
                        for i in range(block_size):
                            weights_start = builder.mul(start, INT64(block_size))
                            scalar_weight = emitter.load_element(weights, weights_start, j * block_size + i)
                            weight = emitter.broadcast_scalar(scalar_weight)
                            if gather:
                                emitter.accumulate_product(accumulators[i], weight, other_vector)
                            if scatter:
                                updated_vector = emitter.multiply_add(weight, block_vectors[i], updated_vector)
                        if scatter:
                            emitter.store_vector(updated_vector, address, offset)
                for i, address in enumerate(destination_addresses if gather else []):
                    # The row is loaded again here, because a block may repeat it.
                    total = emitter.zero_vector if overwrite else emitter.load_vector(address, offset)
                    for accumulators in accumulator_sets:
                        total = builder.fadd(total, builder.load(accumulators[i]))
                    emitter.store_vector(total, address, offset)

        int64 = types.int64
        signature = types.void(block_rows, destination_rows, other_rows, int64, weights, int64, prefetch_rows, int64)
        return signature, generate_code

    return update_rows


# Typed as Any, because Numba supplies an intrinsic's first parameter.
compute_dot_products: Any = _compute_dot_products
gather_scatter_rows = _build_row_update(gather=True, scatter=True)
gather_scatter_into_scratch = _build_row_update(gather=True, scatter=True, overwrite=True)
gather_into_scratch = _build_row_update(gather=True, scatter=False, overwrite=True)
gather_into_row = _build_row_update(gather=True, scatter=False, block_size=1)
scatter_rows = _build_row_update(gather=False, scatter=True)
