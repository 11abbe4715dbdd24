"""A very small inference engine."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from google.protobuf import json_format, struct_pb2
from numpy.typing import ArrayLike, NDArray

from tinyinfer import _core

__all__ = ["Layer", "Model", "providers"]


def providers() -> list[str]:
    """What this build can run on: `cpu`, and perhaps `cuda` and `tensorrt-MAJOR.MINOR`."""
    major, minor = divmod(_core.tensorrt_version(), 100)
    return ["cpu", *(["cuda"] if _core.has_cuda() else []), *([f"tensorrt-{major}.{minor}"] if major else [])]


def _floats(values: ArrayLike) -> NDArray[np.float32]:
    return np.ascontiguousarray(values, dtype=np.float32)


@dataclass(frozen=True)
class Layer:
    """A dense layer. `weights` has one row for each output."""

    weights: ArrayLike
    bias: ArrayLike
    relu: bool = False


class Model:
    """Layers that run one after another."""

    def __init__(self, layers: Iterable[Layer]) -> None:
        self._layers = list(layers)
        self._engine = _core.Engine()
        for layer in self._layers:
            self._engine.add_dense(_floats(layer.weights), _floats(layer.bias), layer.relu)

    def run(self, rows: ArrayLike, *, gpu: bool = False) -> NDArray[np.float32]:
        """One row of outputs for each row of inputs."""
        given = _floats(rows)
        output = np.empty((len(given), np.size(self._layers[-1].bias) if self._layers else 0), np.float32)
        self._engine.run(given, output, gpu)
        return output

    def to_bytes(self) -> bytes:
        """The model as a protobuf message."""
        message = struct_pb2.ListValue()
        for layer in self._layers:
            weights, bias = _floats(layer.weights).tolist(), _floats(layer.bias).tolist()
            message.add_struct().update({"weights": weights, "bias": bias, "relu": layer.relu})
        return message.SerializeToString(deterministic=True)

    @classmethod
    def from_bytes(cls, data: bytes) -> Model:
        """Read what `to_bytes` wrote."""
        layers = json_format.MessageToDict(struct_pb2.ListValue.FromString(data))
        return cls(Layer(**layer) for layer in layers)
