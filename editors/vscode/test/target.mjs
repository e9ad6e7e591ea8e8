// The status bar's target, and the picker behind it.

import assert from "node:assert/strict";
import { test } from "node:test";

import { choice, lens, line, notification, open, panel, replace, saved, start, status } from "./user.mjs";
import { eventually, page } from "./workbench.mjs";

const POOL = "model pool(x: i8(0.5, 0)[1, 8, 8, 4]) {\n    max_pool2d(x, size: 2)\n}\n";

/** Clicks `current` in the status bar, finds it marked in the list, and picks `wanted`. */
async function pick(current, wanted) {
  await status(current).click();
  await page.locator(".quick-input-box input").fill(current);
  await choice("current").getByText(current).waitFor();
  await page.locator(".quick-input-box input").fill(wanted);
  await choice(wanted).click();
}

test("the picker offers boards and Ethos-U85, and the lens, the status bar and the report name them", async () => {
  await start({ "project.avior": POOL, "avior.toml": 'target = "ethos-u55-64"\n' });
  await lens("on ethos-u55-64").click();
  await pick("ethos-u55-64", "nuvoton-m55m1");
  await lens(/\(nuvoton-m55m1\) · SRAM .* of the board's 1 MiB · flash .* of the board's 2 MiB/).waitFor();
  await panel().locator("header", { hasText: "nuvoton-m55m1" }).waitFor();
  assert.equal(saved("avior.toml"), 'board = "nuvoton-m55m1"\n');

  await open("project.avior");
  await pick("nuvoton-m55m1", "ethos-u85-256");
  await lens(/1 of 1 operator on ethos-u85-256 · SRAM \d/).waitFor();
  assert.equal(saved("avior.toml"), 'target = "ethos-u85-256"\n');
});

test("the picker saves a file that stands alone", async () => {
  await start({ "bare.avior": POOL });
  await pick("ethos-u55-128", "himax-we2");
  await eventually(() => saved("bare.avior") === `target "himax-we2";\n${POOL}`);
});

test("the picker adds the key that Cargo.toml lacks, and changes a target line with it", async () => {
  const manifest = '[package]\nname = "p"\n[package.metadata.avior]\n';
  await start({ "both.avior": `target "ethos-u55-128";\n${POOL}`, "Cargo.toml": manifest });
  await pick("ethos-u55-128", "ethos-u55-32");
  await eventually(() => saved("Cargo.toml") === `${manifest}target = "ethos-u55-32"\n`);
  await eventually(() => saved("both.avior") === `target "ethos-u55-32";\n${POOL}`);
});

test("broken settings give no figures, and the picker leaves unsaved ones alone", async () => {
  const settings = 'target = "ethos-u55-nonsense"\n';
  await start({ "avior.toml": settings, "lost.avior": POOL });
  await replace("target", "# target");
  await open("lost.avior");
  await lens("no figures until the target is fixed").waitFor();
  assert.doesNotMatch(await line(/max_pool2d.*\[1,.7,.7,.4\]/).innerText(), /NPU/);
  await status("No target").click();
  await choice("ethos-u55-64").click();
  await notification("unsaved changes").waitFor();
  assert.equal(saved("avior.toml"), settings);
});
