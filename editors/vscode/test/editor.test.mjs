// Drives the packaged extension in real VS Code (code-server) through Chromium.
// Needs `code-server` and `chromium` on the PATH, `avior.vsix`, and the program in $AVIOR.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, afterEach, before, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";

const MODEL = `// A keyword spotter, sketched before training.
const Q = i8(0.05, -128);

fn filter(shape) {
    placeholder(i8(0.01, 0)[shape])
}

fn separable(x) {
    let depth = x.shape[3];
    let mixed = depthwise_conv2d(x, filter([1, 3, 3, depth]),
        padding: same, activation: relu, out: Q);
    conv2d(mixed, filter([depth, 1, 1, depth]), out: Q)
}

#[budget(sram: 64 KiB)]
model kws(mfcc: f32[1, 49, 10, 1]) {
    let input = quantize(mfcc, out: Q);
    let stem = conv2d(input, filter([64, 10, 4, 1]),
        stride: 2, activation: relu, out: Q);
    let body = add(stem, separable(stem), out: Q);
    let pooled = avg_pool2d(body, size: [20, 4]);
    let scores = dense(pooled, filter([12, 64]), out: Q);
    softmax(scores)
}
`;

const root = mkdtempSync(join(tmpdir(), "avior-vscode-"));
const folder = join(root, "my models");
const screenshots = process.env.AVIOR_SCREENSHOTS ?? join(root, "screenshots");
let server, browser, page;

function configure(settings) {
  const defaults = {
    "avior.path": process.env.AVIOR,
    "chat.disableAIFeatures": true,
    "editor.minimap.enabled": false,
    "extensions.autoCheckUpdates": false,
    "files.autoSave": "off",
    "workbench.colorTheme": "Default Dark Modern",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.startupEditor": "none",
  };
  for (const scope of ["User", "Machine"]) {
    mkdirSync(join(root, "user", scope), { recursive: true });
    writeFileSync(join(root, "user", scope, "settings.json"), JSON.stringify({ ...defaults, ...settings }));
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

const shoot = (name) => page.screenshot({ path: join(screenshots, `${name}.png`) });
const lens = (text) => page.locator(".codelens-decoration a", { hasText: text });
const panel = () => page.frameLocator("iframe.webview").frameLocator("#active-frame");

/** Repeats `action` until `locator` shows: menus open before their entries are known. */
async function until(locator, action) {
  for (let attempt = 0; attempt < 20 && !(await locator.isVisible()); attempt++) {
    await page.keyboard.press("Escape");
    await action();
    await locator.waitFor({ timeout: 5000 }).catch(() => {});
  }
  assert.ok(await locator.isVisible(), `${locator} never appeared`);
}

const status = (text) => page.locator(".statusbar-item", { hasText: text });

async function open(name) {
  await page.getByRole("treeitem", { name }).dblclick();
  await page.locator(".tab.active", { hasText: name }).waitFor();
}

async function command(title) {
  await page.keyboard.press("F1");
  await page.locator(".quick-input-box input").fill(`>${title}`);
  await page.locator(".quick-input-list .monaco-list-row", { hasText: title }).first().click();
}

async function menu(file, title) {
  const entry = page.getByRole("menuitem", { name: title });
  await until(entry, () => page.getByRole("treeitem", { name: file }).click({ button: "right" }));
  await sleep(500);
  await entry.click();
}

/** Types `text` over the first `old` in the editor. */
async function replace(old, text) {
  await page.locator(".editor-instance > .monaco-editor").first().click({ position: { x: 200, y: 560 } });
  await page.keyboard.press("Control+f");
  await page.locator(".find-widget.visible .find-part .input").fill(old);
  await page.locator(".find-widget .matchesCount", { hasText: /^1 of/ }).waitFor();
  // A notification, if one shows, takes the first Escape.
  for (let attempt = 0; attempt < 5 && (await page.locator(".find-widget.visible").count()) > 0; attempt++) {
    await page.keyboard.press("Escape");
    await sleep(500);
  }
  await page.keyboard.insertText(text);
}

/** A `.npy` file of 32 samples, each of two floats. */
function samples() {
  const header = "{'descr': '<f4', 'fortran_order': False, 'shape': (32, 2)}\n";
  const values = Float32Array.from({ length: 64 }, (_, index) => Math.sin(index));
  return Buffer.concat([Buffer.from(`\x93NUMPY\x01\x00${String.fromCharCode(header.length)}\x00${header}`, "latin1"), Buffer.from(values.buffer)]);
}

before(async () => {
  mkdirSync(folder);
  writeFileSync(join(folder, "kws.avior"), MODEL);
  writeFileSync(join(folder, "avior.toml"), 'target = "ethos-u55-128"\n');
  writeFileSync(join(folder, "pools.avior"), "fn pool(x) {\n    max_pool2d(x, size: 2)\n}\n");
  writeFileSync(join(folder, "user.avior"), 'use "pools.avior";\nmodel user(x: i8(0.5, 0)[1, 8, 8, 4]) { pool(x) }\n');
  writeFileSync(join(folder, "float.avior"), "model m(x: f32[1, 2]) { dense(x, tensor(f32[2, 2], [0.3, -0.7, 0.11, 0.9])) }\n");
  writeFileSync(join(folder, "samples.npy"), samples());
  copyFileSync("../../examples/digits/models/digits.tflite", join(folder, "digits.tflite"));
  const intruder = join(folder, ".vscode", "avior");
  mkdirSync(join(folder, ".vscode"));
  writeFileSync(intruder, '#!/bin/sh\ntouch "$0.ran"\n', { mode: 0o755 });
  writeFileSync(join(folder, ".vscode", "settings.json"), JSON.stringify({ "avior.path": intruder }));
  configure({});
  const homes = ["CONFIG", "DATA", "CACHE"].map((kind) => [`XDG_${kind}_HOME`, join(root, kind)]);
  const env = { ...process.env, ...Object.fromEntries(homes), EXTENSIONS_GALLERY: "{}" };
  const places = ["--user-data-dir", join(root, "user"), "--extensions-dir", join(root, "extensions")];
  execFileSync("code-server", [...places, "--install-extension", "avior.vsix"], { env });
  const address = `127.0.0.1:${await freePort()}`;
  const quiet = ["telemetry", "update-check", "workspace-trust", "proxy"].map((what) => `--disable-${what}`);
  server = spawn("code-server", [...places, ...quiet, "--bind-addr", address, "--auth", "none"], { env, detached: true, stdio: "ignore" });
  for (let attempt = 0; attempt < 240; attempt++) {
    if (await fetch(`http://${address}/healthz`).then(() => true, () => false)) break;
    await sleep(500);
  }
  const executablePath = execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  page = await browser.newPage({ viewport: { width: 1860, height: 760 } });
  page.setDefaultTimeout(60_000);
  await page.goto(`http://${address}/?folder=${encodeURIComponent(folder)}`);
});

afterEach((context) => shoot(`after ${context.name}`));

after(async () => {
  await browser?.close();
  if (server) process.kill(-server.pid, "SIGKILL");
  rmSync(root, { recursive: true, force: true, maxRetries: 5 });
});

test("a warning shows in the text and in the panel", async () => {
  await page.getByRole("treeitem", { name: "kws.avior" }).dblclick();
  await page.locator(".squiggly-warning").waitFor();
  await page.keyboard.press("Control+b");
  await lens("7 of 8 operators on ethos-u55-128").click();
  await panel().locator(".node.cpu", { hasText: "input" }).waitFor();
  await shoot("dark");
  configure({ "workbench.colorTheme": "Default Light Modern" });
  await panel().locator("body.vscode-light").waitFor();
  await shoot("light");
});

test("its quick fix removes it from both", async () => {
  const fix = page.locator(".action-widget").getByText("Take the input as");
  await until(fix, async () => {
    await page.locator(".view-line", { hasText: "quantize" }).click({ position: { x: 60, y: 5 } });
    await page.keyboard.press("Control+.");
  });
  await page.keyboard.press("Enter");
  await page.locator(".squiggly-warning").waitFor({ state: "detached" });
  await lens("7 of 7 operators").waitFor();
  await panel().locator(".node.cpu").waitFor({ state: "detached" });
});

test("a click on a layer goes to its line", async () => {
  await panel().locator(".node.npu", { hasText: "pooled" }).click();
  await page.locator(".statusbar-item", { hasText: "Ln 20, Col 1" }).waitFor();
});

test("the picker changes the project's target", async () => {
  await page.locator(".statusbar-item", { hasText: "ethos-u55-128" }).click();
  await page.locator(".quick-input-list").getByText(/^\s*ethos-u65-256$/).click();
  await lens("on ethos-u65-256").waitFor();
  assert.equal(readFileSync(join(folder, "avior.toml"), "utf8"), 'target = "ethos-u65-256"\n');
});

test("the picker leaves unsaved settings alone", async () => {
  await page.keyboard.press("Control+Shift+e");
  await open("avior.toml");
  await page.locator(".view-line", { hasText: "ethos-u65-256" }).click();
  await page.keyboard.press("Home");
  await page.keyboard.type("# ");
  await open("kws.avior");
  await page.locator(".statusbar-item", { hasText: "ethos-u65-256" }).click();
  await page.locator(".quick-input-list").getByText(/^\s*ethos-u55-64$/).click();
  await page.locator(".notification-list-item", { hasText: "unsaved changes" }).waitFor();
  assert.equal(readFileSync(join(folder, "avior.toml"), "utf8"), 'target = "ethos-u65-256"\n');
});

test("the picker offers boards, and the status bar and the report name the choice", async () => {
  await open("avior.toml");
  await command("File: Revert File");
  await open("kws.avior");
  await status("ethos-u65-256").click();
  await page.locator(".quick-input-list .monaco-list-row", { hasText: "current" }).getByText(/^\s*ethos-u65-256$/).waitFor();
  await page.keyboard.type("nuvoton");
  await page.locator(".quick-input-list").getByText(/^\s*nuvoton-m55m1$/).click();
  await status("nuvoton-m55m1").waitFor();
  await panel().locator("header", { hasText: "nuvoton-m55m1" }).waitFor();
  assert.equal(readFileSync(join(folder, "avior.toml"), "utf8"), 'board = "nuvoton-m55m1"\n');
});

test("the report opens with the slowest layers, fits 480 pixels, and sorts", async () => {
  await panel().locator(".advice").first().waitFor();
  const fits = await panel().locator("body").evaluate((body) => {
    body.ownerDocument.defaultView.frameElement.style.width = "480px";
    return body.scrollWidth <= 480;
  });
  assert.ok(fits);
  await panel().locator("label", { hasText: "layer" }).click();
  const top = (name) => panel().locator(".layers td a").getByText(name, { exact: true }).boundingBox();
  assert.ok((await top("body.separable.mixed")).y < (await top("body")).y);
  await panel().locator("body").evaluate((body) => (body.ownerDocument.defaultView.frameElement.style.width = "100%"));
});

test("a blown budget keeps the charts, and its fix meets it", async () => {
  await replace("64 KiB", "1 KiB");
  await lens("over budget").waitFor();
  await panel().locator(".remark.error code").first().waitFor();
  await panel().locator(".chart").first().waitFor();
  await until(page.locator(".action-widget").getByText("Raise the budget to"), () => page.keyboard.press("Control+."));
  await page.keyboard.press("Enter");
  await page.locator(".squiggly-error").waitFor({ state: "detached" });
  await lens("over budget").waitFor({ state: "detached" });
});

test("without lenses, the panel follows a renamed model and says when its tab is closed", async () => {
  configure({ "editor.codeLens": false });
  await lens("operators").waitFor({ state: "detached" });
  await replace("model kws", "model spotter");
  await panel().locator("h1", { hasText: "spotter" }).waitFor();
  await page.keyboard.press("Control+s");
  await page.locator(".tab.dirty").waitFor({ state: "detached" });
  await command("View: Close Editor");
  await panel().locator("#notice", { hasText: "kws.avior is closed" }).waitFor();
  configure({});
});

test("a used file has the hints of its caller, and no model to report on", async () => {
  await open("pools.avior");
  await page.locator(".view-line", { hasText: /NPU.*in.user/ }).waitFor();
  await command("Avior: Show Graph");
  await panel().locator("#notice", { hasText: "has no model" }).waitFor();
});

test("a path follows a rename in the explorer", async () => {
  await menu("pools.avior", "Rename");
  await page.locator(".explorer-item-edited input").fill("layers.avior");
  await page.keyboard.press("Enter");
  await page.getByRole("button", { name: "OK", exact: true }).click();
  await page.getByRole("treeitem", { name: "layers.avior" }).waitFor();
  await open("user.avior");
  await page.locator(".view-line", { hasText: "layers.avior" }).waitFor();
});

test("a .tflite file is imported from its menu", async () => {
  await menu("digits.tflite", "Import as Avior Text");
  await page.locator(".view-line", { hasText: "digits.safetensors" }).waitFor();
});

test("importing again updates the weights and says so, or replaces unsaved text", async () => {
  await replace("weights w", "// Unsaved\nweights w");
  const unsaved = page.locator(".view-line", { hasText: "Unsaved" });
  await menu("digits.tflite", "Import as Avior Text");
  await page.getByRole("button", { name: "Update Weights Only" }).click();
  await page.locator(".notification-list-item", { hasText: "updated the weights" }).waitFor();
  assert.ok(await unsaved.isVisible());
  await menu("digits.tflite", "Import as Avior Text");
  await page.getByRole("button", { name: "Overwrite" }).click();
  await unsaved.waitFor({ state: "detached" });
});

test("a float model is quantized from its menu, and hints give each layer's error", async () => {
  await menu("float.avior", "Quantize with Avior");
  await page.locator(".quick-input-list").getByText("samples.npy").click();
  await page.locator(".quick-input-list").getByText("the smallest and quickest").click();
  await page.locator(".tab.active", { hasText: "float_quantized.avior" }).waitFor();
  await page.locator(".view-line", { hasText: /quantization.error/ }).first().waitFor();
});

test("the program that the folder's settings name was never run", () => {
  assert.ok(!existsSync(join(folder, ".vscode", "avior.ran")));
});

test("a missing program is explained", async () => {
  configure({ "avior.path": join(root, "absent") });
  await page.locator(".notification-list-item", { hasText: "cargo install" }).waitFor();
});
