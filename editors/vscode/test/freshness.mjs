// Figures are fresh, or say that they are not.

import assert from "node:assert/strict";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { command, gone, lens, line, open, panel, replace, start } from "./user.mjs";
import { configure, eventually, page, root } from "./workbench.mjs";

const model = (name) => `model ${name}(x: i8(0.5, 0)[1, 8, 8, 4]) {\n    max_pool2d(x, size: 2)\n}\n`;
const title = (hasText) => panel().locator("h1", { hasText });
const notice = (hasText) => panel().locator("#notice", { hasText });

test("without lenses, the panel follows a renamed model and says when its tab is closed", async () => {
  await start({ "renamed.avior": model("first") });
  await lens("operator").click();
  await title("first").waitFor();
  configure({ "editor.codeLens": false });
  await gone(lens("operator"));
  await replace("model first", "model second");
  await title("second").waitFor();
  await page.keyboard.press("Control+s");
  await gone(page.locator(".tab.dirty"));
  await command("View: Close Editor");
  await notice("renamed.avior is closed").waitFor();
});

test("a broken model has no figures, and the report of another has none of its errors", async () => {
  await start({ "broken.avior": model("good") + model("bad").replace("(x,", "(y,") });
  await lens("no figures until the errors are fixed").waitFor();
  await lens("1 of 1 operator").click();
  await title("good").waitFor();
  assert.equal(await panel().locator(".remark").count(), 0);
});

test("a used file has the hints and errors of its caller, and no model to report on", async () => {
  await start({
    "pools.avior": "fn pool(x) {\n    max_pool2d(x, size: 2)\n}\n",
    "user.avior": 'use "pools.avior";\nmodel user(x: i8(0.5, 0)[1, 8, 8, 4]) { pool(x) }\n',
  });
  await line(/NPU.*in.user/).waitFor();
  await replace("size: 2", "size: 20");
  await page.locator(".squiggly-error").waitFor();
  await command("Avior: Show Graph");
  await notice("has no model").waitFor();
});

test("a late answer does not replace the report of another model", async () => {
  const [relay, held] = [join(root, "relay"), join(root, "held")];
  const script = `AVIOR_HELD='${held}' exec '${process.execPath}' '${join(import.meta.dirname, "relay.mjs")}' "$@"`;
  writeFileSync(relay, `#!/bin/sh\n[ "$1" = lsp ] || exec "$AVIOR" "$@"\ntouch "$0.ran"\n${script}\n`, { mode: 0o755 });
  await start({ "two.avior": model("late") + model("prompt") });
  configure({ "avior.path": relay });
  await eventually(() => existsSync(`${relay}.ran`));
  await open("two.avior");
  await lens("1 of 1 operator").first().click();
  await eventually(() => existsSync(held));
  await notice("Drawing the report").waitFor();
  await panel().locator("body").evaluate((body) => {
    const window = body.ownerDocument.defaultView;
    const record = () => (body.dataset.titles = `${body.dataset.titles ?? ""} ${body.querySelector("h1")?.textContent}`);
    new window.MutationObserver(record).observe(body, { childList: true });
  });
  await lens("1 of 1 operator").last().click();
  await title("prompt").waitFor();
  // This report is asked for after the late one has come.
  await replace("model prompt", "model last");
  await title("last").waitFor();
  assert.doesNotMatch(await panel().locator("body").getAttribute("data-titles"), /late/);
});
