"""An ONNX file as a value model. It needs the `onnx` extra.

Its input is observations, channels first or last, or else the inputs of an exported network.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from agents.utils.errors import require_extra
from agents.value.checkpoint import parse_comment
from agents.value.encodings import Encoding
from agents.value.model import ValueModel
from envs.game import Game
from nnet.threads import get_thread_count

ONNX_SUFFIX = ".onnx"
PLANE_COUNT = 2
PROVIDERS = ("CUDAExecutionProvider", "CPUExecutionProvider")  # In order of preference.
_MISSING_EXTRA = "an .onnx agent needs onnx and onnxruntime"
_FATAL_SEVERITY = 4  # onnxruntime would log each error that it also raises.

type Shape = tuple[int | None, ...]  # None is a dynamic dimension.


@dataclass(frozen=True)
class OnnxModel:
    name: str
    content: bytes  # Self-contained: it includes any external weights.
    input_name: str
    input_shape: Shape
    input_dtype: np.dtype[Any]
    output_name: str
    encoding: Encoding | None  # Of an exported network.
    tactics: bool

    @property
    def is_channels_first(self) -> bool:
        return self.encoding is None and self.input_shape[1] == PLANE_COUNT

    @property
    def board_size(self) -> str | None:
        """The board that the shape of its observations implies, unless that is dynamic."""
        if self.encoding:
            return self.encoding.game.size
        rows, columns = self.input_shape[2:] if self.is_channels_first else self.input_shape[1:3]
        return f"{columns}x{rows}" if rows and columns else None

    def create_value_model(self, game: Game) -> ValueModel:
        return ValueModel(_Session(self), game, self.tactics, encoding=self.encoding)


def read_onnx_model(path: Path, encoding_file: str | None = None) -> OnnxModel:
    """`encoding_file` names the user-defined encoding of an exported network."""
    with require_extra("onnx", _MISSING_EXTRA):
        import onnx
        from google.protobuf.message import Error as ProtobufError

        from nnet.onnx_format import PRODUCER
    try:
        model = onnx.load(path, format="protobuf")
        content = model.SerializeToString()
    except (ProtobufError, onnx.checker.ValidationError) as error:
        raise ValueError(f"{path}: invalid ONNX model: {_get_first_line(error)}") from None

    weight_names = {weights.name for weights in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in weight_names]
    try:
        if len(inputs) != 1:
            raise ValueError(f"it has {len(inputs)} inputs; expected 1, the observations")
        shape = _get_shape(inputs[0])
        encoding = None
        tactics = True
        if model.producer_name == PRODUCER:
            metadata = parse_comment(model.doc_string, shape[-1] or 0)
            encoding = metadata.load_encoding(encoding_file)
            tactics = metadata.tactics
        elif encoding_file:
            raise ValueError("encoding= is only for a network that dropfour exported")
        elif len(shape) != 4 or PLANE_COUNT not in (shape[1], shape[3]):
            raise ValueError(
                f"its input has shape {_format_shape(shape)}; "
                "expected (n, rows, columns, 2) or (n, 2, rows, columns)"
            )
        output_name = _find_value_output(model.graph.output)
    except ValueError as error:
        raise ValueError(f"{path} cannot play: {error}") from None
    dtype = onnx.helper.tensor_dtype_to_np_dtype(inputs[0].type.tensor_type.elem_type)
    return OnnxModel(
        str(path), content, inputs[0].name, shape, dtype, output_name, encoding, tactics
    )


def _get_shape(value: Any) -> Shape:
    return tuple(dimension.dim_value or None for dimension in value.type.tensor_type.shape.dim)


def _format_shape(shape: Shape) -> str:
    return f"({', '.join(str(size or 'n') for size in shape)})"


def _find_value_output(outputs: Any) -> str:
    """The output with one number for each position. A policy output beside it is ignored."""
    shapes = {output.name: _get_shape(output) for output in outputs}
    names = [name for name, shape in shapes.items() if shape[1:] in ((), (1,), (None,))]
    if len(names) != 1:
        found = " and ".join(map(_format_shape, shapes.values())) or "none"
        raise ValueError(f"expected one output of shape (n) or (n, 1), the values; found {found}")
    return str(names[0])


def _get_first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


class _Session:
    """A model function. Unlike onnxruntime's session, it can be pickled."""

    def __init__(self, model: OnnxModel) -> None:
        with require_extra("onnx", _MISSING_EXTRA):
            import onnxruntime
        self._model = model
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _FATAL_SEVERITY
        options.intra_op_num_threads = get_thread_count(None)
        # A spinning thread would take a core from the other workers.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        providers = [name for name in PROVIDERS if name in onnxruntime.get_available_providers()]
        try:
            self._session = onnxruntime.InferenceSession(model.content, options, providers)
        except Exception as error:  # Its errors have no other common base class.
            raise ValueError(f"{model.name} cannot be loaded: {_get_first_line(error)}") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._model,)

    def __call__(self, inputs: Any) -> Any:
        model = self._model
        if model.is_channels_first:
            inputs = inputs.transpose(0, 3, 1, 2)
        inputs = np.ascontiguousarray(inputs, model.input_dtype)
        fixed_size = model.input_shape[0]
        if fixed_size is None:
            return self._run(inputs)
        # `resize` pads by repeating positions.
        batch_count = (len(inputs) + fixed_size - 1) // fixed_size
        batches = np.resize(inputs, (batch_count, fixed_size, *inputs.shape[1:]))
        return np.concatenate([np.ravel(self._run(batch)) for batch in batches])[: len(inputs)]

    def _run(self, inputs: Any) -> Any:
        model = self._model
        try:
            return self._session.run([model.output_name], {model.input_name: inputs})[0]
        except Exception as error:
            raise ValueError(f"{model.name} failed: {_get_first_line(error)}") from None
