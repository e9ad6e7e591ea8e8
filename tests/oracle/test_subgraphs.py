"""Files with several subgraphs: signatures, branches and loops."""

import re

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from harness import board, oracle, tflite
from harness.network import Network, diagnose

COUNT, FLAG, FLOATS = ("int32", None, 0), ("bool", None, 0), ("float32", None, 0)
STATE = ("int8", 0.02, 3)
STEPS = 5


def assert_runs_in_tflm(avior, data, inputs):
    """Also as text, as an export, and in the arena that the C header asks for."""
    wanted = oracle.run_tflm(data, inputs)
    for engine in ("npu", "reference"):
        oracle.assert_identical(avior.run(data, inputs, engine=engine), wanted)
    text = avior.to_text(data)
    avior("fmt", "--check", text)
    oracle.assert_identical(oracle.run_tflm(avior.export(text), inputs), wanted)
    compiled = avior.build(text)
    oracle.assert_identical(avior.run(compiled, inputs), wanted)
    avior("inspect", compiled)
    avior("build", text, "--output-format", "c", "-o", "m.h")
    arena = int(re.search(r"M_ARENA_BYTES (\d+)", (avior.folder / "m.h").read_text())[1])
    oracle.assert_identical(board.run(avior, compiled, inputs, arena), wanted)
    return tflite.operator_names(compiled)


def branch(net, flag, x, depth):
    """A dense layer or, if `depth` allows, another branch."""
    result = net.tensor([1, 8], *STATE)
    numbers = {}
    for side in ("then", "else"):
        inner, numbers[f"{side}SubgraphIndex"] = net.subgraph()
        own_flag, y = inner.input([1], "bool"), inner.input([1, 8], *STATE)
        y = inner.dense(y, 8, STATE)
        inner.finish([branch(inner, own_flag, y, depth - 1) if depth and side == "then" else y])
    net.operator("IF", [flag, flag, x], [result], "If", **numbers)
    return result


def test_branches_stay_on_the_cpu_between_offloaded_layers(avior):
    net = Network()
    flag, x = net.input([1], "bool"), net.dense(net.image([1, 6]), 8, STATE)
    data = net.finish([net.dense(branch(net, flag, x, 1), 3, STATE)])
    inputs = tflite.seeded_inputs(data, 4)
    inputs[0][:, 0] = [True, False, False, True]
    assert assert_runs_in_tflm(avior, data, inputs) == ["ethos-u", "IF", "ethos-u"]
    assert diagnose(avior, data) == ({("warning", "npu-control-flow")}, ["branch"])


def test_a_constant_branch_is_inlined(avior):
    net = Network()
    data = net.finish([branch(net, net.constant(np.array([True])), net.input([1, 8], *STATE), 2)])
    assert assert_runs_in_tflm(avior, data, tflite.seeded_inputs(data)) == ["ethos-u"]


def loop(net, limit, values, elements, step):
    """Applies `step` to `values` for each count below `limit`."""
    kinds = [([], COUNT), ([], COUNT), *elements]
    (condition, first), (body, second) = net.subgraph(), net.subgraph()
    count, end, *_ = [condition.input(shape, *element) for shape, element in kinds]
    condition.finish([condition.apply("LESS", [count, end], [], FLAG)])
    count, end, *own = [body.input(shape, *element) for shape, element in kinds]
    following = body.apply("ADD", [count, body.integers(1)], [], COUNT)
    body.finish([following, end, *step(body, count, *own)])
    results = [net.tensor(shape, *element) for shape, element in kinds]
    numbers = {"condSubgraphIndex": first, "bodySubgraphIndex": second}
    net.operator("WHILE", [net.integers(0), limit, *values], results, "While", **numbers)
    return results[2:]


@pytest.mark.parametrize("count", [None, 0, 3])
def test_a_loop_is_unrolled_if_its_count_is_constant(avior, count):
    net = Network()
    x = net.dense(net.image([1, 6]), 8, STATE)
    limit = net.input([], "int32") if count is None else net.integers(count)
    [x] = loop(net, limit, [x], [([1, 8], STATE)], lambda body, _, y: [body.dense(y, 8, STATE)])
    data = net.finish([net.dense(x, 3, STATE)])
    inputs = tflite.seeded_inputs(data, 3)
    inputs[1:] = [np.array([2, 0, 5], "int32")] * (count is None)
    expected = ["ethos-u", "WHILE", "ethos-u"] if count is None else ["ethos-u"]
    assert assert_runs_in_tflm(avior, data, inputs) == expected


def cell(body, count, sequence, hidden, outputs, in_place):
    """A recurrent step as the converter writes it: its variables are floats."""
    sequence_8 = body.apply("QUANTIZE", [sequence], [STEPS, 1, 4], STATE)
    x = body.apply("GATHER", [sequence_8, count], [1, 4], STATE, "Gather")
    earlier = body.apply("QUANTIZE", [hidden], [1, 4], ("int8", 0.015, -5))
    total = body.apply(
        "ADD", [body.dense(x, 4, STATE), body.dense(earlier, 4, STATE)], [1, 4], STATE
    )
    row = body.apply("RESHAPE", [total, body.integers([1, 1, 4])], [1, 1, 4], STATE)
    at = body.apply("RESHAPE", [count, body.integers([1])], [1], COUNT)

    def index(first, rest):
        return body.apply(
            "CONCATENATION", [first, body.integers(rest)], [3], COUNT, "Concatenation"
        )

    if in_place:
        row = body.apply("DEQUANTIZE", [row], [1, 1, 4], FLOATS)
        inputs = [outputs, row, index(at, [0, 0])]
        outputs = body.apply("DYNAMIC_UPDATE_SLICE", inputs, [STEPS, 1, 4], FLOATS)
    else:
        old = body.apply("QUANTIZE", [outputs], [STEPS, 1, 4], STATE)
        after = body.apply("ADD", [at, body.integers([1])], [1], COUNT)
        head = body.apply(
            "SLICE", [old, body.integers([0] * 3), index(at, [-1, -1])], [1, 1, 4], STATE
        )
        tail = body.apply(
            "SLICE", [old, index(after, [0, 0]), body.integers([-1] * 3)], [1, 1, 4], STATE
        )
        for part in (head, tail):
            body.graph.tensors[part].shapeSignature = [-1, 1, 4]
        new = body.apply("CONCATENATION", [head, row, tail], [STEPS, 1, 4], STATE, "Concatenation")
        outputs = body.apply("DEQUANTIZE", [new], [STEPS, 1, 4], FLOATS)
    return [sequence, body.apply("DEQUANTIZE", [total], [1, 4], FLOATS), outputs]


@pytest.mark.parametrize("in_place", [False, True])
def test_a_recurrent_loop_ends_wholly_on_the_npu(avior, in_place):
    net, shapes = Network(), [[STEPS, 1, 4], [1, 4], [STEPS, 1, 4]]
    sequence = net.apply("DEQUANTIZE", [net.input(shapes[0], *STATE)], shapes[0], FLOATS)
    values = [sequence, *(net.constant(np.zeros(shape, "float32")) for shape in shapes[1:])]
    elements = [(shape, FLOATS) for shape in shapes]
    *_, outputs = loop(net, net.integers(STEPS), values, elements, lambda *a: cell(*a, in_place))
    data = net.finish([net.apply("QUANTIZE", [outputs], shapes[2], STATE)])
    assert diagnose(avior, data) == (set(), [])
    inputs = tflite.seeded_inputs(data)
    oracle.assert_identical(avior.run(data, inputs), oracle.run_litert(data, inputs))
    assert avior.to_text(data, "--flat").read_text().count("concat(") == 1


LIST = ("variant", None, 0)


def on_list(net, name, inputs, shape, element):
    result = net.apply("CUSTOM", inputs, shape, element)
    net.model.operatorCodes[-1].customCode = f"FlexTensorList{name}"
    return result


def list_loop(length, limit=None):
    """Adds up the rows of the input, from one list into another that has `length` items."""
    net, rows = Network(), [STEPS, 1, 4]
    sequence = net.apply("DEQUANTIZE", [net.input(rows, *STATE)], rows, FLOATS)
    source = on_list(net, "FromTensor", [sequence, net.integers([-1, 4])], [], LIST)
    empty = on_list(net, "Reserve", [net.integers([-1, 4]), net.integers(length)], [], LIST)

    def step(body, count, source, total, totals):
        row = on_list(body, "GetItem", [source, count, body.integers([-1, 4])], [1, 4], FLOATS)
        terms = [body.apply("QUANTIZE", [x], [1, 4], STATE) for x in (row, total)]
        total = body.apply("DEQUANTIZE", [body.apply("ADD", terms, [1, 4], STATE)], [1, 4], FLOATS)
        index = body.integers(0) if length == 1 else count
        return [source, total, on_list(body, "SetItem", [totals, index, total], [], LIST)]

    limit = limit(net) if limit else on_list(net, "Length", [source], [], COUNT)
    values = [source, net.constant(np.zeros((1, 4), "float32")), empty]
    *_, totals = loop(net, limit, values, [([], LIST), ([1, 4], FLOATS), ([], LIST)], step)
    stack = on_list(net, "Stack", [totals, net.integers([-1, 4])], [1, 1, 4], FLOATS)
    return net.finish([net.apply("QUANTIZE", [stack], [length, 1, 4], STATE)])


@pytest.mark.parametrize("length", [1, STEPS, STEPS + 2])
def test_the_tensor_lists_of_an_unrolled_loop_vanish(avior, length):
    data, zero = list_loop(length), STATE[2]
    assert diagnose(avior, data) == (set(), [])
    rows = np.random.default_rng(0).integers(-20, 20, (2, STEPS, 1, 4))
    totals = np.pad(rows.cumsum(axis=1), [(0, 0), (0, 2), (0, 0), (0, 0)])
    wanted = (totals[:, STEPS - 1 : STEPS] if length == 1 else totals[:, :length]) + zero
    for model in (data, avior.to_text(data)):
        found = avior.run(model, [(rows + zero).astype("int8")], outputs=1)
        oracle.assert_identical(found, [wanted.astype("int8")])


@pytest.mark.parametrize(
    ("length", "limit", "cause"),
    [
        (STEPS, lambda net: net.input([], "int32"), "stay inside the model and its unrolled loops"),
        (STEPS - 1, None, "do not grow"),
        (-1, None, "have constant lengths"),
        (50_000, None, "have at most"),
    ],
)
def test_a_list_that_is_needed_at_run_time_is_refused(avior, length, limit, cause):
    assert cause in avior("check", avior.file(list_loop(length, limit)), status=1).stderr


def test_a_list_of_lists_is_refused(avior):
    net = Network()
    shape = net.integers([4])
    inner = on_list(net, "FromTensor", [net.input([2, 4], "float32"), shape], [], LIST)
    empty = on_list(net, "Reserve", [shape, net.integers(2)], [], LIST)
    outer = on_list(net, "SetItem", [empty, net.integers(0), inner], [], LIST)
    data = net.finish([on_list(net, "Stack", [outer, shape], [2], COUNT)])
    assert "hold no lists" in avior("check", avior.file(data), status=1).stderr


def test_each_signature_is_a_model(avior):
    net = Network()
    other, _ = net.subgraph()
    net.model.signatureDefs = []
    for index, (graph, key) in enumerate([(net, "encode"), (other, "de/code")]):
        graph.finish([graph.dense(graph.image([1, 4 + index]), 3, STATE)])
        ends = [[schema.TensorMapT("x", at[0])] for at in (graph.graph.inputs, graph.graph.outputs)]
        net.model.signatureDefs.append(schema.SignatureDefT(*ends, key, index))
    data = tflite.pack(net.model)
    text = avior.to_text(data)
    assert "several signatures" in avior("build", avior.file(data), "-o", "first.tflite").stderr
    for graph, name, key in [(net, "encode", b"encode"), (other, "de_code", b"de/code")]:
        net.model.subgraphs, net.model.signatureDefs = [graph.graph], None
        alone = tflite.pack(net.model)
        inputs = tflite.seeded_inputs(alone)
        for source in (data, text):
            compiled = avior.build(source, "--model", name)
            assert tflite.unpack(compiled).signatureDefs[0].signatureKey == key
            oracle.assert_identical(avior.run(compiled, inputs), oracle.run_tflm(alone, inputs))


def test_a_subgraph_that_runs_itself_is_refused(avior):
    net = Network()
    flag, result = net.input([1], "bool"), net.tensor([1], "bool")
    net.operator("IF", [flag, flag], [result], "If")
    assert "nested more than" in avior("check", avior.file(net.finish([result])), status=1).stderr
