// Quantizes a float model from samples, into text beside it.

import * as vscode from "vscode";

import { showAsSaved, withExtension } from "./importer";
import { causeOf, findProgram, runWithProgress, showResults } from "./program";
import { pickSamples } from "./samples";

const ACTIVATIONS = [
  { label: "mixed", description: "16 bits only where they pay" },
  { label: "i8", description: "the smallest and quickest" },
  { label: "i16", description: "the most accurate" },
];

export async function quantizeModel(clicked?: vscode.Uri): Promise<void> {
  const filters = { "Float models": ["onnx", "tflite", "avior"] };
  const source = clicked ?? (await vscode.window.showOpenDialog({ filters, openLabel: "Quantize" }))?.[0];
  const program = source && (await findProgram());
  if (source === undefined || program === undefined) return;
  const samples = await pickSamples(source);
  const activations = samples && (await vscode.window.showQuickPick(ACTIVATIONS, { placeHolder: "Which type for the activations?" }));
  if (samples === undefined || activations === undefined) return;
  const text = withExtension(source, "_quantized.avior");
  const args = ["quantize", source.fsPath, "--activations", activations.label, "-o", text.fsPath];
  const results = [text, withExtension(text, ".safetensors")].map((uri) => vscode.workspace.fs.stat(uri));
  if ((await Promise.allSettled(results)).some(({ status }) => status === "fulfilled")) {
    const question = `${vscode.workspace.asRelativePath(text)} or its weights exist already.`;
    if (!(await vscode.window.showWarningMessage(question, { modal: true }, "Overwrite"))) return;
    args.push("--force");
  }
  if (source.path.endsWith(".avior")) await vscode.workspace.save(source);
  try {
    const printed = await runWithProgress("Quantizing", program, [...args, ...samples]);
    if (printed === undefined) return;
    showResults(printed.result + printed.remarks);
    await showAsSaved(text);
  } catch (error) {
    await vscode.window.showErrorMessage("Avior cannot quantize this model.", { modal: true, detail: causeOf(error) });
  }
}
