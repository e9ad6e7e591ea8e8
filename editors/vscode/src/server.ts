// The connection to `avior lsp`.

import * as vscode from "vscode";
import { LanguageClient, type WorkspaceEdit } from "vscode-languageclient/node";

import { findProgram, workingDirectory } from "./program";

export class Server {
  private client: LanguageClient | undefined;
  private readonly changed = new vscode.EventEmitter<void>();

  /** Fires when the server has new figures, or the target may have changed. */
  readonly onDidChange: vscode.Event<void> = this.changed.event;

  async restart(): Promise<void> {
    await this.stop();
    const command = await findProgram();
    if (command === undefined) return;
    const executable = { command, args: ["lsp"], options: { cwd: workingDirectory } };
    const client = new LanguageClient("avior", "Avior", executable, {
      documentSelector: ["file", "untitled"].map((scheme) => ({ scheme, language: "avior" })),
      middleware: {
        // The server has the lenses refreshed whenever a model's figures change.
        provideCodeLenses: async (document, token, next) => {
          const lenses = await next(document, token);
          this.changed.fire();
          return lenses;
        },
      },
    });
    this.client = client;
    await client.start();
    this.changed.fire();
  }

  async stop(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    if (client?.isRunning()) await client.stop();
  }

  /** `undefined` if there is no server, or the document changed before it could answer. */
  async ask<Result>(method: string, uri: vscode.Uri, rest: object = {}): Promise<Result | undefined> {
    const params = { textDocument: { uri: uri.toString() }, ...rest };
    const answer = await this.client?.sendRequest<Result | null>(method, params).catch(() => null);
    return answer ?? undefined;
  }

  async toEdit(edit: WorkspaceEdit): Promise<vscode.WorkspaceEdit | undefined> {
    return this.client?.protocol2CodeConverter.asWorkspaceEdit(edit);
  }
}
