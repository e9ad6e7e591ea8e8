"""Models that the NPU can do little for are explained once, and lose nothing on the way."""

import json
from collections import Counter

import numpy as np
import pytest

from harness import oracle, shared, tflite
from test_export import interface

UNQUANTIZED = {
    "kws_ref_model_float32": "only the weights of this model are quantized",
    "pretrainedResnet": "this model is not quantized",
}
MODELS = shared.models("awkward")


def report(avior, model):
    return json.loads(avior("check", model, "--format", "json").stdout)


def foreign_operators(path, names):
    """Each operator of these names, with its options."""
    model = tflite.unpack(path)
    found = []
    for operator in model.subgraphs[0].operators:
        name = tflite.operator_name(model, operator)
        if name in names:
            builtin = vars(operator.builtinOptions) if operator.builtinOptions else {}
            custom = b"" if operator.customOptions is None else bytes(operator.customOptions)
            found.append((name, repr(builtin), custom, len(operator.inputs)))
    return sorted(found)


@pytest.mark.parametrize("path", [p for p in MODELS if p.stem in UNQUANTIZED], ids=shared.stem)
def test_an_unquantized_model_gets_one_message(avior, path):
    [diagnostic] = report(avior, path)["diagnostics"]
    assert diagnostic["rule"] == "npu-unquantized-model"
    assert diagnostic["message"].startswith(UNQUANTIZED[path.stem])
    messages = avior("build", path, "-o", "compiled.tflite").stderr
    assert messages.count("warning[") == 1 and "avior quantize" in messages


@pytest.mark.parametrize("path", MODELS, ids=shared.stem)
def test_unknown_operators_and_the_interface_survive(avior, path):
    text = avior.to_text(path, "--flat")
    names = [line.split('name: "')[1].split('"')[0] for line in text.open() if 'name: "' in line]
    exported, compiled = avior.export(text), avior.build(text)
    assert interface(exported) == interface(compiled) == interface(path)
    assert foreign_operators(exported, names) == foreign_operators(path, names)
    # One CAST can be foreign while another, of other types, moves to the NPU.
    kept = foreign_operators(compiled, names)
    assert Counter(kept) <= Counter(foreign_operators(path, names))
    assert Counter(names) <= Counter(name for name, *_ in kept)
    inputs = tflite.seeded_inputs(path, 4)
    if names and path.stem not in UNQUANTIZED:
        np.save(avior.folder / "x.npy", inputs[0])
        messages = avior("run", path, "--input", "x.npy", "--output", "y.npy", status=1).stderr
        assert any(f'operator "{name}"' in messages for name in names)
    run = oracle.run_litert if path.stem in UNQUANTIZED else oracle.run_tflm
    oracle.assert_identical(run(exported, inputs), run(path, inputs))
