"""Graphs that ExecuTorch exported compile exactly, and import as text that a person can read."""

import json
import re
import shutil

import numpy as np
import pytest

from harness import shared, tflite

FROZEN = shared.REPOSITORY / "tests" / "frozen" / "tosa"


@pytest.mark.parametrize("path", shared.pytorch_graphs(), ids=shared.stem)
def test_an_exported_graph_equals_the_reference_model(avior, path):
    inputs, expected = shared.recorded_run(path)
    turn = shared.pytorch_graphs().index(path) % len(shared.TARGETS)
    for options in (["--optimise", "Size"], ["--target", shared.TARGETS[turn]]):
        compiled = avior.build(path, *options)
        assert len(tflite.operator_names(compiled)) == 1
        found = avior.run(compiled, inputs, outputs=len(expected))
        assert [y.tobytes() for y in found] == [y.tobytes() for y in expected], options


@pytest.mark.parametrize("path", shared.pytorch_graphs(), ids=shared.stem)
def test_the_text_has_no_wide_tensor_and_no_generated_name(avior, path):
    text = avior.to_text(path)
    assert not re.search(r"let (tosa|aten|quantized_decomposed)_|out: i32", text.read_text())
    report = json.loads(avior("check", text, "--format", "json").stdout)
    assert {layer["placement"] for layer in report["operators"]} == {"npu"}


def test_a_transformers_text_names_its_parts_and_builds_the_same_bytes(avior):
    path = shared.SHARED / "pytorch" / "transformer_a8.tosa"
    text = avior.to_text(path)
    assert re.findall(r"(?m)^fn (\w+)", text.read_text()) == ["layer_norm", "integer_softmax"]
    assert "zero_point" not in text.read_text()
    wanted = avior.build(path).read_bytes()
    assert avior.build(text).read_bytes() == wanted


def test_the_first_releases_import_updates_and_gives_the_same_results(avior):
    shutil.copytree(FROZEN, avior.folder, dirs_exist_ok=True)
    text, weights = avior.folder / "network.avior", avior.folder / "network.safetensors"
    graph, before = avior.folder / "network.tosa", weights.read_bytes()
    avior("import", graph, "-o", text, "--update")
    assert weights.read_bytes() == before
    image = [np.random.default_rng(0).integers(-128, 128, [1, 1, 3, 16, 16]).astype(np.int8)]
    old, new = (avior.run(model, image, outputs=4) for model in (text, graph))
    assert [y.tobytes() for y in old] == [y.tobytes() for y in new]
