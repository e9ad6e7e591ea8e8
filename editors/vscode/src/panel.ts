// The panel beside the text. The server draws it, as it does for `avior report`.

import { randomUUID } from "node:crypto";
import * as vscode from "vscode";

import type { Server } from "./server";

/** Drawing a large graph on every keystroke would only get in the way. */
const QUIET_MILLISECONDS = 400;

/** Swaps new content in without losing the reader's place, and reports clicks on layers. */
const SCRIPT = `
  const editor = acquireVsCodeApi();
  addEventListener("message", ({ data }) => {
    const panes = () => [...document.querySelectorAll(".pane")];
    const places = panes().map((pane) => [pane.scrollLeft, pane.scrollTop]);
    const page = new DOMParser().parseFromString(data, "text/html");
    document.body.replaceChildren(page.querySelector("style"), ...page.body.children);
    panes().forEach((pane, index) => places[index] && pane.scrollTo(...places[index]));
    if (places.length === 0) document.getElementById("start")?.scrollIntoView({ block: "nearest", inline: "center" });
  });
  addEventListener("click", (event) => {
    const line = event.target.closest("[data-line]")?.dataset.line;
    if (line === undefined) return;
    event.preventDefault();
    event.stopPropagation();
    editor.postMessage(Number(line));
  }, true);
  editor.postMessage("ready");
`;

export class ReportPanel implements vscode.Disposable {
  private panel: vscode.WebviewPanel | undefined;
  private subject: { uri: vscode.Uri; model: string | undefined } | undefined;
  private timer: NodeJS.Timeout | undefined;
  private readonly listener: vscode.Disposable;

  constructor(private readonly server: Server) {
    this.listener = server.onDidChange(() => {
      clearTimeout(this.timer);
      this.timer = setTimeout(() => void this.update(), QUIET_MILLISECONDS);
    });
  }

  async show(given: vscode.Uri | string | undefined, model: string | undefined): Promise<void> {
    const uri = typeof given === "string" ? vscode.Uri.parse(given) : (given ?? vscode.window.activeTextEditor?.document.uri);
    if (uri === undefined) return;
    this.subject = { uri, model };
    if (this.panel === undefined) return this.create();
    this.panel.reveal(undefined, true);
    await this.update();
  }

  dispose(): void {
    clearTimeout(this.timer);
    this.listener.dispose();
    this.panel?.dispose();
  }

  private create(): void {
    const place = { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true };
    const panel = vscode.window.createWebviewPanel("avior.report", "Avior Report", place, { enableScripts: true, localResourceRoots: [] });
    const nonce = randomUUID();
    const policy = `default-src 'none'; style-src 'unsafe-inline'; script-src 'nonce-${nonce}'`;
    panel.webview.onDidReceiveMessage((message: unknown) => (typeof message === "number" ? this.reveal(message) : this.update()));
    panel.webview.html = `<!DOCTYPE html><html><head><meta http-equiv="Content-Security-Policy" content="${policy}">
      <script nonce="${nonce}">${SCRIPT}</script></head><body></body></html>`;
    panel.onDidDispose(() => (this.panel = undefined));
    this.panel = panel;
  }

  private async update(): Promise<void> {
    if (this.subject === undefined || !this.panel?.visible) return;
    const page = await this.server.ask<string>("avior/report", this.subject.uri, { model: this.subject.model });
    if (page !== undefined) await this.panel?.webview.postMessage(page);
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
