"""Models of one operator that moves elements, with random attributes."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from harness.builder import Builder

Random: TypeAlias = np.random.Generator


class Mover(Builder):
    """All its feature maps share one element type."""

    def __init__(self, dtype: str) -> None:
        super().__init__()
        self.dtype = dtype
        self.scale = 0.1 if dtype in ("int8", "uint8", "int16") else None
        self.zero_point = {"int8": -7, "uint8": 120}.get(dtype, 0)

    def source(self, shape: Sequence[int]) -> int:
        return self.input(shape, self.dtype, self.scale, self.zero_point)

    def numbers(self, values: object) -> int:
        return self.constant(np.array(values, np.int32))

    def last(
        self,
        name: str,
        inputs: Sequence[int],
        shapes: Sequence[Sequence[int]],
        table: str | None = None,
        **options: object,
    ) -> bytes:
        outputs = [self.tensor(shape, self.dtype, self.scale, self.zero_point) for shape in shapes]
        self.operator(name, inputs, outputs, table, **options)
        return self.finish(outputs)


def _shape(random: Random, rank: int | None = None) -> list[int]:
    return [int(n) for n in random.integers(1, 7, rank or random.integers(1, 5))]


def _along(shape: Sequence[int], axis: int, extent: int) -> list[int]:
    changed = list(shape)
    changed[axis] = int(extent)
    return changed


def _axis(random: Random, rank: int) -> int:
    return int(random.integers(-rank, rank))


def concat(random: Random, model: Mover) -> bytes:
    shape, extents = _shape(random), random.integers(1, 20, 3)
    axis = _axis(random, len(shape))
    inputs = [model.source(_along(shape, axis, extent)) for extent in extents]
    if model.dtype == "uint8":
        rescaled = model.graph.tensors[inputs[1]].quantization
        rescaled.scale, rescaled.zeroPoint = [random.choice([0.05, 0.07, 0.15])], [101]
    joined = _along(shape, axis, sum(extents))
    return model.last("CONCATENATION", inputs, [joined], "Concatenation", axis=axis)


def pack(random: Random, model: Mover) -> bytes:
    shape = _shape(random)
    axis = _axis(random, len(shape) + 1)
    stacked = np.stack([np.empty(shape)] * 3, axis).shape
    inputs = [model.source(shape) for _ in range(3)]
    return model.last("PACK", inputs, [stacked], "Pack", valuesCount=3, axis=axis)


def unpack(random: Random, model: Mover) -> bytes:
    shape = _shape(random, 3)
    axis = _axis(random, 3)
    items = [item.shape for item in np.moveaxis(np.empty(shape), axis, 0)]
    return model.last("UNPACK", [model.source(shape)], items, "Unpack", num=len(items), axis=axis)


def split(random: Random, model: Mover) -> bytes:
    shape = _shape(random)
    axis = _axis(random, len(shape))
    inputs = [model.numbers(axis), model.source(_along(shape, axis, 3 * shape[axis]))]
    return model.last("SPLIT", inputs, [shape] * 3, "Split", numSplits=3)


def split_v(random: Random, model: Mover) -> bytes:
    shape, sizes = _shape(random), random.integers(1, 9, 3)
    axis = _axis(random, len(shape))
    x = model.source(_along(shape, axis, sum(sizes)))
    inputs = [x, model.numbers([sizes[0], -1, sizes[2]]), model.numbers(axis)]
    parts = [_along(shape, axis, size) for size in sizes]
    return model.last("SPLIT_V", inputs, parts, "SplitV", numSplits=3)


def plain_slice(random: Random, model: Mover) -> bytes:
    shape = _shape(random)
    begin = random.integers(0, shape)
    size = random.integers(1, shape - begin + 1)
    written = np.where(begin + size == shape, -1, size)
    inputs = [model.source(shape), model.numbers(begin), model.numbers(written)]
    return model.last("SLICE", inputs, [size.tolist()])


def strided_slice(random: Random, model: Mover) -> bytes:
    shape = _shape(random, 4)
    masks = {"beginMask": 0, "endMask": 0, "shrinkAxisMask": 0}
    ranges, sizes = [], []
    for axis, extent in enumerate(shape):
        count = 0
        while count == 0:
            begin, end = random.integers(-extent, extent), random.integers(-extent - 2, extent + 2)
            step, flags = random.choice([1, 1, 2, 3, -1, -2]), random.random(3) < 0.3
            count = len(
                range(extent)[None if flags[0] else begin : None if flags[1] else end : step]
            )
        if flags[2] and axis > 0:
            end, step, flags[:2] = begin + 1, 1, False
        else:
            flags[2] = False
            sizes.append(count)
        ranges.append((begin, end, step))
        for name, flag in zip(masks, flags, strict=True):
            masks[name] |= int(flag) << axis
    inputs = [model.source(shape), *(model.numbers(each) for each in zip(*ranges, strict=True))]
    return model.last("STRIDED_SLICE", inputs, [sizes], "StridedSlice", **masks)


def transpose(random: Random, model: Mover) -> bytes:
    shape = _shape(random, int(random.integers(2, 6)))
    order = random.permutation(len(shape))
    inputs = [model.source(shape), model.numbers(order)]
    return model.last("TRANSPOSE", inputs, [[shape[axis] for axis in order]])


def reverse(random: Random, model: Mover) -> bytes:
    shape = _shape(random)
    inputs = [model.source(shape), model.numbers([random.integers(len(shape))])]
    return model.last("REVERSE_V2", inputs, [shape])


def tile(random: Random, model: Mover) -> bytes:
    shape = _shape(random)
    repeats = random.integers(1, 4, len(shape))
    inputs = [model.source(shape), model.numbers(repeats)]
    return model.last("TILE", inputs, [(repeats * shape).tolist()])


def squeeze(random: Random, model: Mover) -> bytes:
    shape = [extent + 1 for extent in _shape(random, 2)]
    return model.last("SQUEEZE", [model.source([1, shape[0], 1, shape[1]])], [shape], "Squeeze")


def expand_dims(random: Random, model: Mover) -> bytes:
    shape, axis = _shape(random, 3), _axis(random, 4)
    expanded = np.expand_dims(np.empty(shape), axis).shape
    return model.last("EXPAND_DIMS", [model.source(shape), model.numbers(axis)], [expanded])


def blocks(random: Random, model: Mover) -> bytes:
    (n, h, w, c), b = _shape(random, 4), int(random.integers(2, 4))
    deep, wide = [n, h, w, c * b * b], [n, h * b, w * b, c]
    if random.integers(2):
        return model.last(
            "DEPTH_TO_SPACE", [model.source(deep)], [wide], "DepthToSpace", blockSize=b
        )
    return model.last("SPACE_TO_DEPTH", [model.source(wide)], [deep], "SpaceToDepth", blockSize=b)


def pad_with_value(random: Random, model: Mover) -> bytes:
    shape, amounts = _shape(random, 4), random.integers(0, 3, (4, 2))
    value = model.constant(np.array([77], model.dtype), model.scale, model.zero_point)
    inputs = [model.source(shape), model.numbers(amounts), value]
    return model.last("PADV2", inputs, [(amounts.sum(1) + shape).tolist()])


def mirror_pad(random: Random, model: Mover) -> bytes:
    shape, mode = _shape(random), int(random.integers(2))
    amounts = random.integers(0, np.add(shape, mode), (2, len(shape))).T
    inputs, padded = [model.source(shape), model.numbers(amounts)], amounts.sum(1) + shape
    return model.last("MIRROR_PAD", inputs, [padded.tolist()], "MirrorPad", mode=mode)


def _resize(random: Random, model: Mover, name: str, table: str) -> bytes:
    shape, mode = _shape(random, 4), random.integers(3)
    corner = int(mode == 1)
    size = (np.array(shape[1:3]) - corner) * random.choice([1, 2, 4, 16], 2) + corner
    if random.integers(2):
        size = random.integers(1, 30, 2)
    inputs, resized = [model.source(shape), model.numbers(size)], [shape[0], *size, shape[3]]
    flags = {"alignCorners": bool(corner), "halfPixelCenters": bool(mode == 2)}
    return model.last(name, inputs, [resized], table, **flags)


def resize_bilinear(random: Random, model: Mover) -> bytes:
    return _resize(random, model, "RESIZE_BILINEAR", "ResizeBilinear")


def resize_nearest(random: Random, model: Mover) -> bytes:
    return _resize(random, model, "RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor")


MOVERS: list[Callable[[Random, Mover], bytes]] = [
    *(blocks, concat, expand_dims, mirror_pad, pack, pad_with_value, plain_slice, resize_bilinear),
    *(resize_nearest, reverse, split, split_v, squeeze, strided_slice, tile, transpose, unpack),
]
