"""State carries over as in TFLM, and stays on the NPU."""

import json

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import products
from harness import oracle, shared, tflite, vela
from harness.builder import Builder

STEPS = 120
WAKE_WORD = shared.SHARED / "models/field/mww_v2_okay_nabu.tflite"
MODELS = [
    shared.SHARED / "models/field/keras_lstm_mnist.tflite",
    shared.SHARED / "models/awkward/dtln_noise_suppression.tflite",
    WAKE_WORD,
]
TANH = 4


def cpu_operators(avior, compiled):
    return json.loads(avior("inspect", compiled, "--format", "json").stdout)["cpu_operators"]


def with_hidden_outputs(path):
    """The last layers saturate or pool, and would hide a wrong state."""
    model = tflite.unpack(path)
    graph = model.subgraphs[0]
    telling = ("UNIDIRECTIONAL_SEQUENCE_LSTM", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
    hidden = [op.outputs[0] for op in graph.operators if tflite.operator_name(model, op) in telling]
    graph.outputs, model.signatureDefs = [*graph.outputs, *hidden], None
    return tflite.pack(model)


@pytest.mark.parametrize("path", MODELS, ids=shared.stem)
def test_real_models_over_many_steps(avior, path):
    model = with_hidden_outputs(path)
    inputs = tflite.seeded_inputs(model, STEPS)
    wanted = oracle.run_tflm(model, inputs)
    fresh = oracle.run_tflm(model, [stack[1:2] for stack in inputs])
    assert any((a[0] != b[1]).any() for a, b in zip(fresh, wanted, strict=True)), "no state shows"
    oracle.assert_identical(avior.run(model, inputs, engine="reference"), wanted)
    oracle.assert_identical(avior.run(avior.build(model), inputs), wanted)
    oracle.assert_identical(oracle.run_tflm(avior.export(avior.to_text(model)), inputs), wanted)
    for target in shared.TARGETS:
        compiled = avior.build(path, "--target", target)
        assert not cpu_operators(avior, compiled)
        assert len(tflite.unpack(compiled).subgraphs[0].operators) == 1
        oracle.assert_identical(avior.run(compiled, [inputs[0][:30]]), [wanted[0][:30]])


def lstm(random, dtype):
    builder, time_major = Builder(), bool(random.integers(2))
    batch, steps, features, units = (int(random.integers(1, most)) for most in (4, 9, 40, 50))
    sequence = [steps, batch] if time_major else [batch, steps]
    x = products.source(builder, random, dtype, [*sequence, features])
    filters, recurrents = (
        [products.weights(builder, random, dtype, [units, reads], False) for _ in range(4)]
        for reads in (features, units)
    )
    biases = [products.bias(builder, random, dtype, x, each) for each in filters]
    element = products.quantization(random, dtype, 0.8)
    hidden = builder.tensor([batch, units], dtype, *element)
    cell = builder.tensor([batch, units], "int16", 2.0 ** -int(random.integers(9, 16)))
    builder.graph.tensors[hidden].isVariable = builder.graph.tensors[cell].isVariable = True
    y = builder.tensor([*sequence, units], dtype, *element)
    inputs = [x, *filters, *recurrents, *[-1] * 3, *biases, -1, -1, hidden, cell, *[-1] * 4]
    options = {"cellClip": float(random.choice([0, 0.7, 10])), "timeMajor": time_major}
    name, table = "UNIDIRECTIONAL_SEQUENCE_LSTM", "UnidirectionalSequenceLSTM"
    builder.operator(name, inputs, [y], table, fusedActivationFunction=TANH, **options)
    return builder.finish([y])


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_random_lstms(avior, dtype):
    for seed in range(12):
        print("seed", seed)
        model = lstm(np.random.default_rng(seed), dtype)
        inputs = tflite.seeded_inputs(model, 20)
        wanted = oracle.run_tflm(model, inputs)
        oracle.assert_identical(avior.run(model, inputs, engine="reference"), wanted)
        compiled = avior.build(model, "--target", shared.TARGETS[seed % 6])
        assert not cpu_operators(avior, compiled)
        oracle.assert_identical(avior.run(compiled, inputs), wanted)
        oracle.assert_identical(oracle.run_tflm(avior.export(model), inputs), wanted)


def test_velas_streaming_model_runs(avior):
    inputs = tflite.seeded_inputs(WAKE_WORD, STEPS)
    compiled = vela.compile_with_vela(WAKE_WORD, "ethos-u55-128")
    assert cpu_operators(avior, compiled) == 12, "six states are read and assigned"
    oracle.assert_identical(avior.run(compiled, inputs), oracle.run_tflm(WAKE_WORD, inputs))


DELAY = """model m(x: {element}[1, 4]) {{
    let last = state({element}[1, 4]{initial});
    let before = read(last);
    let _ = assign(last, x);
    before
}}"""


@pytest.mark.parametrize(
    ("element", "dtype", "initial", "first"),
    [
        ("i8(0.5, -7)", "int8", "", [-7] * 4),
        ("i8(0.5, -7)", "int8", ", [1, 2, 3, 4]", [1, 2, 3, 4]),
        ("u8(0.5, 130)", "uint8", "", [130] * 4),
        ("i16(0.5, 0)", "int16", ", 300", [300] * 4),
        ("f32", "float32", ", 1.5", [1.5] * 4),
    ],
)
def test_first_values(avior, element, dtype, initial, first):
    model = avior.file(DELAY.format(element=element, initial=initial).encode(), "m.avior")
    x = np.arange(20, dtype=dtype).reshape(5, 1, 4)
    wanted = [np.concatenate([np.array([[first]], dtype), x[:-1]])]
    oracle.assert_identical(avior.run(avior.build(model), [x]), wanted)
    exported = avior.export(model)
    oracle.assert_identical(oracle.run_tflm(exported, [x]), wanted)
    oracle.assert_identical(oracle.run_litert(exported, [x]), wanted)
    oracle.assert_identical(avior.run(avior.to_text(exported), [x], outputs=1), wanted)


# The transposed convolution borrows working memory after the state's last reader.
BORROWER = """model m(x: i8(1.0, 0)[1, 4, 4, 1]) {
    let total = state(i8(1.0, 0)[1, 4, 4, 1], 5);
    let sum = add(total, x, out: i8(1.0, 0));
    let _ = assign(total, sum);
    #[cpu]
    let y = transpose_conv2d(sum, tensor(i8(1.0, 0)[1, 1, 1, 1], 1), out: i8(1.0, 0));
    y
}"""


def with_cpu_for_npu(compiled):
    """The wheel has no `ethos-u` kernel, so builtins do the run's work on the same tensors."""
    model = tflite.unpack(compiled)
    graph = model.subgraphs[0]
    [run] = [op for op in graph.operators if tflite.operator_name(model, op) == "ethos-u"]
    builder = Builder()
    builder.model.operatorCodes = model.operatorCodes
    [state] = [index for index in run.inputs[4:] if graph.tensors[index].isVariable]
    [x], [total] = graph.inputs, run.outputs
    # A second name for the state's bytes, as the NPU writes it without being seen to.
    twin = run.inputs[0]
    graph.tensors[twin] = schema.TensorT(shape=[1, 4, 4, 1], type=schema.TensorType.INT8)
    buffer = model.buffers[model.metadata[0].buffer]
    plan = np.frombuffer(buffer.data.tobytes(), np.int32).copy()
    plan[3 + twin] = plan[3 + state]
    plan[3 + run.inputs[2]] = -1
    graph.tensors[run.inputs[2]].shape = [0]
    buffer.data = plan.view(np.uint8)
    builder.operator("ADD", [state, x], [total], "Add")
    builder.operator("RESHAPE", [total], [twin])
    model.operatorCodes[run.opcodeIndex] = model.operatorCodes[-1]
    at = graph.operators.index(run)
    graph.operators[at : at + 1] = builder.graph.operators
    return model


def test_tflm_keeps_and_starts_the_state_of_a_compiled_model(avior):
    compiled = avior.build(avior.file(BORROWER.encode(), "m.avior"))
    x = np.ones((6, 1, 4, 4, 1), "int8")
    wanted = [5 + x.cumsum(0, dtype="int8")]
    oracle.assert_identical(avior.run(compiled, [x]), wanted)
    model = with_cpu_for_npu(compiled)
    oracle.assert_identical(oracle.run_tflm(tflite.pack(model), [x]), wanted)

    guard = model.subgraphs[0].operators.pop()
    for index in (guard.inputs[0], guard.outputs[0]):
        model.subgraphs[0].tensors[index].shape = [0]
    [unguarded] = oracle.run_tflm(tflite.pack(model), [x])
    assert (unguarded != wanted[0]).any(), "this model no longer shows the need for the guard"
