"""Opening an ONNX file, and finding out how large its network is."""

import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from gpcompile.compiler.errors import InputError, located
from gpcompile.compiler.files import PathLike, read_bytes
from gpcompile.compiler.limits import MAX_NETWORK_BYTES
from gpcompile.runtime.networks.label import Label, label_of

NETWORK = "network.onnx"  # in a run folder
_PRODUCTS = ("Gemm", "MatMul", "Conv", "GRU", "LSTM", "RNN")


class Network(NamedTuple):
    path: Path
    model: bytes  # with the tensors that it kept in other files
    label: Label | None
    parameters: int
    operations: int  # a product and a sum for each weight of a matrix, and nothing for the rest


def network_path(given: object) -> Path | None:
    """If this names a network, or a run folder that holds one."""
    if not isinstance(given, str | os.PathLike):
        return None
    path = Path(given)
    if os.path.isdir(path):
        return path / NETWORK if os.path.isfile(path / NETWORK) else None
    return path if path.suffix.lower() == ".onnx" else None


def read_network(given: PathLike) -> Network:
    import onnx
    from google.protobuf.message import DecodeError

    content = read_bytes(path := Path(given), MAX_NETWORK_BYTES)
    with located(path):
        try:
            model = onnx.load_model_from_string(content)
        except DecodeError:
            model = None
        if model is None or not model.graph.output:
            raise InputError("this is not an ONNX model, or only a part of one.")
        tensors = list(_within(model, onnx.TensorProto))
        _take_in([x for x in tensors if x.data_location == x.EXTERNAL], path.parent)
        label = label_of(model, path.parent)
    sizes = {
        x.name: math.prod(x.dims) for x in tensors if x.data_type == x.FLOAT or len(x.dims) > 1
    }
    matrices = {x.name for x in tensors if len(x.dims) > 1}
    products = (x for x in _within(model, onnx.NodeProto) if x.op_type in _PRODUCTS)
    operations = 2 * sum(sizes[x] for node in products for x in node.input if x in matrices)
    return Network(path, model.SerializeToString(), label, sum(sizes.values()), operations)


def _within(message: Any, kind: type) -> Iterator[Any]:
    """At any depth, since attributes, subgraphs and functions hold tensors too."""
    if isinstance(message, kind):
        yield message
    for field, value in message.ListFields():
        if field.message_type:
            for item in [value] if hasattr(value, "ListFields") else value:
                yield from _within(item, kind)


def _take_in(tensors: list[Any], folder: Path) -> None:
    """So that onnxruntime never opens a file that the model names."""
    import onnx

    room = MAX_NETWORK_BYTES
    for tensor in tensors:
        for location in (x.value for x in tensor.external_data if x.key == "location"):
            if "\0" in location or not (folder / location).resolve().is_relative_to(
                folder.resolve()
            ):
                raise InputError(
                    f"its tensor {tensor.name!r} lies in {location!r}, outside the network's "
                    "folder. Save the network as one file, or with its data beside it."
                )
            if (
                os.path.isfile(folder / location)
                and os.path.getsize(folder / location) > MAX_NETWORK_BYTES
            ):
                room = -1
        try:
            if room >= 0:
                onnx.external_data_helper.load_external_data_for_tensor(tensor, str(folder))
        except (onnx.checker.ValidationError, OSError, ValueError) as error:
            raise InputError(f"cannot read its tensor {tensor.name!r}: {error}") from None
        if (room := room - len(tensor.raw_data)) < 0:
            raise InputError(f"its tensors pass the limit of {MAX_NETWORK_BYTES:,} bytes.")
        tensor.ClearField("data_location")
        tensor.ClearField("external_data")
