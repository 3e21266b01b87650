"""Mini-batch training, split into tasks that any number of threads can execute.

A batch has two phases. First each chunk of samples runs its forward and backward pass. Then each
weight tile sums its gradient over the chunks, in order, and is updated. No two tasks write to the
same element, so the result is independent of the scheduling, and no gradients need merging.

Each thread starts a phase at its own task index, so its tiles stay in its core's cache. A tile's
gradient is contiguous: with interleaved tiles, a core would prefetch what another is writing.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dropfour_jit import inline, kernel, subroutine, view
from dropfour_jit.atomics import claim_counter, fetch_add, wait_until
from nnet.matrices import add_product
from nnet.optimisers import OptimiserState, UpdateRule, update_tile
from nnet.passes import CHUNK_SIZE, Model, Workspace, backward, forward, get_layer_block, slice_rows
from nnet.register_tiles import TILE_SIZE
from nnet.sparse import (
    BitLayout,
    SparseBuffers,
    create_sparse_buffers,
    forward_bits,
    get_pass_buffers,
)
from nnet.sparse_matmul import scatter_rows
from nnet.vectors import VECTOR_BYTES, Floats, allocate_aligned, view_block

MAX_CHUNKS = 16  # Per phase. It bounds the memory for very large batches.
WEIGHTS_PER_TILE = 1024  # For dense inputs.
MIN_TILE_ROWS = 16

# Indices into `Job.counters`. They are a cache line apart, to avoid false sharing.
COUNTER_STRIDE = 8
JOINED_THREADS = 0
COMPLETED_TASKS = COUNTER_STRIDE
FIRST_CLAIM = 2 * COUNTER_STRIDE  # Per task index, the latest phase in which it was claimed.

WEIGHT_TILE = np.dtype(
    [(name, "i8") for name in ("depth", "weight_offset", "width")]
    + [(name, "i8") for name in ("row", "row_end", "column", "column_end")]
)


class Shards(NamedTuple):
    """The weight tiles, and the buffers through which chunk tasks pass results to tile tasks."""

    tiles: NDArray[Any]  # of WEIGHT_TILE, with the layers evenly interleaved
    outputs: Floats  # (chunks, size of a workspace's array)
    deltas: Floats
    errors: NDArray[np.float64]  # (chunks,)


class Job(NamedTuple):
    """The parameters and the shared counters of one `train_batches` run."""

    targets: Floats
    batch_size: int
    initial_step_count: int
    max_threads: int
    counters: NDArray[np.int64]


def create_job(
    shards: Shards, targets: Floats, batch_size: int, initial_step_count: int, max_threads: int
) -> Job:
    max_tasks = max(len(shards.tiles), len(shards.errors))
    counters = np.zeros(FIRST_CLAIM + COUNTER_STRIDE * max_tasks, np.int64)
    return Job(targets, batch_size, initial_step_count, max_threads, counters)


def create_shards(
    model: Model, layout: BitLayout | None, chunk_count: int
) -> tuple[Shards, SparseBuffers | None]:
    dtype = model.weights.dtype
    tiles = _split_into_tiles(model, is_sparse=layout is not None)
    size = CHUNK_SIZE * int(model.layers["width"].sum())
    outputs = allocate_aligned(chunk_count * size, dtype).reshape(chunk_count, size)
    deltas = allocate_aligned(chunk_count * size, dtype).reshape(chunk_count, size)
    shards = Shards(tiles, outputs, deltas, np.zeros(chunk_count))
    return shards, create_sparse_buffers(layout, chunk_count) if layout else None


def _split_into_tiles(model: Model, is_sparse: bool) -> NDArray[Any]:
    keyed_tiles = []
    for depth, (inputs, _, width, offset, *_) in enumerate(model.layers.tolist()):
        if depth == 0 and is_sparse:  # A sample can update any row, so split by columns.
            rows = inputs
            columns = TILE_SIZE * VECTOR_BYTES // model.weights.dtype.itemsize
        else:
            rows = max(MIN_TILE_ROWS, WEIGHTS_PER_TILE // width)
            columns = width
        bounds = [
            (row, min(row + rows, inputs), column, min(column + columns, width))
            for row in range(0, inputs, rows)
            for column in range(0, width, columns)
        ]
        for index, tile_bounds in enumerate(bounds):
            keyed_tiles.append((index / len(bounds), (depth, offset, width, *tile_bounds)))
    return np.array([tile for _, tile in sorted(keyed_tiles)], WEIGHT_TILE)


@view
def _get_chunk_workspace(shards: Shards, chunk: int, thread_workspace: Workspace) -> Workspace:
    return Workspace(
        thread_workspace.sums,
        shards.outputs[chunk],
        shards.deltas[chunk],
        thread_workspace.transposed,
    )


@view
def _get_tile_gradient(state: OptimiserState, layer: Any, tile: Any) -> Floats:
    """A tile's contiguous gradient. A tile spans all rows or all columns of its layer."""
    start = layer.weight_offset + tile.row * layer.width + tile.column * layer.inputs
    rows = tile.row_end - tile.row
    columns = tile.column_end - tile.column
    gradient: Floats = view_block(state.gradient, start, rows, columns)
    return gradient


@inline
def _claim_task(job: Job, phase: int, task_count: int, thread_index: int, attempt: int) -> int:
    """The index of the task claimed in this attempt, or -1 if another thread has claimed it."""
    task = (thread_index * task_count // job.max_threads + attempt) % task_count
    return (
        task if claim_counter(job.counters, FIRST_CLAIM + COUNTER_STRIDE * task, phase + 1) else -1
    )


@subroutine
def _add_gradient(inputs: Floats, deltas: Floats, gradient: Floats, tile: Any) -> None:
    add_product(inputs.T[tile.row : tile.row_end], deltas, gradient)


@kernel
def train_batches(
    model: Model,
    state: OptimiserState,
    rule: UpdateRule,
    shards: Shards,
    job: Job,
    lists: SparseBuffers | None,
    words: Any,
    dense: Floats | None,
    thread_workspace: Workspace,
) -> None:
    """Execute tasks until none is left. A thread may join at any time, with its own workspace.

    The inputs are either `words` with `lists`, or `dense`. Numba prunes the unused branches.
    """
    thread_index = fetch_add(job.counters, JOINED_THREADS, 1)
    phase = 0  # A phase is identified by the number of tasks that precede it.
    sample_count = len(job.targets)
    phase_capacity = len(shards.errors) * CHUNK_SIZE
    for batch_start in range(0, sample_count, job.batch_size):
        batch_end = min(batch_start + job.batch_size, sample_count)
        for phase_start in range(batch_start, batch_end, phase_capacity):
            phase_end = min(phase_start + phase_capacity, batch_end)
            chunk_count = (phase_end - phase_start + CHUNK_SIZE - 1) // CHUNK_SIZE

            wait_until(job.counters, COMPLETED_TASKS, phase)
            for attempt in range(chunk_count):
                chunk = _claim_task(job, phase, chunk_count, thread_index, attempt)
                if chunk < 0:
                    continue
                workspace = _get_chunk_workspace(shards, chunk, thread_workspace)
                start = phase_start + chunk * CHUNK_SIZE
                end = min(start + CHUNK_SIZE, phase_end)
                if lists is not None:
                    forward_bits(
                        model,
                        workspace,
                        get_pass_buffers(lists, chunk),
                        slice_rows(words, start, end),
                    )
                if dense is not None:
                    forward(model, workspace, slice_rows(dense, start, end))
                targets = slice_rows(job.targets, start, end)
                shards.errors[chunk] += backward(model, workspace, targets, rule.cross_entropy)
                fetch_add(job.counters, COMPLETED_TASKS, 1)
            phase += chunk_count

            wait_until(job.counters, COMPLETED_TASKS, phase)
            for attempt in range(len(shards.tiles)):
                tile_index = _claim_task(job, phase, len(shards.tiles), thread_index, attempt)
                if tile_index < 0:
                    continue
                tile = shards.tiles[tile_index]
                layer = model.layers[tile.depth]
                gradient = _get_tile_gradient(state, layer, tile)
                for chunk in range(chunk_count):
                    start = phase_start + chunk * CHUNK_SIZE
                    end = min(start + CHUNK_SIZE, phase_end)
                    deltas = get_layer_block(shards.deltas[chunk], layer, end - start)
                    if tile.depth > 0:
                        previous_layer = model.layers[tile.depth - 1]
                        inputs = get_layer_block(shards.outputs[chunk], previous_layer, end - start)
                        _add_gradient(inputs, deltas, gradient, tile)
                        continue
                    if lists is not None:
                        chunk_lists = get_pass_buffers(lists, chunk)
                        scatter_rows(
                            deltas, tile.column, chunk_lists.entries, chunk_lists.ends, gradient
                        )
                    if dense is not None:
                        _add_gradient(slice_rows(dense, start, end), deltas, gradient, tile)
                if phase_end == batch_end:
                    step_count = job.initial_step_count + batch_start // job.batch_size + 1
                    update_tile(
                        rule,
                        state,
                        model.weights,
                        tile,
                        gradient,
                        batch_end - batch_start,
                        step_count,
                    )
                fetch_add(job.counters, COMPLETED_TASKS, 1)
            phase += len(shards.tiles)
