"""A layered network without bias terms."""

import math
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from dropfour_jit.guards import SetOnce, validate_integer
from nnet import passes
from nnet.activations import ACTIVATIONS
from nnet.threads import MIN_PARALLEL_MULTIPLICATIONS, get_thread_pool
from nnet.vectors import VECTOR_BYTES, Floats, allocate_aligned

TASKS_PER_THREAD = 4


@dataclass(frozen=True)
class Layer:
    """A layer's specification. Initial weights are uniform in +-`initial_range` / 2."""

    units: int
    activation: str = "unipolar"
    slope: float = 1.0
    amplify: float = 1.0
    initial_range: float = field(default=2.0, compare=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "units", validate_integer("a layer's units", self.units, 1))
        if self.activation not in ACTIVATIONS:
            choices = ", ".join(ACTIVATIONS)
            raise ValueError(f"unknown activation {self.activation!r}: choose from {choices}")
        for name, value in (("slope", self.slope), ("amplify", self.amplify)):
            if not 0 < value < math.inf:
                raise ValueError(f"{name} must be a finite number above 0, not {value}")
        if not 0 <= self.initial_range < math.inf:
            raise ValueError(f"initial_range must be finite and 0 or more: {self.initial_range}")

    @property
    def code(self) -> int:
        """The activation's index in `ACTIVATIONS`."""
        return ACTIVATIONS.index(self.activation)


class LayerTrace(NamedTuple):
    """One layer's weighted sums and activations for one sample."""

    sums: Floats
    activations: Floats


class Network(SetOnce):
    """Fully connected layers, listed from the input side; the last one is the output layer.

    `comment` is uninterpreted text that is preserved in files and copies.
    """

    SETTABLE = ("comment",)

    def __init__(
        self,
        inputs: int,
        layers: Iterable[Layer],
        *,
        seed: int | None = None,
        dtype: DTypeLike = np.float64,
    ) -> None:
        self.inputs = validate_integer("a network's inputs", inputs, 1)
        self.layers = tuple(layers)
        self.dtype = np.dtype(dtype)
        if not (self.layers and all(isinstance(layer, Layer) for layer in self.layers)):
            raise ValueError("a network needs a list of 1 or more Layer objects")
        if self.dtype not in (np.float32, np.float64):
            raise ValueError(f"dtype must be float32 or float64, not {self.dtype}")
        self.outputs = self.layers[-1].units
        self.comment = ""
        self.model = self._create_model()
        self.update_lock = threading.Lock()  # Held by a trainer while it updates the weights.
        self._thread_local = threading.local()
        rng = np.random.default_rng(seed)
        for index, layer in enumerate(self.layers):
            if bound := layer.initial_range / 2:
                weights = self._get_weights_view(index)
                weights[:] = rng.uniform(-bound, bound, weights.shape)

    @classmethod
    def from_weights(
        cls, layers: Iterable[Layer], weights: Iterable[ArrayLike], dtype: DTypeLike = np.float64
    ) -> "Network":
        """A network with a given (units, inputs) matrix for each layer."""
        matrices = [np.atleast_2d(matrix) for matrix in weights]
        zero_layers = [
            Layer(x.units, x.activation, x.slope, x.amplify, initial_range=0) for x in layers
        ]
        if len(matrices) != len(zero_layers) or not zero_layers:
            raise ValueError(f"got {len(zero_layers)} layers and {len(matrices)} weight matrices")
        network = cls(matrices[0].shape[1], zero_layers, dtype=dtype)
        for index, matrix in enumerate(matrices):
            network.set_weights(index, matrix)
        return network

    def copy(self, dtype: DTypeLike | None = None) -> "Network":
        """An independent network with the same weights, in another dtype if one is given."""
        matrices = map(self._get_weights_view, range(len(self.layers)))
        duplicate = Network.from_weights(
            self.layers, matrices, self.dtype if dtype is None else dtype
        )
        duplicate.comment = self.comment
        return duplicate

    def get_weights(self, layer: int) -> Floats:
        """A copy of a layer's weights, as (units, inputs)."""
        return self._get_weights_view(layer).copy()

    def set_weights(self, layer: int, weights: ArrayLike) -> None:
        """Replace a layer's weights with a (units, inputs) matrix."""
        view = self._get_weights_view(layer)
        new_weights = np.asarray(weights)
        if new_weights.shape != view.shape:
            raise ValueError(
                f"layer {layer} has weights of shape {view.shape}, not {new_weights.shape}"
            )
        view[:] = new_weights

    def predict(self, inputs: ArrayLike, threads: int | None = None) -> Floats:
        """The outputs for one sample, or for each row of a batch. Large batches use all cores."""
        input_array = np.asarray(inputs, self.dtype)
        rows = self.validate_rows(input_array, self.inputs, "inputs")
        outputs = np.empty((len(rows), self.outputs), self.dtype)
        multiplications = len(rows) * self.model.weights.size
        if multiplications < MIN_PARALLEL_MULTIPLICATIONS:
            passes.predict(self.model, self.workspace, rows, outputs)
        else:
            pool = get_thread_pool(threads, multiplications)
            task_count = TASKS_PER_THREAD * pool.size
            size = passes.CHUNK_SIZE * math.ceil(len(rows) / (passes.CHUNK_SIZE * task_count))
            slices = (slice(start, start + size) for start in range(0, len(rows), size))
            pool.map(
                lambda s: passes.predict(self.model, self.workspace, rows[s], outputs[s]), slices
            )
        return outputs if input_array.ndim == 2 else outputs[0]

    def trace(self, inputs: ArrayLike) -> list[LayerTrace]:
        """Every layer's weighted sums and activations for one sample."""
        if self.predict(inputs).ndim != 1:
            raise ValueError("trace takes one sample, not a batch")
        workspace = self.workspace
        spans = [slice(x["unit_offset"], x["unit_offset"] + x["units"]) for x in self.model.layers]
        return [
            LayerTrace(workspace.sums[span].copy(), workspace.outputs[span].copy())
            for span in spans
        ]

    def total_error(self, inputs: ArrayLike, targets: ArrayLike) -> float:
        """Half the summed squared differences, over all samples."""
        rows, target_rows = self.validate_samples(inputs, targets)
        return 0.5 * float(np.square(target_rows - self.predict(rows), dtype=np.float64).sum())

    def rms_error(self, inputs: ArrayLike, targets: ArrayLike) -> float:
        """The root of the mean squared difference, over all samples and outputs."""
        return math.sqrt(2 * self.total_error(inputs, targets) / np.size(targets))

    def validate_rows(self, values: ArrayLike, length: int, name: str) -> Floats:
        """Convert one sample or a batch to a contiguous (samples, length) matrix of `dtype`."""
        rows = np.ascontiguousarray(values, self.dtype)
        if rows.ndim > 2:
            raise ValueError(f"{name} must be one sample or a batch, not of shape {rows.shape}")
        if rows.shape[-1] != length:
            raise ValueError(f"the network takes {name} of length {length}, not {rows.shape[-1]}")
        return rows if rows.ndim == 2 else rows[None]

    def validate_samples(self, inputs: ArrayLike, targets: ArrayLike) -> tuple[Floats, Floats]:
        """Inputs and targets as matching matrices. With one output, targets may be a flat list."""
        rows = self.validate_rows(inputs, self.inputs, "inputs")
        target_rows = np.asarray(targets)
        if self.outputs == 1 and target_rows.ndim == 1 and len(rows) != 1:
            target_rows = target_rows[:, None]
        target_rows = self.validate_rows(target_rows, self.outputs, "targets")
        if len(rows) != len(target_rows):
            raise ValueError(f"got {len(rows)} inputs and {len(target_rows)} targets")
        if not (np.isfinite(rows).all() and np.isfinite(target_rows).all()):
            raise ValueError("inputs and targets must be finite")
        return rows, target_rows

    @property
    def workspace(self) -> passes.Workspace:
        """The calling thread's buffers for forward and backward passes."""
        if not hasattr(self._thread_local, "workspace"):
            self._thread_local.workspace = passes.create_workspace(self.model)
        workspace: passes.Workspace = self._thread_local.workspace
        return workspace

    def _create_model(self) -> passes.Model:
        lane_count = VECTOR_BYTES // self.dtype.itemsize
        records = []
        inputs = self.inputs
        weight_offset, unit_offset = 0, 0
        for layer in self.layers:
            width = math.ceil(layer.units / lane_count) * lane_count
            geometry = (inputs, layer.units, width, weight_offset, unit_offset)
            records.append((*geometry, layer.code, layer.slope, layer.amplify))
            weight_offset += inputs * width
            unit_offset += width
            inputs = layer.units
        read_only = np.frombuffer(np.array(records, passes.LAYER).tobytes(), passes.LAYER)
        return passes.Model(allocate_aligned(weight_offset, self.dtype), read_only)

    def _get_weights_view(self, layer: int) -> Floats:
        inputs, units, width, start, *_ = self.model.layers[layer].item()
        return self.model.weights[start : start + inputs * width].reshape(-1, width)[:, :units].T

    def __reduce__(self) -> tuple[Any, ...]:
        matrices = [self._get_weights_view(index) for index in range(len(self.layers))]
        return Network.from_weights, (self.layers, matrices, self.dtype), {"comment": self.comment}

    def __repr__(self) -> str:
        layers = ", ".join(f"{layer.units} {layer.activation}" for layer in self.layers)
        return f"<Network {self.inputs} inputs, {layers}, {self.dtype}>"


def with_bias(inputs: ArrayLike) -> Floats:
    """Append a constant input of 1 to a sample or a batch. Its weights act as biases."""
    input_array = np.asarray(inputs, np.float64)
    return np.concatenate([input_array, np.ones((*input_array.shape[:-1], 1))], axis=-1)
