"""Writes a float model and its data, from the digits example.

digits.tflite is that example's network with its weights as floats. pixels.npy and labels.npy are
its held-out images, from 0 to 16: "Optical Recognition of Handwritten Digits" by E. Alpaydin and
C. Kaynak (UCI Machine Learning Repository, 1998, https://doi.org/10.24432/C50P49), CC BY 4.0.
Needs `pip install ai-edge-litert`.
"""

from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

HERE = Path(__file__).parent
DIGITS = HERE.parent / "digits"
STORED = {schema.TensorType.INT8: np.int8, schema.TensorType.INT32: np.int32}


def main() -> None:
    model = schema.ModelT.InitFromPackedBuf((DIGITS / "models" / "digits.tflite").read_bytes())
    for tensor in model.subgraphs[0].tensors:
        quantization, buffer = tensor.quantization, model.buffers[tensor.buffer]
        if quantization is None or quantization.scale is None:
            continue
        if buffer.data is not None:
            stored = buffer.data.view(STORED[tensor.type]).reshape(tensor.shape)
            channels = [1] * stored.ndim
            channels[quantization.quantizedDimension] = -1
            real = stored * quantization.scale.reshape(channels)
            buffer.data = real.astype(np.float32).ravel().view(np.uint8)
        tensor.type, tensor.quantization = schema.TensorType.FLOAT32, None
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    (HERE / "digits.tflite").write_bytes(builder.Output())

    rows = np.loadtxt(DIGITS / "test-set.csv", dtype=np.uint8, delimiter=",")
    np.save(HERE / "labels.npy", rows[:, 0])
    np.save(HERE / "pixels.npy", rows[:, 1:].reshape(-1, 8, 8))


if __name__ == "__main__":
    main()
