"""The C header's self-test passes on the simulator, and finds each kind of fault."""

import numpy as np
import pytest

from harness import c_firmware

MODEL = """model m(x: i8(0.5, 0)[1, 40, 40, 1], y: i16(0.001, 0)[3]) {
    let total = state(i8(0.5, 0)[1, 40, 40, 1]);
    let sum = add(total, x, out: i8(0.5, 0));
    let _ = assign(total, sum);
    #[cpu]
    let real = dequantize(y);
    (sum, real)
}"""
FIRMWARE = """
#include "tensorflow/lite/micro/micro_interpreter.h"
#include "m.h"
extern "C" const char* run() {
    alignas(32) static uint8_t arena[M_ARENA_BYTES];
    tflite::MicroInterpreter interpreter(tflite::GetModel(m_model), 0, arena, sizeof arena);
    interpreter.AllocateTensors();
    const char* failure = m_self_test(interpreter);
    return failure ? failure : "passed";
}
"""


@pytest.fixture(params=["ethos-u55-128", "ethos-u85-256"])
def self_test(avior, request):
    options = ["--target", request.param, "--output-format", "c"]
    avior("build", avior.file(MODEL.encode(), "m.avior"), *options, "-o", "m.h")
    firmware = c_firmware.Firmware(avior.folder, FIRMWARE)
    return lambda npu: firmware.run([*c_firmware.models_in(avior.folder / "m.h").values()], npu)


def test_the_self_test_tells_a_sound_board_from_a_faulty_one(avior, self_test):
    def changed(output, change):
        def npu(model, inputs):
            outputs = avior.run(model, inputs)
            outputs[output].flat[-1] = change(outputs[output].flat[-1])
            return outputs

        return npu

    wrong = "an output is wrong"
    assert self_test(avior.run) == "passed"
    # The arena still holds the last answer, as when results stay behind a cache.
    assert self_test(lambda *_: []).startswith(wrong)
    assert self_test(lambda *_: None) == "Invoke() failed"
    assert self_test(changed(0, lambda value: value ^ 1)).startswith(wrong)
    assert self_test(changed(1, lambda value: np.nextafter(value, 99))) == "passed"
    assert self_test(changed(1, lambda value: value + 0.01)).startswith(wrong)
    forgetful = self_test(lambda model, inputs: avior.run(model, [x[-1:] for x in inputs]))
    assert "the state was not kept" in forgetful


def test_a_sketch_has_no_self_test(avior):
    text = (
        "model m(x: i8(1.0, 0)[1, 4]) { dense(x, placeholder(i8(1.0, 0)[2, 4]), out: i8(1.0, 0)) }"
    )
    model = avior.file(text.encode(), "m.avior")
    avior("build", model, "--allow-placeholders", "--output-format", "c", "-o", "m.h")
    header = (avior.folder / "m.h").read_text()
    assert "There is no self-test" in header and "Inputs and outputs share the arena" in header
