"""TensorFlow Lite Micro's interpreter with an `ethos-u` kernel, whose NPU is Avior's simulator.

TFLM plans and owns the arena and runs the CPU operators. The kernel asks for the memory that the
real one does, checks what Arm's driver checks, and has the simulator work on the arena's bytes.
The wheel ships no headers, so the few functions and structures needed are declared here.
"""

import ctypes
import functools
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from ctypes import CFUNCTYPE, POINTER, c_bool, c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers
from tflite_micro.python.tflite_micro import _runtime
from tflite_micro.python.tflite_micro import runtime as tflm

from harness import oracle, tflite
from harness.program import Avior
from harness.tflite import Array

ALIGNMENT, BASE_ADDRESSES, SCRATCH = 16, 8, 2
CUSTOM = schema.BuiltinOperator.CUSTOM
# The resolver has no exported way to add a kernel, so this one gives up its place.
SPARE = (CUSTOM, b"CIRCULAR_BUFFER")
# The interpreter finds a registerer by its symbol, which Python cannot give a function.
REGISTERER = (
    "_Bool (*hook)(void *); _Bool register_ethos_u(void *resolver) { return hook(resolver); }"
)


def _exported(name: str, mangled_parameters: str, *signature: Any) -> Any:  # noqa: ANN401
    """A C++ function of the namespace `tflite::micro`."""
    symbol = f"_ZN6tflite5micro{len(name)}{name}E{mangled_parameters}"
    return CFUNCTYPE(*signature)((symbol, ctypes.CDLL(_runtime.__file__)))


CONTEXT = "NS0_13TfLiteContextE"
request_scratch = _exported(
    "MicroContextRequestScratchBufferInArena",
    f"P{CONTEXT}mPi",
    c_int,
    c_void_p,
    c_size_t,
    POINTER(c_int),
)
get_scratch = _exported("MicroContextGetScratchBuffer", f"P{CONTEXT}i", c_void_p, c_void_p, c_int)
get_tensor = _exported(
    "MicroContextGetEvalTensor", f"PK{CONTEXT}i", POINTER(c_void_p), c_void_p, c_int
)


class Node(ctypes.Structure):
    _fields_ = (
        *[(name, POINTER(c_int)) for name in ("inputs", "outputs", "intermediates")],
        *[(name, c_void_p) for name in ("user_data", "builtin_data", "options")],
        ("option_bytes", c_int),
    )


Step = CFUNCTYPE(c_int, c_void_p, POINTER(Node))


class Registration(ctypes.Structure):
    _fields_ = (
        ("init", c_void_p),
        ("free", c_void_p),
        ("prepare", Step),
        ("invoke", Step),
        ("reset", c_void_p),
        ("code", c_int),
        ("name", c_char_p),
    )


def run(avior: Avior, compiled: Path, inputs: Sequence[Array], arena_bytes: int) -> list[Array]:
    """As `oracle.run_tflm`, for a compiled model in an arena of just this size."""
    kernel = Kernel(avior, tflite.unpack(compiled))
    with kernel.registered() as registerer:
        interpreter = tflm.Interpreter.from_bytes(compiled.read_bytes(), [registerer], arena_bytes)
        return oracle.run_interpreter(interpreter, inputs, len(kernel.graph.outputs))


@functools.cache
def _registerer() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/registerer.so"
        command = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", library]
        subprocess.run(command, input=REGISTERER, text=True, check=True)
        return ctypes.CDLL(library, ctypes.RTLD_GLOBAL)


def _items(array: Any) -> list[int]:  # noqa: ANN401
    return array[1 : 1 + array[0]]


class Kernel:
    def __init__(self, avior: Avior, model: schema.ModelT) -> None:
        self.avior, self.model, self.graph = avior, model, model.subgraphs[0]
        # By node: the indices and sizes of its scratch buffers.
        self.buffers: dict[int, list[tuple[c_int, int]]] = {}
        self.failure: Exception | None = None

    @contextmanager
    def registered(self) -> Iterator[str]:
        """Gives the registerer's name, and raises what went wrong inside the kernel."""
        name = ctypes.create_string_buffer(b"ethos-u")
        prepare, invoke = self._step(self._prepare), self._step(self._invoke)

        @CFUNCTYPE(c_bool, c_void_p)
        def hook(resolver: int) -> bool:
            table = ctypes.cast(resolver + ctypes.sizeof(c_void_p), POINTER(Registration))
            slot = next(i for i in range(200) if (table[i].code, table[i].name) == SPARE)
            table[slot] = Registration(None, None, prepare, invoke, None, CUSTOM)
            table[slot].name = ctypes.addressof(name)
            return True

        c_void_p.in_dll(_registerer(), "hook").value = ctypes.cast(hook, c_void_p).value
        try:
            yield "register_ethos_u"
        finally:
            if self.failure:
                raise self.failure

    def _step(self, action: Callable[[int, Node], None]) -> Any:  # noqa: ANN401
        def guarded(context: int, node: Any) -> int:  # noqa: ANN401
            try:
                action(context, node.contents)
            except Exception as error:
                self.failure = error
            return int(self.failure is not None)

        return Step(guarded)

    def _prepare(self, context: int, node: Node) -> None:
        size = 8 * (node.inputs[0] + node.outputs[0])
        buffers = self.buffers[ctypes.addressof(node)] = [(c_int(), size), (c_int(), size)]
        for index, size in buffers:
            assert request_scratch(context, size, index) == 0

    def _invoke(self, context: int, node: Node) -> None:
        assert flexbuffers.Loads(ctypes.string_at(node.options, node.option_bytes)) == 1
        operands = _items(node.inputs) + _items(node.outputs)
        # The real kernel keeps its lists of addresses and sizes here.
        for index, size in self.buffers[ctypes.addressof(node)]:
            ctypes.memset(get_scratch(context, index), 0xA5, size)
        addresses = [get_tensor(context, index)[0] for index in operands]
        assert all(at % ALIGNMENT == 0 for at in addresses[: 1 + BASE_ADDRESSES]), addresses

        start, size = addresses[SCRATCH], int(self.graph.tensors[operands[SCRATCH]].shape[0])
        # The driver's cache upkeep covers the scratch tensor alone.
        assert all(start <= at < start + size for at in addresses[SCRATCH + 2 :])
        arena = np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(start))
        arena[:] = self.avior.run(self.on_arena(operands[:4]), [arena[None]])[0][0]

    def on_arena(self, regions: list[int]) -> bytes:
        """The call as a model of its own, whose input and output are the whole arena."""
        call = next(op for op in self.graph.operators if list(op.inputs[:4]) == regions)
        tensors = [self.graph.tensors[index] for index in (*regions, *[regions[SCRATCH]] * 2)]
        fast = SCRATCH if regions[SCRATCH + 1] == regions[SCRATCH] else SCRATCH + 1
        operator = schema.OperatorT(call.opcodeIndex, [0, 1, SCRATCH, fast, 4], [5])
        plan = np.array([0, 1, len(tensors), -1, -1, 0, 0, 0, 0], "<i4")
        model = schema.ModelT(3, self.model.operatorCodes)
        model.subgraphs = [schema.SubGraphT(tensors, [4], [5], [operator])]
        model.buffers = [*self.model.buffers, schema.BufferT(plan.view(np.uint8))]
        model.metadata = [schema.MetadataT("OfflineMemoryAllocation", len(self.model.buffers))]
        return tflite.pack(model)
