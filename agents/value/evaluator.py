"""Evaluating the children of a position with a network."""

from typing import NamedTuple

import numpy as np

from agents.value.checkpoint import Checkpoint
from agents.value.encodings import Encoder, encode_words, get_output_sign
from agents.value.lookahead import OPEN, Children, allocate_children
from dropfour_jit import inline, kernel
from envs import rules
from envs.game import Game
from nnet.passes import Model, Workspace, create_workspace, get_layer_block, slice_rows
from nnet.sparse import SparseBuffers, Words, create_sparse_buffers, forward_bits
from nnet.vectors import Floats


class Evaluator(NamedTuple):
    """A network and the buffers to evaluate one position's children. Not thread-safe."""

    model: Model
    workspace: Workspace
    bit_lists: SparseBuffers
    encoder: Encoder
    tactics: bool
    words: Words  # (2 * columns, words)
    children: Children  # (columns,)


def create_evaluator(checkpoint: Checkpoint) -> Evaluator:
    """Create an evaluator that shares the checkpoint's weights."""
    encoding = checkpoint.encoding
    model = checkpoint.network.model
    max_samples = 2 * checkpoint.game.columns  # Each child and its mirror image.
    return Evaluator(
        model=model,
        workspace=create_workspace(model, max_samples),
        bit_lists=create_sparse_buffers(encoding.layout),
        encoder=encoding.encoder,
        tactics=bool(checkpoint.tactics),
        words=np.zeros((max_samples, len(encoding.layout.masks)), np.int64),
        children=allocate_children(checkpoint.game),
    )


@inline
def evaluate_children(game: Game, evaluator: Evaluator, child_count: int, view_count: int) -> None:
    """Set `value` for each OPEN child. A `view_count` of 2 averages it with the mirror image's."""
    model, workspace, bit_lists, encoder, _, words, all_children = evaluator
    children = all_children[:child_count]
    sample_count = list_open_positions(game, children, view_count, words)
    if sample_count == 0:
        return
    encode_words(game, encoder, slice_rows(words, 0, sample_count))
    forward_bits(model, workspace, bit_lists, slice_rows(words, 0, sample_count))
    outputs = get_layer_block(workspace.outputs, model.layers[-1], sample_count)
    assign_values(children, view_count, outputs, encoder.is_for_first_player)


@kernel
def evaluate_many_children(
    game: Game, evaluator: Evaluator, children: Children, view_count: int
) -> None:
    """`evaluate_children` for any number of records, which are not the evaluator's own."""
    for start in range(0, len(children), game.columns):
        child_count = min(game.columns, len(children) - start)
        for i in range(child_count):
            evaluator.children[i] = children[start + i]
        evaluate_children(game, evaluator, child_count, view_count)
        for i in range(child_count):
            children[start + i].value = evaluator.children[i].value


@inline
def list_open_positions(game: Game, children: Children, view_count: int, words: Words) -> int:
    """Write the bitboards of each OPEN child's views to the rows of `words`. Return the count."""
    sample_count = 0
    for child in children:
        if child.score == OPEN:
            words[sample_count, 0] = child.own
            words[sample_count, 1] = child.occupied
            if view_count == 2:
                words[sample_count + 1, 0] = rules.mirror(game, child.own)
                words[sample_count + 1, 1] = rules.mirror(game, child.occupied)
            sample_count += view_count
    return sample_count


@inline
def assign_values(
    children: Children, view_count: int, outputs: Floats, is_for_first_player: bool
) -> None:
    """Set `value` for each OPEN child from `outputs`, (samples, 1) as in `list_open_positions`."""
    sample_index = 0
    for child in children:
        if child.score == OPEN:
            mean = (outputs[sample_index, 0] + outputs[sample_index + view_count - 1, 0]) / 2
            # A third-party network may exceed -1..1, or overflow to NaN, which is treated as 0.
            value = min(max(mean, -1.0), 1.0) if mean == mean else 0.0
            child.value = child.side * get_output_sign(is_for_first_player, child.occupied) * value
            sample_index += view_count
