"""Seeded random models as text, of every operator that an NPU runs and every type that it takes."""

import math

from random_models import movement, pointwise, windows
from random_models.sketch import LAYERS, Sketch, Value

# Importing a family adds its layers to `LAYERS`.
__all__ = ["LAYERS", "movement", "network", "pair", "pointwise", "single", "windows"]

MOST_ELEMENTS = 12_000
# These make cascades, and take the layers round them into their output stage.
COMMON = ["conv2d", "depthwise_conv2d", "max_pool2d", "add", "logistic", "relu6", "transpose"]
FOLLOWERS = ["add", "cast", "clamp", "lookup", "quantize", "rescale", "table", "transpose"]


def _feature_map(s: Sketch, dtype: str) -> Value:
    most = s.choice(
        [[2, 4, 4, 40], [1, 14, 14, 40], [1, 40, 16, 16], [1, 3, 200, 5], [1, 200, 3, 5]]
    )
    most = s.choice([[1, 1, 3000, 3], [1, 60, 60, 2], [1, 2, 2, 300]]) if s.one_in(12) else most
    return s.input(s.element(dtype), [s.randint(1, extent) for extent in most])


def single(name: str, dtype: str, seed: int) -> str:
    s = Sketch(f"{name} {dtype} {seed}")
    return s.source([LAYERS[name][0](s, name, _feature_map(s, dtype))])


def pair(seed: int) -> str:
    """Any layer, then one that may join its output stage or its chain."""
    s = Sketch(f"pair {seed}")
    name = s.choice(sorted(LAYERS))
    layer, dtypes = LAYERS[name]
    x = layer(s, name, _feature_map(s, s.choice([*dtypes])))
    name = s.choice([name for name in FOLLOWERS if x.dtype in LAYERS[name][1]])
    return s.source([LAYERS[name][0](s, name, x)])


def network(seed: int) -> str:
    """With branches, and results that are both outputs and operands."""
    s = Sketch(str(seed))
    values = [_feature_map(s, s.choice(["i8", "i8", "i8", "u8", "i16", "i16", "i32"]))]
    for _ in range(s.randint(2, 8)):
        x = s.choice(values[-2:] if s.one_in(4) else values[-1:])
        names = [name for name, (_, dtypes) in LAYERS.items() if x.dtype in dtypes]
        common = [name for name in names if name in COMMON]
        name = s.choice(common if s.one_in(3) else names)
        y = LAYERS[name][0](s, name, x)
        if math.prod(y.shape) <= MOST_ELEMENTS and y.shape[0] < 5 and y.shape[3] < 150:
            values.append(y)
    return s.source([y for y in s.results if y in (values[-1], s.results[-1]) or s.one_in(6)])
