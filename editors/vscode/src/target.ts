// The status bar's target, and the picker behind it.

import * as vscode from "vscode";
import type { WorkspaceEdit } from "vscode-languageclient/node";

import type { Server } from "./server";

interface Targets {
  current: string;
  description: string;
  /** Each edit changes the place that decides the target, so that `cargo build` follows. */
  choices: { name: string; edit: WorkspaceEdit }[];
}

export class TargetPicker implements vscode.Disposable {
  private readonly item = vscode.window.createStatusBarItem("avior.target", vscode.StatusBarAlignment.Right, 100);
  private readonly listeners: vscode.Disposable[];

  constructor(private readonly server: Server) {
    this.item.name = "Avior Target";
    this.item.command = "avior.pickTarget";
    const update = (): Promise<void> => this.update();
    this.listeners = [server.onDidChange(update), vscode.window.onDidChangeActiveTextEditor(update)];
  }

  async pick(): Promise<void> {
    const targets = await this.targets();
    if (targets === undefined) return;
    const items = targets.choices.map(({ name, edit }) => ({
      label: name,
      description: name === targets.current ? "current" : "",
      edit,
    }));
    const picked = await vscode.window.showQuickPick(items, { placeHolder: "Compile for which NPU?" });
    const edit = picked && (await this.server.toEdit(picked.edit));
    if (edit === undefined) return;
    // The server reads project files from the disk, so its edit fits only the saved text.
    const edited = await Promise.all(edit.entries().map(([uri]) => vscode.workspace.openTextDocument(uri)));
    const settings = edited.filter((document) => document.languageId !== "avior");
    if (settings.some((document) => document.isDirty)) {
      void vscode.window.showWarningMessage("The project's settings have unsaved changes. Save them, then choose again.");
    } else if (await vscode.workspace.applyEdit(edit)) {
      for (const document of settings) await document.save();
    }
  }

  dispose(): void {
    vscode.Disposable.from(this.item, ...this.listeners).dispose();
  }

  private async targets(): Promise<Targets | undefined> {
    const document = vscode.window.activeTextEditor?.document;
    if (document?.languageId !== "avior") return undefined;
    return this.server.ask<Targets>("avior/targets", document.uri);
  }

  private async update(): Promise<void> {
    const targets = await this.targets();
    if (targets === undefined) return this.item.hide();
    this.item.text = `$(chip) ${targets.current}`;
    this.item.tooltip = targets.description;
    this.item.show();
  }
}
