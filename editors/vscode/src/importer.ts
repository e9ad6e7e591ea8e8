// Turns a trained model into text beside it, and opens that.

import * as vscode from "vscode";

import { causeOf, findProgram, runWithProgress } from "./program";

const [UPDATE, OVERWRITE, RENAME] = ["Update Weights Only", "Overwrite", "Choose Another Name"];

const exists = (uri: vscode.Uri): Thenable<boolean> => vscode.workspace.fs.stat(uri).then(() => true, () => false);
const nameOf = (uri: vscode.Uri): string => vscode.workspace.asRelativePath(uri);

export function withExtension(uri: vscode.Uri, extension: string): vscode.Uri {
  return uri.with({ path: uri.path.replace(/(\.[^./]*)?$/, extension) });
}

export async function importModel(clicked?: vscode.Uri): Promise<void> {
  const filters = { Models: ["tflite", "tosa", "onnx"] };
  const source = clicked ?? (await vscode.window.showOpenDialog({ filters, openLabel: "Import" }))?.[0];
  const program = source && (await findProgram());
  if (source === undefined || program === undefined) return;
  await importAs(program, source, withExtension(source, ".avior"));
}

async function importAs(program: string, source: vscode.Uri, text: vscode.Uri): Promise<void> {
  const weights = withExtension(text, ".safetensors");
  if (await exists(text)) {
    const detail = "Updating takes the new trained numbers and keeps your text. Overwriting discards your edits.";
    return offer(program, source, text, `${nameOf(text)} exists already.`, detail, [UPDATE, OVERWRITE, RENAME]);
  }
  if (await exists(weights)) {
    return offer(program, source, text, `${nameOf(weights)} exists already.`, "The import would replace it.", [RENAME, OVERWRITE]);
  }
  await attempt(program, source, text, undefined);
}

async function offer(program: string, source: vscode.Uri, text: vscode.Uri, message: string, detail: string, choices: string[]): Promise<void> {
  // A modal's detail is plain text, where a notification would turn names from the file into links.
  const choice = await vscode.window.showWarningMessage(message, { modal: true, detail }, ...choices);
  if (choice === RENAME) {
    const other = await vscode.window.showSaveDialog({ defaultUri: withExtension(text, "-new.avior"), filters: { Avior: ["avior"] } });
    if (other !== undefined) await importAs(program, source, other);
  } else if (choice !== undefined) {
    await attempt(program, source, text, choice);
  }
}

async function attempt(program: string, source: vscode.Uri, text: vscode.Uri, choice: string | undefined): Promise<void> {
  const flags = choice === undefined ? [] : [choice === UPDATE ? "--update" : "--force"];
  try {
    const printed = await runWithProgress("Importing", program, ["import", source.fsPath, "-o", text.fsPath, ...flags]);
    if (printed === undefined) return;
  } catch (error) {
    if (choice === UPDATE) return offer(program, source, text, "Avior cannot update these weights.", causeOf(error), [RENAME, OVERWRITE]);
    return void vscode.window.showErrorMessage("Avior cannot import this model.", { modal: true, detail: causeOf(error) });
  }
  await (choice === UPDATE ? vscode.window.showTextDocument(text) : showAsSaved(text));
  if (choice === UPDATE) void vscode.window.showInformationMessage("Avior updated the weights. The text is unchanged.");
}

/** Shows a file that was just written, in place of any unsaved text of the one that it replaced. */
export async function showAsSaved(uri: vscode.Uri): Promise<void> {
  const editor = await vscode.window.showTextDocument(uri);
  if (editor.document.isDirty) await vscode.commands.executeCommand("workbench.action.files.revert");
}
