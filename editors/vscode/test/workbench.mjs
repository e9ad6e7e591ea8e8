// Starts VS Code on an empty folder, and empties both after each test.

import { execFileSync, spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, afterEach, before } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";

/** Only a failure waits this long. */
export const PATIENCE_MILLISECONDS = Number(process.env.AVIOR_PATIENCE ?? 120) * 1000;

export const root = mkdtempSync(join(tmpdir(), "avior-vscode-"));
export const folder = join(root, "my models");
/** The program that the folder's own settings name. */
export const intruder = join(folder, ".vscode", "avior");
export let page;

const screenshots = process.env.AVIOR_SCREENSHOTS ?? join(root, "screenshots");
let server, browser, isConfigured;

/** Keys for what would otherwise depend on the focus. */
const KEYS = {
  f2: ["closeFindWidget", "workbench.action.focusFirstEditorGroup"],
  f4: ["workbench.view.explorer", "workbench.files.action.refreshFilesExplorer"],
  f6: ["workbench.action.closeQuickOpen", "workbench.action.files.saveAll", "workbench.action.closeAllGroups", "workbench.action.closePanel", "notifications.clearAll"],
};

export const shoot = (name) => page.screenshot({ path: join(screenshots, `${name}.png`) });

/** The settings until the end of the test. */
export function configure(settings) {
  const defaults = {
    "avior.path": process.env.AVIOR,
    "chat.disableAIFeatures": true,
    "editor.minimap.enabled": false,
    "extensions.autoCheckUpdates": false,
    "files.autoSave": "off",
    "git.enabled": false,
    "workbench.colorTheme": "Default Dark Modern",
    "workbench.editor.restoreViewState": false,
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.startupEditor": "none",
  };
  for (const scope of ["User", "Machine"]) {
    mkdirSync(join(root, "user", scope), { recursive: true });
    writeFileSync(join(root, "user", scope, "settings.json"), JSON.stringify({ ...defaults, ...settings }));
  }
  isConfigured = Object.keys(settings).length > 0;
}

/** Asks until `condition` holds. */
export async function eventually(condition) {
  for (const deadline = Date.now() + PATIENCE_MILLISECONDS; !(await condition()); await sleep(50)) {
    if (Date.now() > deadline) throw new Error(`never held: ${condition}`);
  }
}

function freePort() {
  return new Promise((resolve) => {
    const probe = createServer().listen(0, "127.0.0.1", () => {
      const { port } = probe.address();
      probe.close(() => resolve(port));
    });
  });
}

before(async () => {
  mkdirSync(join(folder, ".vscode"), { recursive: true });
  writeFileSync(intruder, '#!/bin/sh\ntouch "$0.ran"\n', { mode: 0o755 });
  writeFileSync(join(folder, ".vscode", "settings.json"), JSON.stringify({ "avior.path": intruder }));
  configure({});
  const bindings = Object.entries(KEYS).map(([key, commands]) => ({ key, command: "runCommands", args: { commands } }));
  writeFileSync(join(root, "user", "User", "keybindings.json"), JSON.stringify(bindings));
  const homes = ["CONFIG", "DATA", "CACHE"].map((kind) => [`XDG_${kind}_HOME`, join(root, kind)]);
  const env = { ...process.env, ...Object.fromEntries(homes), EXTENSIONS_GALLERY: "{}" };
  const places = ["--user-data-dir", join(root, "user"), "--extensions-dir", join(root, "extensions")];
  execFileSync("code-server", [...places, "--install-extension", "avior.vsix"], { env });
  const address = `127.0.0.1:${await freePort()}`;
  const quiet = ["telemetry", "update-check", "workspace-trust", "proxy"].map((what) => `--disable-${what}`);
  server = spawn("code-server", [...places, ...quiet, "--bind-addr", address, "--auth", "none"], { env, detached: true, stdio: "ignore" });
  await eventually(() => fetch(`http://${address}/healthz`).then(() => true, () => false));
  const executablePath = execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  page = await browser.newPage({ viewport: { width: 1860, height: 760 } });
  page.setDefaultTimeout(PATIENCE_MILLISECONDS);
  await page.goto(`http://${address}/?folder=${encodeURIComponent(folder)}`);
  await page.getByRole("treeitem", { name: ".vscode" }).waitFor();
});

afterEach(async (context) => {
  if (!context.passed) await shoot(`failed ${context.name}`);
  await eventually(async () => {
    await page.keyboard.press("Escape");
    await page.keyboard.press("F6");
    return (await page.locator(".tab, .monaco-dialog-box").count()) === 0;
  });
  for (const name of readdirSync(folder).filter((name) => name !== ".vscode")) rmSync(join(folder, name), { recursive: true });
  if (isConfigured) configure({});
});

after(async () => {
  await browser?.close();
  if (server) process.kill(-server.pid, "SIGKILL");
  rmSync(root, { recursive: true, force: true, maxRetries: 5 });
});
