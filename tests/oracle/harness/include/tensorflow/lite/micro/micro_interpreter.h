// The few names of TensorFlow Lite Micro that generated headers use, since its wheel ships no
// headers. harness/c_firmware.py does the work behind them.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum TfLiteStatus { kTfLiteOk, kTfLiteError };

struct TfLiteTensor {
    union {
        char* raw;
        uint8_t* uint8;
    } data;
    size_t bytes;
};

struct Tensors {
    size_t counts[2];
    TfLiteTensor inputs[8], outputs[8];
};

extern "C" {
int (*allocate_tensors)(uint8_t* arena, Tensors* tensors);
int (*invoke)(Tensors* tensors);
}

namespace tflite {

struct Model;

inline const Model* GetModel(const void* bytes) { return static_cast<const Model*>(bytes); }

class MicroInterpreter {
  public:
    template <typename Resolver>
    MicroInterpreter(const Model*, const Resolver&, uint8_t* arena, size_t) : arena_(arena) {}
    TfLiteStatus AllocateTensors() { return TfLiteStatus(allocate_tensors(arena_, &tensors_)); }
    TfLiteStatus Invoke() { return TfLiteStatus(invoke(&tensors_)); }
    size_t inputs_size() const { return tensors_.counts[0]; }
    size_t outputs_size() const { return tensors_.counts[1]; }
    TfLiteTensor* input(size_t index) { return &tensors_.inputs[index]; }
    TfLiteTensor* output(size_t index) { return &tensors_.outputs[index]; }

  private:
    uint8_t* arena_;
    Tensors tensors_;
};

}  // namespace tflite
