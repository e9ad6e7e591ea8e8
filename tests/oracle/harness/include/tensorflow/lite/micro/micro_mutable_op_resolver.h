// See micro_interpreter.h.
#pragma once

#include "tensorflow/lite/micro/micro_interpreter.h"

namespace tflite {

template <unsigned Count>
struct MicroMutableOpResolver {
    TfLiteStatus AddEthosU() { return kTfLiteOk; }
};

}  // namespace tflite
