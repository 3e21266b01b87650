"""Backpropagation, a sample or a batch at a time."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dropfour_jit.guards import SetOnce, validate_integer
from nnet import batches, online
from nnet.network import Network
from nnet.optimisers import OptimiserState, UpdateRule, check_rates
from nnet.passes import CHUNK_SIZE
from nnet.sparse import BitLayout, Words
from nnet.threads import ThreadPool, get_thread_pool
from nnet.vectors import Floats, allocate_aligned

OPTIMISERS = ("sgd", "adam")
LOSSES = ("squared", "cross-entropy")


class Trainer(SetOnce):
    """Updates a network in place. `learning_rate` and `momentum` may change between calls.

    With "sgd", step = rate * delta * input + momentum * previous step; a batch takes the mean over
    its samples. With "adam", `momentum` is beta 1. Weight decay is decoupled: each update first
    shrinks the weights by rate * weight_decay. Errors are half the summed squared differences,
    taken before the update, whichever the loss. Large batches use up to `threads`, by default all
    cores, with the same result. Concurrent calls are serialised by the network's lock.
    """

    SETTABLE = ("learning_rate", "momentum", "weight_decay")

    def __init__(
        self,
        network: Network,
        learning_rate: float = 0.1,
        momentum: float | None = None,
        *,
        optimiser: str = "sgd",
        weight_decay: float = 0.0,
        loss: str = "squared",
        threads: int | ThreadPool | None = None,
    ) -> None:
        for name, choice, choices in (("optimiser", optimiser, OPTIMISERS), ("loss", loss, LOSSES)):
            if choice not in choices:
                raise ValueError(f"unknown {name} {choice!r}: choose from {', '.join(choices)}")
        if not isinstance(network, Network):
            raise TypeError(f"expected a Network, not {network!r}")
        output = network.layers[-1].activation
        if loss == "cross-entropy" and output not in ("unipolar", "bipolar", "tanh"):
            raise ValueError(f"cross-entropy needs a unipolar, bipolar or tanh output: {output}")
        if momentum is None:
            momentum = 0.9 if optimiser == "adam" else 0.0
        self.network = network
        self.optimiser = optimiser
        self.loss = loss
        self.learning_rate = learning_rate
        self.momentum = momentum
        self.weight_decay = weight_decay
        check_rates(learning_rate, momentum, weight_decay)
        self.threads = threads
        get_thread_pool(threads, 0)  # Validates `threads`.
        self._shards_key: tuple[BitLayout | None, int] | None = None
        self._deferred = online.create_deferred_updates(network.model)
        weights = network.model.weights
        gradient, velocity, squares = (
            allocate_aligned(weights.size, weights.dtype) for _ in range(3)
        )
        self.state = OptimiserState(gradient, velocity, squares, np.zeros(1, np.int64))

    def reset(self) -> None:
        """Zero the optimiser state."""
        with self.network.update_lock:
            for array in self.state:
                array.fill(0)

    def step(self, inputs: ArrayLike, targets: ArrayLike) -> float:
        """One update, from one sample or one batch. Returns the error before it."""
        return self.epoch(inputs, targets, batch_size=None)

    def epoch(
        self,
        inputs: ArrayLike,
        targets: ArrayLike,
        batch_size: int | None = 1,
        shuffle: np.random.Generator | None = None,
    ) -> float:
        """Visit every sample once, in order or shuffled. Returns the sum of their errors."""
        network = self.network
        rule = self._create_rule()
        rows, target_rows = network.validate_samples(inputs, targets)
        if shuffle is not None:
            order = shuffle.permutation(len(rows))
            rows = rows.take(order, axis=0)
            target_rows = target_rows.take(order, axis=0)
        size = _resolve_batch_size(batch_size, len(rows))
        if size > 1 or rule.adam:
            return self._train_batches(rule, None, rows, target_rows, size)
        with network.update_lock:
            return online.train_online(
                network.model,
                network.workspace,
                self.state,
                rule,
                self._deferred,
                rows,
                target_rows,
            )

    def epoch_bits(
        self, layout: BitLayout, samples: Words, targets: ArrayLike, batch_size: int | None = 1
    ) -> float:
        """`epoch` for 0/1 inputs, as (samples, words) bits, with (samples, outputs) targets."""
        network = self.network
        if not isinstance(layout, BitLayout):
            raise TypeError(f"expected a BitLayout, not {layout!r}")
        sample_array = np.asarray(samples)
        if sample_array.dtype.kind not in "iu":
            raise TypeError(f"samples must be words of integers, not {sample_array.dtype}")
        words = np.ascontiguousarray(sample_array, np.int64)
        target_rows = network.validate_rows(targets, network.outputs, "targets")
        if not np.isfinite(target_rows).all():
            raise ValueError("targets must be finite")
        if layout.inputs != network.inputs:
            raise ValueError(f"the network takes {network.inputs} inputs, not {layout.inputs}")
        expected_shape = (len(target_rows), len(layout.masks))
        if words.shape != expected_shape:
            raise ValueError(f"samples must have shape {expected_shape}, not {words.shape}")
        size = _resolve_batch_size(batch_size, len(words))
        return self._train_batches(self._create_rule(), layout, words, target_rows, size)

    def _train_batches(
        self,
        rule: UpdateRule,
        layout: BitLayout | None,
        inputs: Any,
        targets: Floats,
        batch_size: int,
    ) -> float:
        network = self.network
        model = network.model
        chunk_count = min(math.ceil(batch_size / CHUNK_SIZE), batches.MAX_CHUNKS)
        multiplications = 3 * len(targets) * model.weights.size  # Forward, backward and gradient.
        pool = get_thread_pool(self.threads if chunk_count > 1 else 1, multiplications)
        with network.update_lock:
            if self._shards_key != (layout, chunk_count):
                self._shards, self._lists = batches.create_shards(model, layout, chunk_count)
                self._shards_key = layout, chunk_count
            self._shards.errors.fill(0)
            step_count = int(self.state.steps[0])
            job = batches.create_job(self._shards, targets, batch_size, step_count, pool.size)
            words = inputs if layout else None
            dense = None if layout else inputs
            arguments = model, self.state, rule, self._shards, job, self._lists, words, dense
            pool.run(lambda: batches.train_batches(*arguments, network.workspace))
            self.state.steps[0] += math.ceil(len(targets) / batch_size)
            return math.fsum(self._shards.errors.tolist())

    def _create_rule(self) -> UpdateRule:
        rate, momentum, decay = self.learning_rate, self.momentum, self.weight_decay
        check_rates(rate, momentum, decay)
        is_adam = self.optimiser == "adam"
        is_cross_entropy = self.loss == "cross-entropy"
        return UpdateRule(float(rate), float(momentum), float(decay), is_adam, is_cross_entropy)


def _resolve_batch_size(batch_size: int | None, sample_count: int) -> int:
    size = sample_count if batch_size is None else validate_integer("batch_size", batch_size, 1)
    return max(min(size, sample_count), 1)
