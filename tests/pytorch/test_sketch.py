"""A sketch goes to PyTorch, is trained there, and comes back with its text as it was."""

import runpy
import subprocess

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import avior

DIGITS = """\
// Handwritten digits, before any training.
const Q = i8(0.05, 0);
const W = i8(0.01, 0);

fn conv(x, channels, stride) {
    let filter = placeholder(W[channels, 3, 3, x.shape[3]]);
    conv2d(x, filter, placeholder(i32[channels]), stride: stride, padding: same,
        activation: relu, out: Q)
}

/// Ten scores.
#[require(npu)]
model digits(image: Q[1, 8, 8, 1]) {
    let stem = conv(image, 16, 1);
    let body = for round in 0..2 from x = stem {
        let mixed = depthwise_conv2d(x, placeholder(W[1, 3, 3, 16]), padding: same, out: Q);
        add(x, conv(mixed, 16, 1), out: Q)  // a residual block
    };
    let down = conv(body, 24, 2);
    let scores = dense(max_pool2d(down, size: 2, stride: 2), placeholder(W[10, 96]),
        placeholder(i32[10]), out: Q);
    scores
}
"""

# Most of the language's float layers, with shapes in which a wrong axis or side would show.
EVERYTHING = """\
const Q = i8(0.05, 0);
fn weights(shape) { placeholder(i8(0.01, 0)[shape]) }

model everything(image: Q[1, 9, 6, 4]) {
    let lambda = conv2d(image, weights([6, 3, 2, 2]), stride: [2, 1], padding: same,
        activation: clip(-20, 30), out: Q);
    let train = depthwise_conv2d(lambda, weights([1, 2, 3, 12]), placeholder(i32[12]),
        dilation: [1, 2], padding: [1, 2, 0, 1], out: Q);
    let up = transpose_conv2d(prelu(train, weights([12]), out: Q), weights([8, 3, 2, 12]),
        stride: 2, padding: same, out: Q);
    let pooled = avg_pool2d(max_pool2d(up, size: 2, padding: same), size: 3, stride: 2,
        padding: same);
    let gate = logistic(dense(mean(pooled, axes: [1, 2], out: Q), weights([8, 8]), out: Q));
    let gated = multiply(pooled, reshape(gate, shape: [1, 1, 1, 8]), out: Q);
    let (left, right) = split(depth_to_space(gated, block: 2), axis: 2, sizes: [4, 6]);
    let wide = resize_bilinear(pad(left, before: [0, 0, 1, 0], after: [0, 0, 0, 0]),
        size: [10, 6], half_pixel: true);
    let joined = concat(hard_swish(wide, out: Q), right, quantize(tanh(right), out: Q), axis: 3);
    let part = slice(transpose(joined, order: [0, 2, 1, 3]), begin: [0, 1, 0, 1], size: [1,
        3, 4, 5], step: [1, 2, 2, 1]);
    let rows = add(reshape(part, shape: [1, 12, 5]), weights([1, 12, 5]), out: Q);
    let mixed = matmul(rows, dense(rows, weights([5, 5]), keep_dims: true, out: Q),
        transpose_right: true, out: Q);
    (joined, mixed)
}
"""


@pytest.fixture
def command(tmp_path):
    def run(*arguments, status=0):
        result = subprocess.run(
            [avior.program(), *arguments], cwd=tmp_path, capture_output=True, text=True
        )
        assert result.returncode == status, result.stderr
        return result.stderr

    return run


def exported(command, folder, text, name):
    (folder / "sketch.avior").write_text(text)
    command("export", "sketch.avior", "-o", "net.py")
    torch.manual_seed(0)
    return runpy.run_path(folder / "net.py")[name]()


def fill(command, folder, state, images, *options, status=0):
    """`images` are NCHW, as PyTorch takes them."""
    save_file(state, folder / "state.safetensors")
    np.save(folder / "samples.npy", images.permute(0, 2, 3, 1).numpy())
    files = ["--weights", "state.safetensors", "--calibration", "samples.npy"]
    return command("quantize", "sketch.avior", *files, *options, status=status)


def sqnr(found, expected):
    """After the best line through the stored values, which stands in for their scale."""
    found, expected = found.ravel().astype(float), expected.detach().numpy().ravel()
    error = expected - np.polyval(np.polyfit(found, expected, 1), found)
    return 10 * np.log10(expected.var() / error.var())


def test_the_digits_lose_at_most_half_a_point_on_the_npu(command, tmp_path):
    pixels, labels = load_digits(return_X_y=True)
    images = torch.tensor(pixels / 16, dtype=torch.float32).reshape(-1, 1, 8, 8)
    train, test, train_labels, test_labels = train_test_split(
        images, torch.tensor(labels), test_size=0.4, stratify=labels, random_state=0
    )
    net = exported(command, tmp_path, DIGITS, "Digits")
    assert {"stem.weight", "body_1_mixed.weight", "scores.bias"} <= set(net.state_dict())
    optimiser = torch.optim.Adam(net.parameters(), 1e-2)
    for _ in range(10):
        for batch in torch.randperm(len(train)).split(64):
            optimiser.zero_grad()
            F.cross_entropy(net(train[batch]), train_labels[batch]).backward()
            optimiser.step()
    before = (net(test).argmax(1) == test_labels).float().mean().item()

    fill(command, tmp_path, net.state_dict(), train[:200], "-o", "sketch.avior")
    np.save(tmp_path / "test.npy", test.permute(0, 2, 3, 1).numpy())
    command("run", "sketch.avior", "--input", "test.npy", "--output", "scores.npy")
    after = np.mean(np.load(tmp_path / "scores.npy").argmax(-1).ravel() == test_labels.numpy())
    print(f"accuracy {before:.2%} in PyTorch, {after:.2%} on the NPU")
    assert before > 0.95 and after >= before - 0.005

    text = (tmp_path / "sketch.avior").read_text()
    added = ['weights learnt = "sketch.safetensors";\n\n', "#[trained(learnt)]\n"]
    assert text.replace(added[0], "").replace(added[1], "") == DIGITS != text
    # Retraining changes no text, and the filled sketch still exports to the same module.
    fill(command, tmp_path, net.state_dict(), train[:50], "-o", "sketch.avior")
    assert (tmp_path / "sketch.avior").read_text() == text
    command("export", "sketch.avior", "-o", "net.py")


def test_every_layer_means_the_same_in_pytorch(command, tmp_path):
    net, images = exported(command, tmp_path, EVERYTHING, "Everything"), torch.randn(40, 4, 9, 6)
    with torch.no_grad():
        net.up.weight *= 8
    fill(command, tmp_path, net.state_dict(), 3 * images, "-o", "filled.avior")
    outputs = ["--output", "joined.npy", "--output", "mixed.npy"]
    command("run", "filled.avior", "--input", "samples.npy", *outputs)
    joined, mixed = net(3 * images)
    assert sqnr(np.load(tmp_path / "joined.npy"), joined.permute(0, 2, 3, 1)) > 22
    assert sqnr(np.load(tmp_path / "mixed.npy"), mixed) > 22


def test_a_batch_normalisation_added_for_training_is_folded(command, tmp_path):
    net, images = exported(command, tmp_path, DIGITS, "Digits"), torch.randn(60, 1, 8, 8)
    net.stem_bn = torch.nn.BatchNorm2d(16, momentum=1.0)
    torch.nn.init.uniform_(net.stem_bn.weight, 1, 8)
    net.stem.register_forward_hook(lambda _module, _inputs, result: net.stem_bn(result))
    net(images)
    fill(command, tmp_path, net.eval().state_dict(), images, "-o", "plain.tflite")
    command("run", "plain.tflite", "--input", "samples.npy", "--output", "scores.npy")
    assert sqnr(np.load(tmp_path / "scores.npy"), net(images)) > 25


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: state.pop("down.bias"), "it has no `down.bias`"),
        (lambda state: state.update(extra=torch.ones(1)), "no place for `extra`"),
        (lambda state: state.update({"stem.bias": torch.ones(3)}), "is [3], and the sketch needs"),
        (lambda state: state["stem.weight"].fill_(torch.nan), "`stem.weight` holds NaN"),
    ],
)
def test_weights_of_another_module_change_nothing(change, message, command, tmp_path):
    state = exported(command, tmp_path, DIGITS, "Digits").state_dict()
    change(state)
    images = torch.rand(10, 1, 8, 8)
    assert message in fill(command, tmp_path, state, images, "-o", "sketch.avior", status=1)
    assert (tmp_path / "sketch.avior").read_text() == DIGITS
