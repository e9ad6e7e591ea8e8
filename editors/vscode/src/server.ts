// The connection to `avior lsp`.

import * as vscode from "vscode";
import { type ClientCapabilities, LanguageClient, type WorkspaceEdit } from "vscode-languageclient/node";

import { findProgram, workingDirectory } from "./program";

/** The protocol's error for a request that an edit overtook. */
const CONTENT_MODIFIED = -32801;

/** `overtaken` if the document changed before the server could answer; a new event then follows. */
export type Answer<Result> = { result: Result | null } | "overtaken" | "failed";

export class Server {
  private client: LanguageClient | undefined;
  private readonly changed = new vscode.EventEmitter<void>();

  /** Fires when figures or targets may have changed, or the server has started or stopped. */
  readonly onDidChange: vscode.Event<void> = this.changed.event;

  async restart(): Promise<void> {
    await this.stop();
    const command = await findProgram();
    if (command === undefined) return;
    const executable = { command, args: ["lsp"], options: { cwd: workingDirectory } };
    const client = new LanguageClient("avior", "Avior", executable, {
      documentSelector: ["file", "untitled"].map((scheme) => ({ scheme, language: "avior" })),
    });
    client.registerFeature({
      fillClientCapabilities: (capabilities: ClientCapabilities) => void (capabilities.experimental = { figuresChanged: true }),
      getState: () => ({ kind: "static" }),
      initialize: () => {},
      clear: () => {},
    });
    client.onNotification("avior/figuresChanged", () => this.changed.fire());
    client.onDidChangeState(() => this.changed.fire());
    this.client = client;
    await client.start();
  }

  async stop(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    if (client?.isRunning()) await client.stop();
  }

  async ask<Result>(method: string, uri: vscode.Uri, rest: object = {}): Promise<Answer<Result>> {
    if (!this.client?.isRunning()) return "failed";
    try {
      return { result: await this.client.sendRequest<Result | null>(method, { textDocument: { uri: uri.toString() }, ...rest }) };
    } catch (error) {
      return (error as { code?: number }).code === CONTENT_MODIFIED ? "overtaken" : "failed";
    }
  }

  async toEdit(edit: WorkspaceEdit): Promise<vscode.WorkspaceEdit | undefined> {
    return this.client?.protocol2CodeConverter.asWorkspaceEdit(edit);
  }
}
