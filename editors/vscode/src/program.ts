// Finds and runs the `avior` program.

import { execFile } from "node:child_process";
import { homedir } from "node:os";
import { promisify } from "node:util";
import * as vscode from "vscode";

// Never the open folder: Windows looks for programs in the working directory first.
export const workingDirectory: string = homedir();

export async function run(program: string, args: string[]): Promise<void> {
  await promisify(execFile)(program, args, { cwd: workingDirectory });
}

/** The program, or `undefined` after telling the user how to get it. */
export async function findProgram(): Promise<string | undefined> {
  const setting = vscode.workspace.getConfiguration("avior").get<string>("path") || "avior";
  const configured = setting.replace(/^~(?=[\\/])/, homedir());
  // An editor started from the desktop often lacks Cargo's folder in its PATH.
  const candidates = setting === "avior" ? [setting, `${homedir()}/.cargo/bin/avior`] : [configured];
  for (const candidate of candidates) {
    if (await run(candidate, ["--version"]).then(() => true, () => false)) return candidate;
  }
  const message =
    `Avior cannot run "${setting}". Install it with "cargo install --path ." in Avior's source ` +
    `folder, or say where it is in the setting avior.path.`;
  void vscode.window.showErrorMessage(message, "Open Settings").then((choice) => {
    if (choice) void vscode.commands.executeCommand("workbench.action.openSettings", "avior.path");
  });
  return undefined;
}
