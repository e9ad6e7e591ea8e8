// Turns a trained model into text beside it, and opens that.

import * as vscode from "vscode";

import { causeOf, findProgram, runWithProgress, showResults } from "./program";

const [UPDATE, OVERWRITE, RENAME] = ["Update Weights Only", "Overwrite", "Choose Another Name"];
/** How the program asks for the shape of an input. */
const OPEN_SHAPE = /fill in --input-shape (.+)=([\d?,]+)/;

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

async function attempt(program: string, source: vscode.Uri, text: vscode.Uri, choice: string | undefined, shapes: string[] = []): Promise<void> {
  const flags = [...shapes, ...(choice === undefined ? [] : [choice === UPDATE ? "--update" : "--force"])];
  try {
    const printed = await runWithProgress("Importing", program, ["import", source.fsPath, "-o", text.fsPath, ...flags]);
    if (printed === undefined) return;
    if (/^(warning|note)/m.test(printed.remarks)) showResults(printed.remarks);
  } catch (error) {
    const open = OPEN_SHAPE.exec(causeOf(error));
    if (open) {
      const shape = await askForShape(open[1] ?? "", open[2] ?? "");
      return shape === undefined ? undefined : attempt(program, source, text, choice, [...shapes, shape]);
    }
    if (choice === UPDATE) return offer(program, source, text, "Avior cannot update these weights.", causeOf(error), [RENAME, OVERWRITE]);
    return void vscode.window.showErrorMessage("Avior cannot import this model.", { modal: true, detail: causeOf(error) });
  }
  await (choice === UPDATE ? vscode.window.showTextDocument(text) : showAsSaved(text));
  if (choice === UPDATE) void vscode.window.showInformationMessage("Avior updated the weights. The text is unchanged.");
}

/** The flag that sizes the input `name`, whose `extents` have a `?` where the file leaves them open. */
async function askForShape(name: string, extents: string): Promise<string | undefined> {
  const pattern = new RegExp(`^${extents.replaceAll("?", "[1-9]\\d*")}$`);
  const tidy = (text: string): string => text.replace(/\s/g, "");
  const answer = await vscode.window.showInputBox({
    title: `The shape of the input ${name}`,
    prompt: "The file leaves it open. Put a number for each question mark.",
    value: extents,
    ignoreFocusOut: true,
    validateInput: (text) => (text === extents || pattern.test(tidy(text)) ? undefined : `Expected ${extents} with a number for each question mark.`),
  });
  if (answer === extents) return askForShape(name, extents);
  return answer && `--input-shape=${name}=${tidy(answer)}`;
}

/** Shows a file that was just written, in place of any unsaved text of the one that it replaced. */
export async function showAsSaved(uri: vscode.Uri): Promise<void> {
  const editor = await vscode.window.showTextDocument(uri);
  if (editor.document.isDirty) await vscode.commands.executeCommand("workbench.action.files.revert");
}
