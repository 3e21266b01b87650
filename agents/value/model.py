"""Evaluating positions with an outside model: any function from a batch of inputs to values."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from agents.value.encodings import Encoding
from agents.value.evaluator import assign_values, list_open_positions
from agents.value.lookahead import Bitboards, Children
from dropfour_jit import kernel
from envs.game import Game
from envs.observations import observe_positions
from nnet.sparse import Words
from nnet.vectors import Floats

DEFAULT_BATCH_SIZE = 1024
VALUE_TOLERANCE = 1e-4  # A float32 tanh may exceed 1 by a rounding error.

ModelFunction: TypeAlias = Callable[[Any], ArrayLike]


@dataclass(frozen=True)
class ValueModel:
    """`function` maps (n, rows, columns, 2) observations to n values for the side to move.

    With an `encoding`, it has the inputs and the outputs of a network with that encoding instead.
    """

    function: ModelFunction
    game: Game
    tactics: bool = True
    batch_size: int = DEFAULT_BATCH_SIZE  # The most positions in one call.
    encoding: Encoding | None = None

    def evaluate_children(self, children: Children, view_count: int) -> None:
        """Set `value` for each OPEN record of `children`, a contiguous array of any shape."""
        children = children.reshape(-1)
        positions = np.empty((view_count * len(children), 2), np.int64)
        position_count = _list_open_positions(self.game, children, view_count, positions)
        if position_count == 0:
            return
        # Batches of equal size, so that the last one is not small.
        batch_count = math.ceil(position_count / self.batch_size)
        batches = np.array_split(positions[:position_count], batch_count)
        outputs = np.concatenate([self._call(batch[:, 0], batch[:, 1]) for batch in batches])
        is_for_first_player = self.encoding is not None and self.encoding.is_for_first_player
        _assign_values(children, view_count, outputs, is_for_first_player)

    def _call(self, own: Bitboards, occupied: Bitboards) -> Floats:
        if self.encoding:
            inputs = self.encoding.encode_positions(own, occupied)
        else:
            inputs = observe_positions(self.game, own, occupied)
        return _validate_outputs(self.function(inputs), len(inputs))


def _validate_outputs(outputs: Any, count: int) -> Floats:
    """Return a (count, 1) float32 copy, as a model may reuse its output buffer."""
    expected = f"expected {count} numbers, one for each position"
    try:
        values = np.asarray(outputs).astype(np.float32, casting="same_kind")
    except (RuntimeError, TypeError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise TypeError(
            f"the model returned a {type(outputs).__name__}; {expected} ({reason})"
        ) from None
    if values.shape not in ((count,), (count, 1)) and not (count == 1 and values.ndim == 0):
        raise ValueError(f"the model returned shape {values.shape}; {expected}")
    values = values.reshape(count, 1)
    is_valid = np.abs(values) <= 1 + VALUE_TOLERANCE  # False for NaN.
    if not is_valid.all():
        value = values[~is_valid][0]
        text = "NaN" if np.isnan(value) else f"{value:g}"
        raise ValueError(f"the model returned {text}; values must be from -1 to 1")
    return values


@kernel
def _list_open_positions(game: Game, children: Children, view_count: int, words: Words) -> int:
    return list_open_positions(game, children, view_count, words)


@kernel
def _assign_values(
    children: Children, view_count: int, outputs: Floats, is_for_first_player: bool
) -> None:
    assign_values(children, view_count, outputs, is_for_first_player)
