// One table of a model on every NPU and board.

import * as vscode from "vscode";

import { causeOf, findProgram, runWithProgress } from "./program";

const SCHEME = "avior-table";

/** A table's address holds its text. An untitled document would ask to be saved when it is closed. */
export function provideTables(): vscode.Disposable {
  return vscode.workspace.registerTextDocumentContentProvider(SCHEME, { provideTextDocumentContent: (uri) => uri.query });
}

export async function compareTargets(): Promise<void> {
  const document = vscode.window.activeTextEditor?.document;
  const program = document && (await findProgram());
  if (document === undefined || program === undefined || !(await document.save())) return;
  const lenses = await vscode.commands.executeCommand<vscode.CodeLens[]>("vscode.executeCodeLensProvider", document.uri);
  const models = lenses.map((lens) => String(lens.command?.arguments?.[1]));
  const model = models.length > 1 ? await vscode.window.showQuickPick(models, { placeHolder: "Compare which model?" }) : models[0];
  if (model === undefined) return;
  try {
    const printed = await runWithProgress("Comparing targets", program, ["sweep", document.uri.fsPath, `--model=${model}`, "--format", "markdown"]);
    if (printed === undefined) return;
    const table = vscode.Uri.from({ scheme: SCHEME, path: `/${model} on each target.md`, query: printed.result });
    await vscode.commands.executeCommand("markdown.showPreviewToSide", table);
  } catch (error) {
    await vscode.window.showErrorMessage("Avior cannot compare the targets.", { modal: true, detail: causeOf(error) });
  }
}
