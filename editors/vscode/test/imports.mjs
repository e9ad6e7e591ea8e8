// Importing and quantizing from the explorer's menu.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { answer, choice, fromRepository, gone, lens, line, menu, notification, press, replace, results, save, saved, tab } from "./user.mjs";
import { eventually, folder, page } from "./workbench.mjs";

const [IMPORT, QUANTIZE] = ["Import as Avior Text", "Quantize with Avior"];

/** A `.npy` file of floats. */
function samples(...shape) {
  const header = `{'descr': '<f4', 'fortran_order': False, 'shape': (${shape.join(", ")})}\n`;
  const values = Float32Array.from({ length: shape.reduce((a, b) => a * b) }, (_, index) => Math.sin(index));
  return Buffer.concat([Buffer.from(`\x93NUMPY\x01\x00${String.fromCharCode(header.length)}\x00${header}`, "latin1"), Buffer.from(values.buffer)]);
}

async function choose(...answers) {
  for (const one of answers) await choice(one).click();
}

test("an import writes a repeated block once, with the hints of all its calls", async () => {
  const block = "max_pool2d(conv2d(x, tensor(Q[4, 1, 1, 4], n), activation: relu, out: Q), size: 2, padding: same)";
  save({ "source.avior": `const Q = i8(0.1, 0);\nmodel m(x: Q[1, 8, 8, 4]) { for n in 0..8 from x = x { ${block} } }` });
  execFileSync(process.env.AVIOR, ["export", "source.avior", "-o", "blocks.tflite"], { cwd: folder, stdio: "pipe" });
  await menu("blocks.tflite", IMPORT);
  await line(/conv2d.*8.layers.*NPU.*%/).waitFor();
  assert.match(saved("blocks.avior"), /^fn [^]*for i in 0\.\.8/m);
});

test("importing again updates the weights and says so, or replaces unsaved text", async () => {
  save({ "digits.tflite": fromRepository("examples/digits/models/digits.tflite") });
  await menu("digits.tflite", IMPORT);
  await line("digits.safetensors").waitFor();
  await replace("weights w", "// Unsaved\nweights w");
  await menu("digits.tflite", IMPORT);
  await press("Update Weights Only");
  await notification("updated the weights").waitFor();
  assert.ok(await line("Unsaved").isVisible());
  await menu("digits.tflite", IMPORT);
  await press("Overwrite");
  await gone(line("Unsaved"));
});

test("an update that cannot be made offers other ways, and names no flag", async () => {
  save({ "other.tflite": fromRepository("tests/frozen/models/imported.tflite") });
  await menu("other.tflite", IMPORT);
  await tab("other.avior").waitFor();
  save({ "other.tflite": fromRepository("examples/digits/models/digits.tflite") });
  await menu("other.tflite", IMPORT);
  await press("Update Weights Only");
  const dialog = await page.locator(".monaco-dialog-box", { hasText: "cannot update" }).innerText();
  assert.ok(dialog.includes("Choose Another Name") && !/`|--/.test(dialog), dialog);
  await press("Overwrite");
  await line("softmax").waitFor();
});

test("TOSA and ONNX files are imported, and have their figures", async () => {
  save({ "network.tosa": fromRepository("tests/frozen/tosa/network.tosa"), "qdq.onnx": fromRepository("fuzz/seeds/qdq.onnx") });
  await menu("network.tosa", IMPORT);
  await line(/integer_conv2d.*NPU.*%/).waitFor();
  await menu("qdq.onnx", IMPORT);
  await tab("qdq.avior").waitFor();
  await line(/=.conv2d.*NPU.*%/).waitFor();
});

test("the import asks for a size that an ONNX file leaves open", async () => {
  // The input's height, 4, becomes a symbol of no letters, which takes as many bytes.
  const model = fromRepository("fuzz/seeds/vision.onnx");
  model.set([0x12, 0], model.lastIndexOf(Buffer.from([0x0a, 2, 0x08, 4, 0x0a, 2, 0x08, 4])) + 2);
  save({ "open.onnx": model });
  await menu("open.onnx", IMPORT);
  await answer("The file leaves it open", "1, 2, 6, 4");
  await line("f32[1, 2, 6, 4]").waitFor();
});

test("a float model is quantized, with what that cost and each layer's error", async () => {
  save({ "float.avior": "model m(x: f32[1, 2]) { dense(x, tensor(f32[2, 2], [0.3, -0.7, 0.11, 0.9])) }\n", "pairs.npy": samples(32, 2) });
  await menu("float.avior", QUANTIZE);
  await choose("pairs.npy", "As they are", "the smallest and quickest");
  await tab("float_quantized.avior").waitFor();
  await line(/dense.*%.of.the.quantization.error/).waitFor();
  await results(/layers.that.lose.most/).waitFor();
});

test("a folder of images is scaled and resized as the user says", async () => {
  const image = fromRepository("tests/it/images/colour.png");
  save({ "seeing.avior": "model m(x: f32[1, 5, 5, 3]) { max_pool2d(x, size: 2) }\n", "photos/cats/1.png": image, "photos/dogs/2.png": image });
  await menu("seeing.avior", QUANTIZE);
  await choose("photos", "Other numbers");
  await answer("The scale", "2 / 255");
  await answer("The mean", "1, 1, 1");
  await answer("The std", "0.5");
  await choose("BGR", "Stretch", "the smallest and quickest");
  await lens("1 of 1 operator").waitFor();
  const flags = ["--scale", "2/255", "--mean", "1", "--std", "0.5", "--bgr", "--resize", "stretch", "--activations", "i8"];
  const same = ["quantize", "seeing.avior", "--calibration", "photos", ...flags, "-o", "seeing_quantized.avior"];
  // Without `--force`, the command fails if its result differs from the files that are there.
  execFileSync(process.env.AVIOR, same, { cwd: folder, stdio: "pipe" });
  // Levels from -2 to 2, in 255 steps.
  await results(/input.*i8\(0\.0156/).waitFor();
});

test("quantizing shows its progress, and cancelling ends it and leaves no file", async () => {
  // Many minutes of work.
  const layer = "conv2d(x, tensor(f32[64, 3, 3, x.shape[3]], 0.001 + n / 100000.0), padding: same)";
  save({ "slow.avior": `model m(x: f32[1, 32, 32, 1]) { for n in 0..40 from x = x { ${layer} } }\n`, "many.npy": samples(2000, 32, 32) });
  await menu("slow.avior", QUANTIZE);
  await choose("many.npy", "As they are", "16 bits only where they pay");
  await notification(/Quantizing: .*: \d+%/).waitFor();
  const isRunning = () => spawnSync("pgrep", ["-f", `quantize ${join(folder, "slow.avior")}`]).status === 0;
  assert.ok(isRunning());
  await press("Cancel");
  await eventually(() => !isRunning());
  await gone(notification("Quantizing"));
  assert.deepEqual(readdirSync(folder).sort(), [".vscode", "many.npy", "slow.avior"]);
  assert.ok(await page.locator(".monaco-dialog-box").isHidden());
});
