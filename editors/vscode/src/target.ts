// The status bar's target, and the picker behind it.

import * as vscode from "vscode";
import type { WorkspaceEdit } from "vscode-languageclient/node";

import type { Server } from "./server";

/** Every keystroke may change the target, and few do. */
const QUIET_MILLISECONDS = 150;

interface Targets {
  /** The board, or else the NPU; `null` while the settings are at fault. */
  current: string | null;
  description: string;
  /** Each edit changes the place that decides the target, so that `cargo build` follows. */
  choices: { name: string; npu: string; edit: WorkspaceEdit }[];
}

export class TargetPicker implements vscode.Disposable {
  private readonly item = vscode.window.createStatusBarItem("avior.target", vscode.StatusBarAlignment.Right, 100);
  private readonly listeners: vscode.Disposable[];
  /** Counts the updates, so that a late answer cannot replace a newer one. */
  private latest = 0;
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly server: Server) {
    this.item.name = "Avior Target";
    this.item.command = "avior.pickTarget";
    const update = (): void => {
      clearTimeout(this.timer);
      this.timer = setTimeout(() => void this.update(), QUIET_MILLISECONDS);
    };
    this.listeners = [server.onDidChange(update), vscode.window.onDidChangeActiveTextEditor(update)];
  }

  async pick(): Promise<void> {
    const targets = await this.targets();
    if (targets === undefined) return;
    if (targets.choices.length === 0) {
      return void vscode.window.showErrorMessage("Avior cannot read the project's settings.", { modal: true, detail: targets.description });
    }
    const items = targets.choices.map(({ name, npu, edit }) => ({
      label: name === targets.current ? `$(check) ${name}` : `$(blank) ${name}`,
      description: [npu === name ? "" : `board with ${npu}`, name === targets.current ? "current" : ""].filter(Boolean).join(" · "),
      edit,
    }));
    const picked = await vscode.window.showQuickPick(items, { placeHolder: "Compile for which NPU or board?", matchOnDescription: true });
    const edit = picked && (await this.server.toEdit(picked.edit));
    if (edit === undefined) return;
    // The server reads project files from the disk, so its edit fits only the saved text.
    const edited = await Promise.all(edit.entries().map(([uri]) => vscode.workspace.openTextDocument(uri)));
    const settings = edited.filter((document) => document.languageId !== "avior");
    if (settings.some((document) => document.isDirty)) {
      void vscode.window.showWarningMessage("The project's settings have unsaved changes. Save them, then choose again.");
    } else if (await vscode.workspace.applyEdit(edit)) {
      for (const document of edited) if (!document.isUntitled) await document.save();
    }
  }

  dispose(): void {
    clearTimeout(this.timer);
    vscode.Disposable.from(this.item, ...this.listeners).dispose();
  }

  private async targets(): Promise<Targets | undefined> {
    const document = vscode.window.activeTextEditor?.document;
    if (document?.languageId !== "avior") return undefined;
    const answer = await this.server.ask<Targets>("avior/targets", document.uri);
    return typeof answer === "string" ? undefined : (answer.result ?? undefined);
  }

  private async update(): Promise<void> {
    const update = ++this.latest;
    const targets = await this.targets();
    if (update !== this.latest) return;
    if (targets === undefined) return this.item.hide();
    this.item.text = targets.current === null ? "$(error) No target" : `$(chip) ${targets.current}`;
    this.item.tooltip = targets.description;
    this.item.show();
  }
}
