// The panel beside the text. The server draws it, as it does for `avior report`.

import * as vscode from "vscode";

import type { Server } from "./server";
import { shell, type Update } from "./webview";

/** Drawing a large graph on every keystroke would only get in the way. */
const QUIET_MILLISECONDS = 400;

/** Without `model`, the file's first. `index` finds the model after it is renamed. */
interface Subject {
  uri: vscode.Uri;
  model?: string | undefined;
  index?: number | undefined;
  /** The server is drawing it. */
  isBusy?: boolean;
  /** Something changed since it was last asked for. */
  isStale?: boolean;
}

export class ReportPanel implements vscode.Disposable {
  private panel: vscode.WebviewPanel | undefined;
  private subject: Subject | undefined;
  private timer: NodeJS.Timeout | undefined;
  private readonly listeners: vscode.Disposable[];

  constructor(private readonly server: Server) {
    this.listeners = [
      server.onDidChange(() => this.outdate()),
      vscode.workspace.onDidRenameFiles(({ files }) => files.forEach((file) => this.follow(file.oldUri, file.newUri))),
      vscode.window.tabGroups.onDidChangeTabs(({ opened, closed }) => {
        if ([...opened, ...closed].some((tab) => this.isAboutSubject(tab))) this.outdate();
      }),
    ];
  }

  async show(given: vscode.Uri | string | undefined, model?: string, index?: number): Promise<void> {
    const uri = typeof given === "string" ? vscode.Uri.parse(given) : (given ?? vscode.window.activeTextEditor?.document.uri);
    if (uri === undefined) return;
    this.subject = { uri, model, index };
    if (this.panel === undefined) return this.create();
    this.panel.reveal(undefined, true);
    this.post({ page: null, notice: "Drawing the report…" });
    await this.update();
  }

  dispose(): void {
    clearTimeout(this.timer);
    vscode.Disposable.from(...this.listeners).dispose();
    this.panel?.dispose();
  }

  private create(): void {
    const place = { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true };
    const panel = vscode.window.createWebviewPanel("avior.report", "Avior Report", place, { enableScripts: true, localResourceRoots: [] });
    panel.webview.onDidReceiveMessage((message: unknown) => (typeof message === "number" ? this.reveal(message) : this.update()));
    panel.webview.html = shell();
    panel.onDidDispose(() => (this.panel = undefined));
    this.panel = panel;
  }

  private post(update: Update): void {
    void this.panel?.webview.postMessage(update);
  }

  private isAboutSubject(tab: vscode.Tab): boolean {
    return tab.input instanceof vscode.TabInputText && tab.input.uri.toString() === this.subject?.uri.toString();
  }

  /** `from` is a file or a folder. */
  private follow(from: vscode.Uri, to: vscode.Uri): void {
    if (this.subject === undefined || !`${this.subject.uri.path}/`.startsWith(`${from.path}/`)) return;
    const { uri, model, index } = this.subject;
    this.subject = { uri: to.with({ path: to.path + uri.path.slice(from.path.length) }), model, index };
    this.outdate();
  }

  private outdate(): void {
    if (this.subject === undefined) return;
    this.subject.isStale = true;
    this.post({ notice: "Updating…" });
    clearTimeout(this.timer);
    this.timer = setTimeout(() => void this.update(), QUIET_MILLISECONDS);
  }

  private async update(): Promise<void> {
    const subject = this.subject;
    if (subject === undefined || subject.isBusy || !this.panel?.visible) return;
    const name = vscode.workspace.asRelativePath(subject.uri);
    if (!vscode.window.tabGroups.all.some((group) => group.tabs.some((tab) => this.isAboutSubject(tab)))) {
      return this.post({ page: null, notice: `${name} is closed. Open it again to see its report.` });
    }
    Object.assign(subject, { isBusy: true, isStale: false });
    const answer = await this.server.ask<string>("avior/report", subject.uri, { model: subject.model, index: subject.index });
    subject.isBusy = false;
    if (subject !== this.subject) return;
    if (answer === "failed") this.post({ page: null, notice: "Avior's server gave no report. Its output channel has the cause." });
    else if (answer === "overtaken") subject.isStale = true;
    else if (answer.result === null) this.post({ page: null, notice: `${name} has no model to report on.` });
    else this.post({ page: answer.result, notice: subject.isStale ? "Updating…" : "" });
    if (subject.isStale) await this.update();
  }

  /** `line` counts from 1. */
  private async reveal(line: number): Promise<void> {
    if (this.subject === undefined) return;
    const { uri } = this.subject;
    const shown = vscode.window.visibleTextEditors.find((editor) => editor.document.uri.toString() === uri.toString());
    const selection = new vscode.Range(line - 1, 0, line - 1, 0);
    await vscode.window.showTextDocument(uri, { selection, viewColumn: shown?.viewColumn ?? vscode.ViewColumn.One });
  }
}
