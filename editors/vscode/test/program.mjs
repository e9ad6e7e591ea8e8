// Which program the extension starts.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { notification, start } from "./user.mjs";
import { configure, intruder, page, root } from "./workbench.mjs";

test("the program that the folder's settings name is never run, and a missing one is explained", async () => {
  await start({ "wrong.avior": "model" });
  await page.locator(".squiggly-error").first().waitFor();
  assert.ok(!existsSync(`${intruder}.ran`));
  configure({ "avior.path": join(root, "absent") });
  await notification("cargo install").waitFor();
});
