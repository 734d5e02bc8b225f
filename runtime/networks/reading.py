"""Opening an ONNX file, and finding out how large its network is."""

import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from gpcompile.compiler.errors import InputError, located
from gpcompile.compiler.files import PathLike, read_bytes
from gpcompile.compiler.limits import MAX_NETWORK_BYTES
from gpcompile.runtime.networks.label import Label, label_of

NETWORK = "network.onnx"  # in a run folder
_PRODUCTS = re.compile("Gemm|MatMul|Conv|Einsum|GRU|LSTM|RNN")  # also in quantised forms
_DRAWS = re.compile("Random|Multinomial|Bernoulli")


class Network(NamedTuple):
    path: Path
    model: bytes  # with the tensors that it kept in other files
    label: Label | None
    parameters: int
    operations: int  # a product and a sum for each weight of a matrix, and nothing for the rest
    random_outputs: frozenset[str] = frozenset()
    options: Mapping[str, str] = {}  # what the user has said of its ports and its scale


def network_path(source: object) -> Path | None:
    """Return the path of the network that this names or, as a run folder, holds."""
    if not isinstance(source, str | os.PathLike):
        return None
    path = Path(source)
    if os.path.isdir(path):
        return path / NETWORK if os.path.isfile(path / NETWORK) else None
    return path if path.suffix.lower() == ".onnx" else None


def read_network(source: PathLike) -> Network:
    import onnx
    from google.protobuf.message import DecodeError
    from onnx.inliner import inline_local_functions

    content = read_bytes(path := Path(source), MAX_NETWORK_BYTES)
    with located(path):
        try:
            model = onnx.load_model_from_string(content)
        except DecodeError:
            model = None
        if model is None or not model.graph.output:
            raise InputError("this is not an ONNX model, or only a part of one.")
        tensors = list(_find_within(model, onnx.TensorProto))
        _load_external_data(
            [tensor for tensor in tensors if tensor.data_location == tensor.EXTERNAL], path.parent
        )
        label = label_of(model, path.parent)
        content = model.SerializeToString()
        try:
            graph = onnx.shape_inference.infer_shapes(inline_local_functions(model)).graph
        except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError, RuntimeError):
            graph = model.graph  # onnxruntime will say what is wrong with it
    parameters = sum(
        math.prod(tensor.dims)
        for tensor in tensors
        if tensor.data_type == tensor.FLOAT or tensor.dims[1:]
    )
    draws = (node for node in _find_within(graph, onnx.NodeProto) if _DRAWS.match(node.op_type))
    random = _downstream(graph, (name for draw in draws for name in draw.output))
    return Network(path, content, label, parameters, _count_operations(graph), frozenset(random))


def _count_operations(graph: Any) -> int:
    """Count a matrix as weights if no input affects it, however it is stored or rearranged."""
    import onnx

    shapes = {
        value.name: [size.dim_value for size in value.type.tensor_type.shape.dim]
        for value in _find_within(graph, onnx.ValueInfoProto)
    }
    stored = {tensor.name: list(tensor.dims) for tensor in _find_within(graph, onnx.TensorProto)}
    varying = _downstream(graph, (value.name for value in graph.input if value.name not in stored))
    matrices = {
        name: shape
        for name, shape in (shapes | stored).items()
        if shape[1:] and name not in varying
    }
    products = (
        node for node in _find_within(graph, onnx.NodeProto) if _PRODUCTS.search(node.op_type)
    )
    return 2 * sum(
        math.prod(matrices[name]) for node in products for name in node.input if name in matrices
    )


def _downstream(graph: Any, sources: Iterable[str]) -> set[str]:
    """Return the names of these values and of all that depend on them."""
    reached = set(sources)
    for node in graph.node:
        parts = list(_find_within(node, type(node)))  # with those of its branches or its loop
        if any(reached.intersection([*part.input, *part.output]) for part in parts):
            reached.update(name for part in parts for name in part.output if name)
    return reached


def _find_within(message: Any, kind: type) -> Iterator[Any]:
    """Yield each message of a kind at any depth. Attributes and subgraphs hold tensors too."""
    if isinstance(message, kind):
        yield message
    for field, value in message.ListFields():
        if field.message_type:
            for item in [value] if hasattr(value, "ListFields") else value:
                yield from _find_within(item, kind)


def _load_external_data(tensors: list[Any], folder: Path) -> None:
    """Load tensors from beside the model, so that onnxruntime never opens a file that it names."""
    import onnx

    room = MAX_NETWORK_BYTES
    for tensor in tensors:
        for location in (entry.value for entry in tensor.external_data if entry.key == "location"):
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
