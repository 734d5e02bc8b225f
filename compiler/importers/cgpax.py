"""Genomes that cgpax saved: a flat array of genes, and the config.yaml that gives its layout."""

import difflib
import io
from itertools import accumulate
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec
import numpy as np
import yaml
from msgspec import Meta
from numpy.typing import NDArray

from gpcompile.compiler.errors import InputError, located, unknown
from gpcompile.compiler.files import read_bytes, read_text
from gpcompile.compiler.ir.operators import CGPAX_CONSTANTS, DEFAULT_OPERATORS
from gpcompile.compiler.limits import (
    MAX_ACTIONS,
    MAX_CONFIG_BYTES,
    MAX_NESTING,
    MAX_OBSERVATIONS,
    MAX_OPERATIONS,
)
from gpcompile.compiler.policy.genomes import Cgp, CgpNode, Genome, Lgp, LgpLine
from gpcompile.compiler.text import short_floats


class GenomeLayout(NamedTuple):
    solver: str
    observations: int
    actions: int
    size: int  # nodes or rows
    extra_registers: int
    constants: tuple[float, ...]


def read_layout(path: Path) -> GenomeLayout:
    text = read_text(path, MAX_CONFIG_BYTES)
    with located(path):
        config = _Config(text)
        solver = config.word("solver").lower()
        if solver not in ("cgp", "lgp"):
            raise unknown("solver", solver, ("cgp", "lgp"))
        if config.flag("recursive", default=False):
            raise InputError(
                "a recursive genome keeps state between steps, and controllers do not."
            )
        layout = GenomeLayout(
            solver=solver,
            observations=config.count("n_in_env", 1, MAX_OBSERVATIONS),
            actions=config.count("n_out", 1, MAX_ACTIONS),
            size=config.count("n_nodes" if solver == "cgp" else "n_rows", 1, MAX_OPERATIONS),
            extra_registers=0
            if solver == "cgp"
            else config.count("n_extra_registers", 0, MAX_OPERATIONS),
            constants=CGPAX_CONSTANTS if config.flag("use_input_constants", default=True) else (),
        )
        inputs = layout.observations + len(layout.constants)
        if "n_in" in config.entries and config.count("n_in", 1, 2 * MAX_OBSERVATIONS) != inputs:
            raise config.error("n_in", f"n_in_env and use_input_constants make it {inputs}")
        return layout


def read_genome(path: Path, layout: GenomeLayout) -> Genome:
    """Read the genome as it is stored. Validating the policy checks where its genes point."""
    content = read_bytes(path)
    size = layout.size
    with located(path):
        genes = _parse_array(content)
        count = 3 * size + layout.actions if layout.solver == "cgp" else 4 * size
        if len(genes) != count + size:
            raise InputError(
                f"it has {len(genes):,} genes, but the config describes a {layout.solver} genome "
                f"of {count + size:,}. Use the config.yaml of the same run."
            )
        indices = _as_indices(genes[:count])
        weights = short_floats(genes[count:])
        blocks = [indices[k * size : (k + 1) * size] for k in range(3)] + [indices[3 * size :]]
        if layout.solver == "cgp":
            firsts, seconds, functions, outputs = blocks
            nodes = tuple(map(CgpNode, _operator_names(functions), firsts, seconds, weights))
            return Cgp(layout.constants, nodes, tuple(outputs))
        registers, firsts, seconds, functions = blocks
        targets = [layout.observations + len(layout.constants) + target for target in registers]
        lines = tuple(map(LgpLine, targets, _operator_names(functions), firsts, seconds, weights))
        return Lgp(layout.constants, layout.extra_registers, lines)


def _parse_array(content: bytes) -> NDArray[np.float32]:
    try:
        array = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    except Exception:  # a damaged header raises whatever Python's tokenizer or allocator does
        raise InputError("this is not a whole .npy file of numbers.") from None
    if array.dtype.kind not in "fiu" or array.squeeze().ndim != 1:
        raise InputError(f"it holds {array.dtype} {array.shape}; one genome is a flat array.")
    with np.errstate(over="ignore"):
        return array.ravel().astype(np.float32)


def _as_indices(genes: NDArray[np.float32]) -> list[int]:
    for k, gene in enumerate(genes.tolist()):
        if not gene.is_integer() or gene < 0:
            raise InputError(f"gene {k} is {gene:g}, where the config calls for an index.")
    return [int(gene) for gene in genes.tolist()]


def _operator_names(functions: list[int]) -> list[str]:
    if (highest := max(functions)) >= len(DEFAULT_OPERATORS):
        last = len(DEFAULT_OPERATORS) - 1
        raise InputError(f"a function gene is {highest}, but cgpax's run from 0 to {last}.")
    return [DEFAULT_OPERATORS[function] for function in functions]


class _Config:
    """The top level of a YAML file. It is kept as nodes: they know their line, and build nothing.

    A run's config has many keys that do not concern the genome, so only near misses are refused.
    """

    def __init__(self, text: str) -> None:
        depths = accumulate(1 if mark in "[{" else -1 for mark in text if mark in "[]{}")
        if max(depths, default=0) > MAX_NESTING:  # the parser's time grows with its square
            raise InputError(f"it nests too deeply, past {MAX_NESTING} brackets.")
        try:
            root = yaml.compose(text, yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise InputError(f"line {line}: this is not valid YAML ({error.problem}).") from None
        except (yaml.YAMLError, RecursionError):
            raise InputError("this is not YAML, or it nests too deeply.") from None
        if not isinstance(root, yaml.MappingNode):
            raise InputError("it should hold one `key: value` a line, such as `solver: cgp`.")
        self.entries: dict[str, list[yaml.Node]] = {}
        for key, node in root.value:
            if isinstance(node, yaml.MappingNode):  # Weights & Biases writes {desc, value}
                node = next((v for k, v in node.value if _text(k).lower() == "value"), node)
            self.entries.setdefault(_text(key).lower(), []).append(node)

    def word(self, key: str, default: str | None = None) -> str:
        if key not in self.entries:
            if near := difflib.get_close_matches(key, self.entries, n=1, cutoff=0.8):
                raise InputError(f"unknown key {near[0]!r}. Did you mean {key!r}?")
            if default is None:
                raise InputError(f"the key {key} is missing.")
            return default
        first, *others = map(_text, self.entries[key])
        if any(other != first for other in others):
            raise self.error(key, f"it is also given as {first!r}")
        return first

    def count(self, key: str, least: int, most: int) -> int:
        try:
            return int(
                msgspec.convert(
                    self.word(key), Annotated[int, Meta(ge=least, le=most)], strict=False
                )
            )
        except msgspec.ValidationError:
            raise self.error(key, f"it must be a whole number from {least} to {most:,}") from None

    def flag(self, key: str, default: bool) -> bool:
        word = self.word(key, str(default)).lower()
        try:
            return msgspec.convert(yaml.SafeLoader.bool_values.get(word, word), bool, strict=False)
        except msgspec.ValidationError:
            raise self.error(key, "it must be true or false") from None

    def error(self, key: str, problem: str) -> InputError:
        node = self.entries[key][-1]
        return InputError(
            f"line {node.start_mark.line + 1}: {key} is {_text(node)!r}, but {problem}."
        )


def _text(node: yaml.Node) -> str:
    return str(node.value).strip() if isinstance(node, yaml.ScalarNode) else ""
