// The report beside the text.

import assert from "node:assert/strict";
import { test } from "node:test";

import { command, fix, gone, lens, panel, replace, start, status } from "./user.mjs";
import { configure, page, shoot } from "./workbench.mjs";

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

test("a warning shows in the text and in the panel, and its quick fix removes it from both", async () => {
  await start({ "kws.avior": MODEL, "avior.toml": 'target = "ethos-u55-128"\n' });
  await page.locator(".squiggly-warning").waitFor();
  await page.keyboard.press("Control+b");
  await lens("7 of 8 operators on ethos-u55-128").click();
  await panel().locator(".node.cpu", { hasText: "input" }).waitFor();
  await gone(panel().locator("#notice"));
  await shoot("dark");
  configure({ "workbench.colorTheme": "Default Light Modern" });
  await panel().locator("body.vscode-light").waitFor();
  await shoot("light");

  await fix("quantize", "Take the input as");
  await gone(page.locator(".squiggly-warning"));
  await lens("7 of 7 operators").waitFor();
  await gone(panel().locator(".node.cpu"));
  await panel().locator(".node.npu", { hasText: "pooled" }).click();
  await status("Ln 20, Col 1").waitFor();
});

test("the report opens with what to change, sorts, and fits 480 pixels, also over budget", async () => {
  await start({ "spotter.avior": MODEL });
  await lens("operators").click();
  await panel().locator(".why", { hasText: /bound by .* floor/ }).first().waitFor();
  const headings = await panel().locator("h2").allTextContents();
  assert.deepEqual(headings.slice(0, 5), ["Diagnostics", "Slowest layers", "By operator", "By block", "Memory peak"]);

  const top = async (name) => (await panel().locator(".layers td a").getByText(name, { exact: true }).boundingBox()).y;
  assert.ok((await top("body")) < (await top("body.separable.mixed")));
  await panel().locator("label", { hasText: "layer" }).click();
  assert.ok((await top("body.separable.mixed")) < (await top("body")));

  await replace("64 KiB", "1 KiB, flash: 1 KiB, latency: 1 us");
  await panel().locator(".remark.error").nth(2).waitFor();
  assert.equal(await panel().locator(".chart").count(), 2);
  assert.doesNotMatch(await panel().locator("body").innerText(), /`/);
  const overflow = await panel().locator("body").evaluate((body) => {
    body.ownerDocument.defaultView.frameElement.style.width = "480px";
    return body.scrollWidth - 480;
  });
  assert.ok(overflow <= 0, `${overflow} pixels too wide`);
});

test("a need that is typed in meets the budget, and so does the quick fix", async () => {
  await start({ "tight.avior": MODEL.replace("64 KiB", "1 KiB") });
  const [, need] = (await lens("over budget").innerText()).match(/SRAM (\S+ \S+) of/);
  await replace("1 KiB", need);
  await lens(`SRAM ${need} of ${need} ·`).waitFor();
  await replace(need, "2 KiB");
  await lens("over budget").waitFor();
  await fix("2 KiB", "Raise the budget to");
  await lens(`SRAM ${need} of ${need} ·`).waitFor();
  await gone(page.locator(".squiggly-error"));
});

test("one table compares the NPUs and boards", async () => {
  await start({ "pool.avior": "model pool(x: i8(0.5, 0)[1, 8, 8, 4]) { max_pool2d(x, size: 2) }\n" });
  await lens("1 of 1 operator").waitFor();
  await command("Avior: Compare All");
  for (const name of ["ethos-u55-32", "ethos-u85-256", "nuvoton-m55m1"]) {
    await panel().locator("tr", { hasText: name }).first().waitFor();
  }
});
