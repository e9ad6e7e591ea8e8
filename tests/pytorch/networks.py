"""Networks of the kinds that people deploy from PyTorch, small and with random weights."""

from collections.abc import Callable

import torch
from torch import Tensor, nn


def _unit(inputs: int, outputs: int, size: int, stride: int, *after: nn.Module) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), *after)


class BasicBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.first = _unit(inputs, outputs, 3, stride, nn.ReLU())
        self.second = _unit(outputs, outputs, 3, 1)
        self.shortcut = _unit(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.second(self.first(x)) + self.shortcut(x))


def resnet18(width: int = 64) -> nn.Module:
    layers: list[nn.Module] = [_unit(3, width, 7, 2, nn.ReLU()), nn.MaxPool2d(3, 2, 1)]
    inputs = width
    for stage in range(4):
        outputs = width << stage
        layers += [BasicBlock(inputs, outputs, 2 if stage else 1), BasicBlock(outputs, outputs, 1)]
        inputs = outputs
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, 100))


def _silu(inputs: int, outputs: int, size: int = 1, stride: int = 1) -> nn.Sequential:
    return _unit(inputs, outputs, size, stride, nn.SiLU())


class SplitBlock(nn.Module):
    """Half of the channels pass a residual bottleneck, and all three halves are joined."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        half = outputs // 2
        self.enter, self.leave = _silu(inputs, outputs), _silu(3 * half, outputs)
        self.bottleneck = nn.Sequential(_silu(half, half, 3), _silu(half, half, 3))

    def forward(self, x: Tensor) -> Tensor:
        kept, passed = self.enter(x).chunk(2, 1)
        return self.leave(torch.cat([kept, passed, passed + self.bottleneck(passed)], 1))


class Yolo(nn.Module):
    """A backbone, a pyramid of pools, an upsampling neck, and boxes and scores at two scales."""

    def __init__(self, classes: int = 8) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            _silu(3, 16, 3, 2), _silu(16, 32, 3, 2), SplitBlock(32, 32), _silu(32, 48, 3, 2)
        )
        self.coarse = nn.Sequential(_silu(48, 64, 3, 2), SplitBlock(64, 64), _silu(64, 32))
        self.pool, self.pyramid = nn.MaxPool2d(5, 1, 2), _silu(96, 64)
        self.up, self.neck = nn.Upsample(scale_factor=2), SplitBlock(112, 48)
        self.heads = nn.ModuleList(nn.Conv2d(depth, 4 + classes, 1) for depth in (48, 64))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        fine = self.fine(x)
        coarse = self.coarse(fine)
        pooled = self.pool(coarse)
        coarse = self.pyramid(torch.cat([coarse, pooled, self.pool(pooled)], 1))
        maps = (self.neck(torch.cat([self.up(coarse), fine], 1)), coarse)
        cells = [head(one).flatten(2) for head, one in zip(self.heads, maps, strict=True)]
        joined = torch.cat(cells, 2)
        return joined[:, :4], joined[:, 4:].sigmoid()


class EncoderBlock(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.norm = heads, nn.LayerNorm(width)
        self.qkv, self.project = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        _, tokens, width = x.shape
        qkv = self.qkv(self.norm(x)).reshape(tokens, 3, self.heads, -1).permute(1, 2, 0, 3)
        scores = qkv[0] @ qkv[1].transpose(1, 2) * (width // self.heads) ** -0.5
        x = x + self.project((scores.softmax(-1) @ qkv[2]).transpose(0, 1).reshape(x.shape))
        return x + self.mlp(x)


class VisionTransformer(nn.Module):
    def __init__(self, width: int = 48, tokens: int = 36) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, width, 8, 8)
        self.position = nn.Parameter(torch.randn(1, tokens, width) * 0.2)
        self.blocks = nn.Sequential(EncoderBlock(width, 3), EncoderBlock(width, 3))
        self.head = nn.Linear(width, 10)

    def forward(self, x: Tensor) -> Tensor:
        tokens = self.patches(x).flatten(2).transpose(1, 2) + self.position
        return self.head(self.blocks(tokens).mean(1))


class Streaming(nn.Module):
    """A keyword spotter that takes a frame a call, and keeps the earlier ones in a buffer."""

    history: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("history", torch.zeros(1, 32, 7))
        self.features = nn.Conv1d(40, 32, 1)
        self.time, self.head = nn.Conv1d(32, 32, 8, groups=32), nn.Linear(32, 4)

    def forward(self, frame: Tensor) -> Tensor:
        window = torch.cat([self.history, torch.relu(self.features(frame))], 2)
        self.history.copy_(window[:, :, 1:])
        return self.head(torch.relu(self.time(window)).flatten(1))


# Each with the shape of its input.
NETWORKS: dict[str, tuple[Callable[[], nn.Module], tuple[int, ...]]] = {
    "resnet18": (resnet18, (1, 3, 96, 96)),
    "yolo": (Yolo, (1, 3, 96, 96)),
    "vit": (VisionTransformer, (1, 3, 48, 48)),
    "streaming": (Streaming, (1, 40, 1)),
}
