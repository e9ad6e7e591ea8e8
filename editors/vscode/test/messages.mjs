// Messages and completions lead to the right mend.

import assert from "node:assert/strict";
import { test } from "node:test";

import { command, gone, line, menu, notification, open, press, replace, select, start, tab, until } from "./user.mjs";
import { page } from "./workbench.mjs";

const problem = (hasText) => page.locator(".markers-panel .monaco-list-row", { hasText });
const suggestions = () => page.locator(".suggest-widget.visible");
const suggested = (hasText) => suggestions().locator(".monaco-list-row.focused", { hasText });
const suggest = (shown) => until(shown, () => page.keyboard.press("Control+Space"));

test("dense names the size of a sample, and warns when it regroups rows", async () => {
  const layer = "dense(x, placeholder(Q[10, 9216]), out: Q)";
  await start({ "dense.avior": `const Q = i8(0.5, 0);\nmodel m(x: Q[1, 23, 23, 16]) { ${layer} }\n` });
  await page.keyboard.press("Control+Shift+m");
  await problem("expected [units, 8464]").waitFor();
  await replace("9216", "16");
  await problem("regrouped-rows").waitFor();
  await replace("10, 16", "10, 8464");
  await page.locator(".markers-panel", { hasText: "No problems" }).waitFor();
});

test("an attribute ranks above an operator, and a number has no list", async () => {
  await start({ "typing.avior": "const Q = i8(SCALE, 0);\nmodel m(x: Q[1, 4, 4, 4]) { conv2d(x, x, HERE) }\n" });
  await line("HERE").waitFor();
  await replace("HERE", "pad");
  await suggest(suggested(/^pad/));
  await page.keyboard.press("Enter");
  await line("x, padding:").waitFor();

  await replace("SCALE", "0.");
  await suggest(suggestions());
  await gone(suggestions().getByText("Loading"));
  assert.match(await suggestions().innerText(), /^No suggestions/);
});

test("a path completes, leads to its file, and follows a rename in the explorer", async () => {
  await start({ "paths.avior": 'use "HERE";\nweights w = "THERE";\n', "parts.avior": "const N = 1;\n", "net.safetensors": "" });
  for (const [place, file] of [["THERE", "net.safetensors"], ["HERE", "parts.avior"]]) {
    await select(place);
    await page.keyboard.press("Delete");
    await suggest(suggested(file));
    await page.keyboard.press("Enter");
    await line(`"${file}";`).waitFor();
  }
  await select("parts.av");
  await page.keyboard.press("F12");
  await tab("parts.avior").waitFor();

  await menu("parts.avior", "Rename");
  await page.locator(".explorer-item-edited input").fill("layers.avior");
  await page.keyboard.press("Enter");
  await press("OK");
  await open("paths.avior");
  await line('use "layers.avior";').waitFor();
});

test("formatting says why it did nothing", async () => {
  await start({ "untidy.avior": "\nmodel m( {\n" });
  await page.locator(".squiggly-error").first().waitFor();
  await command("Format Document");
  await notification("line 2 has a syntax error").waitFor();
});
