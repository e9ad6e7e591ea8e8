import * as vscode from "vscode";

import { importModel } from "./importer";
import { ReportPanel } from "./panel";
import { quantizeModel } from "./quantizer";
import { Server } from "./server";
import { compareTargets, provideTables } from "./sweep";
import { TargetPicker } from "./target";

let server: Server | undefined;

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  const current = (server = new Server());
  const panel = new ReportPanel(current);
  const picker = new TargetPicker(current);
  context.subscriptions.push(
    panel,
    picker,
    provideTables(),
    vscode.commands.registerCommand("avior.showReport", (uri?: vscode.Uri | string, model?: unknown, index?: unknown) =>
      panel.show(uri, typeof model === "string" ? model : undefined, typeof index === "number" ? index : undefined),
    ),
    vscode.commands.registerCommand("avior.pickTarget", () => picker.pick()),
    vscode.commands.registerCommand("avior.import", importModel),
    vscode.commands.registerCommand("avior.quantize", quantizeModel),
    vscode.commands.registerCommand("avior.compareTargets", compareTargets),
    vscode.commands.registerCommand("avior.restart", () => current.restart()),
    vscode.workspace.onDidChangeConfiguration(async (change) => {
      if (change.affectsConfiguration("avior.path")) await current.restart();
    }),
  );
  await current.restart();
}

export async function deactivate(): Promise<void> {
  await server?.stop();
}
