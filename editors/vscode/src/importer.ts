// Turns a trained model into text beside it, and opens that.

import * as vscode from "vscode";

import { findProgram, run } from "./program";

export async function importModel(clicked?: vscode.Uri): Promise<void> {
  const filters = { Models: ["tflite", "tosa"] };
  const source = clicked ?? (await vscode.window.showOpenDialog({ filters, openLabel: "Import" }))?.[0];
  const program = source && (await findProgram());
  if (source === undefined || program === undefined) return;
  const text = source.with({ path: source.path.replace(/(\.[^./]*)?$/, ".avior") });
  const args = ["import", source.fsPath, "-o", text.fsPath];
  if (await vscode.workspace.fs.stat(text).then(() => true, () => false)) {
    const [update, overwrite] = ["Update Weights Only", "Overwrite"];
    const question = `${vscode.workspace.asRelativePath(text)} exists already.`;
    const choice = await vscode.window.showWarningMessage(question, { modal: true }, update, overwrite);
    if (choice === undefined) return;
    args.push(choice === update ? "--update" : "--force");
  }
  try {
    await run(program, args);
    await vscode.window.showTextDocument(text);
  } catch (error) {
    // A modal's detail is plain text, where a notification would turn names from the file into links.
    const detail = (error as { stderr?: string }).stderr || String(error);
    await vscode.window.showErrorMessage("Avior cannot import this model.", { modal: true, detail });
  }
}
