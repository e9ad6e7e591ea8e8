"""From a `torch.nn.Module` to a `.pte` file with real ExecuTorch, and Avior in Vela's place.

The expected values are the TOSA reference model's, for the graph that ExecuTorch handed over.
"""

import re
import subprocess

import numpy as np
import pytest
import torch
from executorch.backends.arm.ethosu import EthosUCompileSpec
from executorch.backends.arm.quantizer import EthosUQuantizer, get_symmetric_quantization_config
from tosa.TosaGraph import TosaGraph

import avior
from lowering import export, lower, quantize
from networks import NETWORKS
from tosa_graph import input_shapes, noise, reference

avior.use_in_executorch()


class TwoParts(torch.nn.Module):
    """No Ethos-U sorts, so ExecuTorch cuts the model there."""

    def __init__(self):
        super().__init__()
        self.first, self.second = torch.nn.Linear(8, 6), torch.nn.Linear(6, 4)

    def forward(self, x):
        return self.second(self.first(x).sort().values)


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("resnet18", "ethos-u55-128"),
        ("yolo", "ethos-u65-256"),
        ("vit", "ethos-u55-256"),
        ("streaming", "ethos-u55-32"),
    ],
)
def test_the_flashed_bytes_equal_the_reference_model(tmp_path, name, target):
    torch.manual_seed(0)
    make, shape = NETWORKS[name]
    program, (graph,) = export(make(), shape, target, tmp_path)
    found = avior.inspect(program)
    assert (found["accelerator_config"], found["violations"]) == (target, [])
    # ExecuTorch keeps a buffer itself, and passes it in before the model's own input.
    inputs = noise(*input_shapes(graph))
    for ours, wanted in zip(avior.run(program, *inputs), reference(graph, inputs), strict=True):
        np.testing.assert_array_equal(ours, wanted, strict=True)


@pytest.mark.parametrize("in_segments", [False, True])
def test_each_part_of_a_cut_model_runs_by_name(tmp_path, in_segments):
    torch.manual_seed(0)
    program, graphs = export(
        TwoParts(), (1, 8), "ethos-u55-64", tmp_path, extract_delegate_segments=in_segments
    )
    assert avior.inspect(program)["npu_operators"] == len(graphs) == 2
    with pytest.raises(avior.Error, match=r"`forward\.0` or `forward\.1`"):
        avior.run(program, *noise((1, 8)))
    for index, width in enumerate((8, 6)):
        (graph,) = (g for g in graphs if input_shapes(g) == [(1, width)])
        found = avior.run(program, *noise((1, width)), model=f"forward.{index}")
        np.testing.assert_array_equal(found, reference(graph, noise((1, width))))


class Choices(torch.nn.Module):
    """Operators that ExecuTorch delegates only to an Ethos-U85."""

    def __init__(self):
        super().__init__()
        self.encoder = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3, padding=1), torch.nn.GELU())
        self.gate = torch.nn.Conv2d(3, 8, 1)

    def forward(self, x):
        a, b = self.encoder(x), self.gate(x)
        chosen = torch.where(a > b, a - b, torch.maximum(a, b.abs()))
        return torch.nn.functional.interpolate(chosen, scale_factor=2, mode="bilinear")


def test_layers_are_named_after_modules_and_choices_are_exact(tmp_path):
    torch.manual_seed(0)
    shape, spec = (1, 3, 12, 12), EthosUCompileSpec("ethos-u85-256")
    spec.dump_intermediate_artifacts_to(str(tmp_path)).dump_debug_info(spec.DebugMode.TOSA)
    lower(quantize(Choices(), shape, spec), shape, spec, tmp_path / "model.pte")
    [graph], inputs = tmp_path.glob("output_*.tosa"), noise(shape)
    subprocess.run([avior.program(), "import", graph, "-o", tmp_path / "m.avior"], check=True)
    assert {"encoder_0", "gate"} <= set(
        re.findall(r"let (\w+)", (tmp_path / "m.avior").read_text())
    )
    found = avior.run(tmp_path / "model.pte", *inputs)
    for ours, wanted in zip(found, reference(graph, inputs), strict=True):
        np.testing.assert_array_equal(ours, wanted, strict=True)


class Settles(torch.nn.Module):
    """A condition, then a loop of constant length, then one that its values end."""

    def __init__(self):
        super().__init__()
        self.register_buffer("start", torch.zeros(1, dtype=torch.int32))

    def forward(self, x):
        x = torch.cond(x.sum() > 0, lambda v: v.sin(), lambda v: v.cos(), [x])
        x, _ = torch.while_loop(
            lambda v, i: (i < 3).squeeze(), lambda v, i: ((v + v).tanh(), i + 1), (x, self.start)
        )
        return torch.while_loop(lambda v: (v.sum() < 12).squeeze(), lambda v: (v + 0.5,), (x,))[0]


def test_conditions_and_loops_are_exact(tmp_path):
    torch.manual_seed(0)
    spec = EthosUCompileSpec("ethos-u85-256").dump_intermediate_artifacts_to(str(tmp_path))
    quantizer = EthosUQuantizer(spec).set_global(get_symmetric_quantization_config())
    samples = [(torch.randn(1, 8),) for _ in range(8)]
    exported = torch.export.export(Settles(), samples[0], strict=True).module(check_guards=False)
    # The public road leaves the functions inside unquantized, and so on the CPU.
    quantized = quantizer._quantize_with_submodules(exported, samples)
    program = lower(quantized, (1, 8), spec, tmp_path / "model.pte")
    [graph] = tmp_path.glob("output_*.tosa")
    assert TosaGraph.GetRootAs(graph.read_bytes()).RegionsLength() == 1 + 3 * 2
    for x in noise(*[(1, 8)] * 8):
        np.testing.assert_array_equal(avior.run(program, x), reference(graph, [x]), strict=True)
