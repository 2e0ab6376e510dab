"""A program as an ONNX model, which works through its rows in blocks so that its memory is bounded."""

from collections.abc import Iterator, Mapping
from itertools import count

from onnx import GraphProto, ValueInfoProto, helper

import leastwise
from leastwise.exporting.graph import operations as ops
from leastwise.exporting.graph.program import Program
from leastwise.exporting.graph.values import Value
from leastwise.exporting.limits import NotExportable
from leastwise.exporting.onnx.blocks import copy_as
from leastwise.exporting.onnx.operations import Translator, translate_in_blocks
from leastwise.exporting.onnx.writer import ML, Writer, declared, tensor
from leastwise.table.names import unique_names

# The earliest that have TreeEnsemble.
_OPERATOR_SETS = {"": 21, ML: 5}
_IR_VERSION = 10
_MOST_BYTES = 2**31 - 1  # of any protocol buffer
_ROWS = "rows"


def print_onnx(program: Program) -> bytes:
    input_names = _input_names(program)
    writer = Writer(_unused_names({*input_names, *program.outputs}))
    columns = [_read(writer, value, name) for value, name in zip(program.inputs, input_names, strict=True)]
    table = writer.node("Concat", *(writer.reshape(column, -1, 1) for column in columns), axis=1)

    def bind_columns(translator: Translator, block: str) -> None:
        for position, value in enumerate(program.inputs):
            translator.bind(value, translator.writer.node("Gather", block, translator.writer.whole(position), axis=1))

    results = translate_in_blocks(writer, table, program.inputs, list(program.outputs.values()), bind_columns)
    for name, result in zip(program.outputs, results, strict=True):
        copy_as(writer, result, name)

    graph = writer.graph(
        "leastwise",
        [_declared_input(value, name) for value, name in zip(program.inputs, input_names, strict=True)],
        [declared(name, float, [_ROWS, *value.shape[1:]]) for name, value in program.outputs.items()],
    )
    return _serialised(graph, program)


def _input_names(program: Program) -> list[str]:
    """A column that is named as an output is renamed, as `predict` renames it."""
    names = program.input_names
    renamed = unique_names(names, list(program.outputs))
    return [new if old in program.outputs else old for old, new in zip(names, renamed, strict=True)]


def _unused_names(taken: set[str]) -> Iterator[str]:
    return (name for name in map("v{}".format, count()) if name not in taken)


def _declared_input(value: Value, name: str) -> ValueInfoProto:
    return declared(name, object if isinstance(value.operation, ops.LevelInput) else float, [_ROWS])


def _read(writer: Writer, value: Value, name: str) -> str:
    levels = value.operation
    if not isinstance(levels, ops.LevelInput):
        return name
    if not levels.ignores_case:
        return _encode(writer, name, levels.numbers, levels.unseen)
    # Splitting nowhere trims the spaces. It gives a column, or none at all if every row is blank.
    trimmed, _ = writer.node_with_outputs("StringSplit", (name,), 2, maxsplit=0)
    codes = _encode(writer, trimmed, _in_usual_cases(levels.numbers), levels.unseen)
    or_blank = writer.node("Pad", codes, writer.whole([0, 0, 0, 1]), writer.constant(levels.numbers[""], float))
    return writer.node("Gather", or_blank, writer.whole(0), axis=1)


def _in_usual_cases(given: Mapping[str, float]) -> dict[str, float]:
    """The operator that would fold case needs a locale, which many machines lack."""
    numbers = dict(given)
    for spelling, number in given.items():
        for other in (spelling.upper(), spelling.title(), spelling.capitalize()):
            if other.lower() == spelling.lower():
                numbers.setdefault(other, number)
    return numbers


def _encode(writer: Writer, name: str, numbers: Mapping[str, float], unseen: float) -> str:
    return writer.node(
        "LabelEncoder",
        name,
        domain=ML,
        keys_strings=list(numbers),
        values_tensor=tensor(list(numbers.values()), float),
        default_tensor=tensor([unseen], float),
    )


def _serialised(graph: GraphProto, program: Program) -> bytes:
    model = helper.make_model(
        graph,
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid(domain, version) for domain, version in _OPERATOR_SETS.items()],
        producer_name="leastwise",
        producer_version=leastwise.__version__,
        doc_string="\n".join(program.about),
    )
    if model.ByteSize() > _MOST_BYTES:
        raise NotExportable("The model is larger than the 2 GB that an ONNX file can hold. Fit it with --for onnx.")
    return bytes(model.SerializeToString())
