// What a user does and sees in the window.

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

import { eventually, folder, page } from "./workbench.mjs";

/** How long an action may take to show, before it is repeated. */
const RETRY_MILLISECONDS = 3000;

/** Writes each of `files` into the open folder. */
export function save(files) {
  for (const [name, contents] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), contents);
  }
}

export const saved = (name) => readFileSync(join(folder, name), "utf8");
export const fromRepository = (path) => readFileSync(new URL(`../../../${path}`, import.meta.url));

export const lens = (hasText) => page.locator(".codelens-decoration a", { hasText });
/** The editor writes spaces as U+00A0, which a pattern matches with `.`. */
export const line = (hasText) => page.locator(".editor-instance .view-line", { hasText }).first();
export const status = (hasText) => page.locator(".statusbar-item", { hasText });
export const tab = (hasText) => page.locator(".tab.active", { hasText });
export const notification = (hasText) => page.locator(".notification-list-item", { hasText });
export const results = (hasText) => page.locator(".output-view .view-line", { hasText });
export const choice = (hasText) => page.locator(".quick-input-list .monaco-list-row", { hasText }).first();
export const panel = () => page.frameLocator("iframe.webview").frameLocator("#active-frame");

export const gone = (locator) => locator.waitFor({ state: "hidden" });
export const press = (name) => page.getByRole("button", { name, exact: true }).click();

/** Repeats `action` until `locator` shows: menus open before their entries are known. */
export function until(locator, action) {
  return eventually(async () => {
    await page.keyboard.press("Escape");
    await action();
    return locator.waitFor({ timeout: RETRY_MILLISECONDS }).then(() => true, () => false);
  });
}

async function inExplorer(name) {
  const item = page.getByRole("treeitem", { name, exact: true });
  await until(item, () => page.keyboard.press("F4"));
  return item;
}

export async function open(name) {
  const item = await inExplorer(name);
  await until(tab(name), () => item.dblclick());
}

/** Saves `files`, and opens the first. */
export async function start(files) {
  save(files);
  await open(Object.keys(files)[0]);
}

export async function command(title) {
  await until(choice(title), async () => {
    await page.keyboard.press("F1");
    await page.locator(".quick-input-box input").fill(`>${title}`);
  });
  await choice(title).click();
}

export async function menu(file, title) {
  const [item, entry] = [await inExplorer(file), page.getByRole("menuitem", { name: title })];
  await until(entry, () => item.click({ button: "right" }));
  // A menu ignores clicks just after it opens.
  await eventually(async () => {
    await entry.click({ timeout: RETRY_MILLISECONDS }).catch(() => {});
    return entry.isHidden();
  });
}

/** Types `text` into the input box whose prompt has `prompt`. */
export async function answer(prompt, text) {
  await page.locator(".quick-input-message", { hasText: prompt }).waitFor();
  await page.locator(".quick-input-box input").fill(text);
  await page.keyboard.press("Enter");
}

async function focusEditor() {
  await until(page.locator(".editor-instance > .monaco-editor.focused"), () => page.keyboard.press("F2"));
}

/** Selects the first `text` in the first editor. */
export async function select(text) {
  await focusEditor();
  await page.keyboard.press("Control+Home");
  await page.keyboard.press("Control+f");
  await page.locator(".find-widget.visible .find-part .input").fill(text);
  await page.locator(".find-widget .matchesCount", { hasText: /^1 of/ }).waitFor();
  await page.keyboard.press("F2");
  await page.locator(".find-widget.visible").waitFor({ state: "detached" });
}

export async function replace(old, text) {
  await select(old);
  await page.keyboard.insertText(text);
}

/** Applies the quick fix with `title` on the line of `text`. */
export async function fix(text, title) {
  await select(text);
  await until(page.locator(".action-widget .focused", { hasText: title }), () => page.keyboard.press("Control+."));
  await page.keyboard.press("Enter");
}
