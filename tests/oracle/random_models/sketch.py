"""Writes random models as Avior's text. Every value between two layers has four axes."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

RANGES = {
    **{"i8": (-128, 127), "u8": (0, 255), "i16": (-32768, 32767), "bool": (0, 1)},
    # Small enough for sums and products not to overflow.
    **{"i32": (-999, 999), "i64": (-999, 999)},
}
QUANTIZED, SIGNED = ("i8", "u8", "i16"), ("i8", "i16")
NUMBERS, ANY = (*QUANTIZED, "i32"), tuple(RANGES)


@dataclass(frozen=True)
class Element:
    dtype: str
    scale: float | None = None
    zero_point: int = 0

    def __str__(self) -> str:
        return f"{self.dtype}({self.scale!r}, {self.zero_point})" if self.scale else self.dtype


@dataclass(frozen=True)
class Value:
    name: str
    element: Element
    shape: list[int]

    def __str__(self) -> str:
        return self.name

    @property
    def dtype(self) -> str:
        return self.element.dtype


class Sketch(random.Random):
    def __init__(self, seed: str) -> None:
        super().__init__(seed)
        self.inputs: list[Value] = []
        self.results: list[Value] = []
        self.lines: list[str] = []

    def one_in(self, count: int) -> bool:
        return self.randrange(count) == 0

    def flag(self) -> str:
        return self.choice(["true", "false"])

    def element(self, dtype: str, reach: float = 5.0) -> Element:
        """For real values of up to about `reach`. Scales often agree, or are powers of two."""
        if dtype not in QUANTIZED:
            return Element(dtype)
        low, high = RANGES[dtype]
        middle, scale = (low + high + 1) // 2, 2 * reach / (high - low)
        scale = self.choice([2.0 ** round(math.log2(scale)), scale * self.uniform(0.5, 2)])
        zero_point = self.choice([low, middle, middle + self.randint(-60, 60)])
        return Element(dtype, scale, 0 if dtype == "i16" else zero_point)

    def similar(self, element: Element) -> Element:
        return self.choice([element, self.element(element.dtype), self.element(element.dtype)])

    def input(self, element: Element, shape: Sequence[int]) -> Value:
        self.inputs.append(Value(f"x{len(self.inputs)}", element, list(shape)))
        return self.inputs[-1]

    def constant(self, element: Element, shape: Sequence[int], *bounds: int) -> Value:
        low, high = bounds or RANGES[element.dtype]
        values = self.choices(range(low, high + 1), k=math.prod(shape))
        listed = str([bool(x) for x in values] if element.dtype == "bool" else values).lower()
        return Value(f"tensor({element}{list(shape)}, {listed})", element, list(shape))

    def operand(self, element: Element, shape: Sequence[int]) -> Value:
        """An input, a constant, or an earlier value if there is one of this type."""
        earlier = [x for x in self.results if (x.element, x.shape) == (element, shape)]
        if earlier and self.one_in(2):
            return self.choice(earlier)
        return (self.constant if self.one_in(2) else self.input)(element, shape)

    def partner(self, x: Value, element: Element | None = None) -> Value:
        """An operand that broadcasts to `x`."""
        some = [self.choice([1, extent]) for extent in x.shape]
        shape = self.choice([x.shape, x.shape, some, [1, 1, 1, x.shape[3]], [1, 1, 1, 1]])
        return self.operand(element or x.element, shape)

    def pair(self, x: Value, element: Element | None = None) -> str:
        return ", ".join(map(str, self.sample([x, self.partner(x, element)], 2)))

    def bounds(self, dtype: str) -> list[int]:
        """Of a clamp, which sometimes leaves one value."""
        low, high = sorted(self.randint(*RANGES[dtype]) for _ in range(2))
        return [low, low if self.one_in(4) else high]

    def activation(self, dtype: str) -> str:
        clip = "clip({}, {})".format(*self.bounds(dtype))
        return f"activation: {self.choice(['none', 'none', 'relu', 'relu6', clip])}"

    def layer(self, call: str, element: Element, shape: Sequence[int]) -> Value:
        self.results.append(Value(f"y{len(self.results)}", element, list(shape)))
        self.lines.append(f"let {self.results[-1]} = {call};")
        return self.results[-1]

    def like(self, x: Value, call: str, shape: Sequence[int] | None = None) -> Value:
        """A layer whose result has the element of `x`."""
        return self.layer(call, x.element, shape or x.shape)

    def stored(self, call: str, dtype: str, shape: Sequence[int]) -> Value:
        """A layer of stored integers. Its result gets a scale, so that any layer can follow."""
        element = self.element(dtype)
        scaled = f"reinterpret({call}, out: {element})" if element.scale else call
        return self.layer(scaled, element, shape)

    def reshaped(self, x: Value, shape: Sequence[int]) -> Value:
        return replace(x, name=f"reshape({x}, shape: {list(shape)})", shape=list(shape))

    def source(self, outputs: Sequence[Value]) -> str:
        inputs = ", ".join(f"{x}: {x.element}{x.shape}" for x in self.inputs)
        lines = [*self.lines, f"({', '.join(map(str, outputs))})"]
        return f"model m({inputs}) {{\n" + "".join(f"    {line}\n" for line in lines) + "}\n"


# Takes the operator's name and its first operand.
Layer = Callable[[Sketch, str, Value], Value]
# For each operator, how to use it and the types that it takes.
LAYERS: dict[str, tuple[Layer, Sequence[str]]] = {}


def writes(names: str, dtypes: Sequence[str]) -> Callable[[Layer], Layer]:
    def register(layer: Layer) -> Layer:
        LAYERS.update(dict.fromkeys(names.split(), (layer, dtypes)))
        return layer

    return register
