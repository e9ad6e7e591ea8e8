"""Trains a small CNN on handwritten digits and converts it to int8.

Writes models/digits.tflite, and test-set.csv with the images that training never saw.
Needs `pip install tensorflow-cpu scikit-learn`.

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits" by E. Alpaydin and
C. Kaynak (UCI Machine Learning Repository, 1998, https://doi.org/10.24432/C50P49), CC BY 4.0.
"""

from collections.abc import Iterator
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

HERE = Path(__file__).parent
SEED = 0
SIDE = 8
FULL_INK = 16
CLASSES = 10

TEST_SET_HEADER = """\
# Held-out images of "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak
# (UCI Machine Learning Repository, 1998, https://doi.org/10.24432/C50P49), CC BY 4.0.
# Each line: the digit, then 8x8 pixels row by row, from 0 to 16. The model takes pixel / 16.
"""

Images = NDArray[np.float32]
Integers = NDArray[np.int64]


def as_images(pixels: Integers) -> Images:
    return (pixels / FULL_INK).astype(np.float32).reshape(-1, SIDE, SIDE, 1)


def network(batch: int | None) -> keras.Model:
    layers = keras.layers
    image = keras.Input((SIDE, SIDE, 1), batch_size=batch, name="image")
    x = layers.Conv2D(16, 3, padding="same", activation="relu", name="stem")(image)
    x = layers.DepthwiseConv2D(3, padding="same", activation="relu", name="depthwise")(x)
    x = layers.Conv2D(32, 1, activation="relu", name="pointwise")(x)
    x = layers.MaxPooling2D(2, name="pool")(x)
    x = layers.Dropout(0.3)(layers.Flatten(name="flatten")(x))
    scores = layers.Dense(CLASSES, name="scores")(x)
    return keras.Model(image, layers.Softmax(name="probabilities")(scores), name="digits")


def train(images: Images, labels: Integers) -> keras.Model:
    """Returns the trained network with a batch of 1, so that all its shapes are static."""
    model = network(batch=None)
    model.compile(keras.optimizers.Adam(3e-3), "sparse_categorical_crossentropy")
    model.fit(images, labels, batch_size=32, epochs=40, verbose=0)
    single = network(batch=1)
    single.set_weights(model.get_weights())
    return single


def convert(model: keras.Model, images: Images) -> bytes:
    def samples() -> Iterator[list[Images]]:
        return ([image[np.newaxis]] for image in images)

    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = samples
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = tf.int8
    converter.inference_output_type = tf.int8
    return bytes(converter.convert())


def write_test_set(pixels: Integers, labels: Integers) -> None:
    rows = (",".join(map(str, row)) + "\n" for row in np.column_stack([labels, pixels]))
    (HERE / "test-set.csv").write_text(TEST_SET_HEADER + "".join(rows), newline="\n")


def main() -> None:
    keras.utils.set_random_seed(SEED)
    tf.config.experimental.enable_op_determinism()
    pixels, labels = load_digits(return_X_y=True)
    train_pixels, test_pixels, train_labels, test_labels = train_test_split(
        pixels.astype(np.int64), labels, test_size=0.2, stratify=labels, random_state=SEED
    )
    images = as_images(train_pixels)
    model = train(images, train_labels)
    (HERE / "models").mkdir(exist_ok=True)
    (HERE / "models" / "digits.tflite").write_bytes(convert(model, images))
    write_test_set(test_pixels, test_labels)

    predicted = model.predict(as_images(test_pixels), batch_size=1, verbose=0).argmax(axis=1)
    print(f"before quantization: {(predicted == test_labels).sum()} of {len(test_labels)} right")


if __name__ == "__main__":
    main()
