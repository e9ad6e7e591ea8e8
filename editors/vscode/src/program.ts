// Finds and runs the `avior` program.

import { execFile } from "node:child_process";
import { homedir } from "node:os";
import { promisify } from "node:util";
import * as vscode from "vscode";

// Never the open folder: Windows looks for programs in the working directory first.
export const workingDirectory: string = homedir();

/** The program ends each report of progress with a carriage return alone. */
const PROGRESS_LINE = /[^\r\n]*\r(?!\n)/g;

async function run(program: string, args: string[]): Promise<void> {
  await promisify(execFile)(program, args, { cwd: workingDirectory });
}

/** What a run printed, without its progress. */
export interface Printed {
  result: string;
  remarks: string;
}

/** Runs the program under a notification that can cancel it. Gives its output, unless it is cancelled. */
export function runWithProgress(title: string, program: string, args: string[]): Thenable<Printed | undefined> {
  const options = { title, location: vscode.ProgressLocation.Notification, cancellable: true };
  return vscode.window.withProgress(options, async (progress, token) => {
    const env = { ...process.env, AVIOR_PROGRESS: "1" };
    const running = promisify(execFile)(program, args, { cwd: workingDirectory, env, maxBuffer: Infinity });
    token.onCancellationRequested(() => running.child.kill());
    running.child.stderr?.on("data", (text: string) => {
      const stage = text.match(PROGRESS_LINE)?.at(-1)?.trim();
      if (stage) progress.report({ message: stage });
    });
    try {
      const { stdout, stderr } = await running;
      return { result: stdout, remarks: stderr.replace(PROGRESS_LINE, "") };
    } catch (error) {
      if (token.isCancellationRequested) return undefined;
      throw error;
    }
  });
}

let results: vscode.OutputChannel | undefined;

/** Shows `text` in the output panel, where tables keep their columns. */
export function showResults(text: string): void {
  results ??= vscode.window.createOutputChannel("Avior Results");
  results.replace(text);
  results.show(true);
}

/** What a failed run printed, without progress and without advice on flags, which a dialog has none of. */
export function causeOf(error: unknown): string {
  const printed = ((error as { stderr?: string }).stderr || String(error)).replace(PROGRESS_LINE, "");
  const lines = printed.split("\n").filter((line) => !/^\s*(\|\s*$|= .*`-)/.test(line));
  return lines.join("\n").replace(/^error: |^\s*= note: |`/gm, "").trim();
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
