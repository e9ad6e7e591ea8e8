"""Files from both of PyTorch's ONNX exporters, against the module that they came from."""

import json
import subprocess

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import avior


def block(inputs, outputs, size=3, **options):
    convolution = nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False, **options)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


class Classifier(nn.Module):
    """Activations written by hand, a squeeze and excitation, and a flattened feature map."""

    def __init__(self):
        super().__init__()
        self.stem, self.mix = block(3, 8, stride=2), block(8, 8, groups=8)
        self.gate, self.slopes, self.head = nn.Linear(8, 8), nn.PReLU(8), nn.Linear(72, 5)

    def forward(self, x):
        x = self.stem((x - torch.tensor([0.4, 0.5, 0.6]).view(1, 3, 1, 1)) / 0.25)
        x = x * F.relu6(x + 3) / 6
        y = self.slopes(self.mix(x))
        gate = F.hardsigmoid(self.gate(F.adaptive_avg_pool2d(y, 1).flatten(1)))
        x = F.max_pool2d(x + y * gate[:, :, None, None], 3, 2, ceil_mode=True)
        return self.head(x.view(x.size(0), -1)).softmax(-1)


class Detector(nn.Module):
    def __init__(self):
        super().__init__()
        self.down, self.deep = block(3, 8, stride=2), block(4, 6, stride=2)
        self.heads = nn.ModuleList([nn.Conv2d(10, 7, 1), nn.Conv2d(6, 7, 1)])

    def forward(self, x):
        kept, passed = F.silu(self.down(x)).chunk(2, dim=1)
        deep = F.leaky_relu(self.deep(passed), 0.1)
        joined = torch.cat([kept, F.interpolate(deep, scale_factor=2)], dim=1)
        cells = torch.cat([self.heads[0](joined).flatten(2), self.heads[1](deep).flatten(2)], 2)
        boxes, scores = cells.split([4, 3], dim=1)
        return torch.cat([boxes * 8, scores.sigmoid()], dim=1)


class Segmenter(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.Conv2d(3, 8, 3, stride=2, padding=1, padding_mode="reflect")
        self.norm, self.groups = nn.InstanceNorm2d(8, affine=True), nn.GroupNorm(2, 4)
        self.up = nn.ConvTranspose2d(8, 4, 3, stride=2, padding=1, output_padding=1)
        self.spread = nn.Conv2d(4, 8, 3, padding=2, dilation=2)
        self.last = nn.Conv2d(2, 3, 1)

    def forward(self, x):
        x = self.groups(self.up(F.elu(self.norm(self.down(x)))))
        x = self.last(F.pixel_shuffle(self.spread(F.avg_pool2d(x, 3, 2, 1)), 2))
        return F.interpolate(x, scale_factor=2, mode="bilinear")


class Speech(nn.Module):
    def __init__(self):
        super().__init__()
        self.front = nn.Sequential(nn.Conv1d(5, 8, 3, stride=2), nn.BatchNorm1d(8), nn.ReLU())
        self.gru = nn.GRU(8, 6, batch_first=True, bidirectional=True)
        self.lstm, self.head = nn.LSTM(12, 7, num_layers=2, batch_first=True), nn.Linear(7, 4)

    def forward(self, x):
        x = self.lstm(self.gru(self.front(x).transpose(1, 2))[0])[0]
        return F.log_softmax(self.head(x[:, -1]), dim=1)


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.patches, self.token = nn.Conv2d(3, 8, 4, stride=4), nn.Parameter(torch.randn(1, 1, 8))
        self.layer = nn.TransformerEncoderLayer(8, 2, 16, activation="gelu", batch_first=True)
        self.head = nn.Linear(8, 3)

    def forward(self, x):
        x = self.patches(x).flatten(2).transpose(1, 2)
        x = self.layer(torch.cat([self.token.expand(x.shape[0], -1, -1), x], dim=1))
        return self.head(F.normalize(x[:, 0]))


# The input's shape, how many transpositions may remain, and layers that must be recognised.
NETWORKS = {
    Classifier: ((1, 3, 12, 12), 1, {"hard_swish", "depthwise_conv2d"}),
    Detector: ((1, 3, 16, 16), 2, {"resize_nearest", "leaky_relu"}),
    # Two are around the group normalisation, which PyTorch exports as a reshape.
    Segmenter: ((1, 3, 8, 8), 4, {"transpose_conv2d", "depth_to_space"}),
    Speech: ((1, 5, 11), 1, {"logistic"}),
    Transformer: ((1, 3, 8, 8), 5, {"gelu", "matmul"}),
}


def trained(network):
    """With statistics in its batch normalisations, which would otherwise change nothing."""
    torch.manual_seed(0)
    module = network()
    module(2 * torch.randn(4, *NETWORKS[network][0][1:]) + 1)
    return module.eval()


def command(*arguments):
    result = subprocess.run([avior.program(), *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("opset", [11, 17, "dynamo"])
@pytest.mark.parametrize("network", NETWORKS)
def test_an_export_computes_what_its_module_does(network, opset, tmp_path):
    shape, transpositions, expected = NETWORKS[network]
    module, x, path = trained(network), torch.randn(shape), tmp_path / "net.onnx"
    if opset == "dynamo":
        torch.onnx.export(module, (x,), path, dynamo=True, external_data=True, verbose=False)
    else:
        # PyTorch exports attention from opset 14 on.
        version = max(opset, 14) if network is Transformer else opset
        batch = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}}
        torch.onnx.export(module, (x,), path, dynamo=False, opset_version=version, **batch)

    np.save(tmp_path / "x.npy", x.numpy())
    files = ["--input", tmp_path / "x.npy", "--output", tmp_path / "y.npy"]
    command("run", path, "--engine", "reference", *files)
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), module(x).detach(), atol=2e-5)

    layers = json.loads(command("check", path, "--format", "json"))["operators"]
    operators = [layer["op"] for layer in layers]
    assert expected <= set(operators)
    assert operators.count("transpose") <= transpositions
