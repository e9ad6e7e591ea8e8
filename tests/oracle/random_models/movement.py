"""Layers that move elements."""

from random_models.sketch import ANY, Element, Sketch, Value, writes


def resized(x: Value, axis: int, extent: int) -> list[int]:
    return [*x.shape[:axis], extent, *x.shape[axis + 1 :]]


@writes("concat", ANY)
def concat(s: Sketch, name: str, x: Value) -> Value:
    axis = s.randrange(4)
    other = s.operand(x.element, resized(x, axis, s.choice([1, 3, 16, x.shape[axis]])))
    shape = resized(x, axis, x.shape[axis] + other.shape[axis])
    return s.like(x, "{}({}, {}, axis: {})".format(name, *s.sample([x, other], 2), axis), shape)


@writes("pack", ANY)
def pack(s: Sketch, name: str, x: Value) -> Value:
    shape, other = resized(x, 3, 2 * x.shape[3]), s.operand(x.element, x.shape)
    call = f"{name}({x}, {other}, axis: {s.randrange(5)})"
    return s.like(x, f"reshape({call}, shape: {shape})", shape)


@writes("split unpack", ANY)
def split(s: Sketch, name: str, x: Value) -> Value:
    axis, first, second = s.randrange(4), f"a{len(s.lines)}", f"b{len(s.lines)}"
    if name == "unpack":
        call = f"unpack(pack({x}, {s.operand(x.element, x.shape)}, axis: {axis}), axis: {axis})"
    else:
        call = f"split(concat({x}, {x}, axis: {axis}), axis: {axis}, parts: 2)"
    s.lines.append(f"let ({first}, {second}) = {call};")
    return s.like(x, s.choice([first, second]))


@writes("pad mirror_pad", ANY)
def pad(s: Sketch, name: str, x: Value) -> Value:
    most = s.choice([[0, 2, 2, 0], [1, 1, 1, 3]])
    before, after = (
        [s.randint(0, min(most[at], x.shape[at] - 1)) for at in range(4)] for _ in "ba"
    )
    shape = [sum(each) for each in zip(before, x.shape, after, strict=True)]
    return s.like(x, f"{name}({x}, before: {before}, after: {after})", shape)


@writes("reshape", ANY)
def reshape(s: Sketch, name: str, x: Value) -> Value:
    n, h, w, c = x.shape
    shape = s.choice([[1, n * w, h, c], [n, c, h, w], [1, 1, n * h * w, c], [n, h, 1, w * c]])
    return s.like(x, f"{name}({x}, shape: {shape})", shape)


@writes("reverse", ANY)
def reverse(s: Sketch, name: str, x: Value) -> Value:
    return s.like(x, f"{name}({x}, axes: {sorted(s.sample(range(4), s.randint(1, 2)))})")


@writes("slice", ANY)
def part(s: Sketch, name: str, x: Value) -> Value:
    step = [s.choice([1, 1, 1, 1, 2, -1]) for _ in range(4)]
    begin = [
        s.randrange(min(n, 3)) if by > 0 else n - 1 for n, by in zip(x.shape, step, strict=True)
    ]
    size = [len(range(x.shape[at])[begin[at] :: step[at]]) for at in range(4)]
    return s.like(x, f"{name}({x}, begin: {begin}, size: {size}, step: {step})", size)


@writes("tile", ANY)
def tile(s: Sketch, name: str, x: Value) -> Value:
    repeats = [s.choice([1, 1, 2, 3]) for _ in range(4)]
    shape = [extent * count for extent, count in zip(x.shape, repeats, strict=True)]
    return s.like(x, f"{name}({x}, repeats: {repeats})", shape)


@writes("transpose", ANY)
def transpose(s: Sketch, name: str, x: Value) -> Value:
    order = s.choice([[0, 2, 1, 3], [0, *s.sample(range(1, 4), 3)], s.sample(range(4), 4)])
    return s.like(x, f"{name}({x}, order: {order})", [x.shape[axis] for axis in order])


@writes("space_to_depth depth_to_space", ANY)
def blocks(s: Sketch, name: str, x: Value) -> Value:
    n, h, w, c = x.shape
    after, shape = [0, 0, 0, -c % 4], [n, 2 * h, 2 * w, (c + 3) // 4]
    if name == "space_to_depth":
        after, shape = [0, h % 2, w % 2, 0], [n, (h + 1) // 2, (w + 1) // 2, 4 * c]
    return s.like(x, f"{name}(pad({x}, before: [0, 0, 0, 0], after: {after}), block: 2)", shape)


@writes("to_nhcwb16 to_nhwc", ANY)
def bricks(s: Sketch, name: str, x: Value) -> Value:
    n, h, w, c = x.shape
    if name == "to_nhwc":
        packed = s.input(x.element, [n, h, (c + 15) // 16, w, 16])
        return s.like(x, f"{name}({packed}, channels: {c})")
    shape = [n, h, (c + 15) // 16 * w, 16]
    return s.like(x, f"reshape({name}({x}), shape: {shape})", shape)


@writes("gather scatter", ANY)
def indexed(s: Sketch, name: str, x: Value) -> Value:
    axis, count, element = s.randrange(4), s.randint(1, 9), Element(s.choice(["i32", "i64"]))
    indices = s.constant(element, [count], 0, x.shape[axis] - 1)
    indices = s.input(element, [count]) if s.one_in(3) else indices
    shape = resized(x, axis, count)
    if name == "gather":
        return s.like(x, f"{name}({x}, {indices}, axis: {axis})", shape)
    return s.like(x, f"{name}({x}, {indices}, {s.operand(x.element, shape)}, axis: {axis})")


@writes("read assign", ANY)
def delay(s: Sketch, _name: str, x: Value) -> Value:
    state = f"s{len(s.lines)}"
    s.lines.append(f"let {state} = state({x.element}{x.shape});")
    earlier = s.like(x, f"read({state})")
    s.lines.append(f"let _ = assign({state}, {x});")
    return earlier
