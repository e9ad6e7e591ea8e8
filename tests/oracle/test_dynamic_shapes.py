"""A shape that a converter left open is never taken from its placeholder in silence."""

from harness.network import Network, diagnose

DYNAMIC = ("warning", "dynamic-shape")


def test_the_only_axis_of_a_vector_is_no_batch(avior):
    net = Network()
    x = net.image([1])
    result = net.apply("ADD", [x, x], [1], net.element(x), "Add")
    assert DYNAMIC not in diagnose(avior, net.finish([result]))[0]
    net.graph.tensors[x].shapeSignature = [-1]
    assert DYNAMIC in diagnose(avior, net.finish([result]))[0]


def test_a_count_of_positions_is_no_batch(avior):
    net = Network()
    result = net.apply("WHERE", [net.input([2, 3], "bool")], [1, 2], ("int64", None, 0))
    assert DYNAMIC not in diagnose(avior, net.finish([result]))[0]
    net.graph.tensors[result].shapeSignature = [-1, 2]
    assert DYNAMIC in diagnose(avior, net.finish([result]))[0]
