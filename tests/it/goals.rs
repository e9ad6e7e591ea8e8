//! What the goals promise of size and time.

use serde_json::Value;

use crate::folder::Folder;

/// SRAM and cycles, under `Performance` and then under `Size`.
fn figures(text: &str) -> [[u64; 2]; 2] {
    let folder = Folder::new();
    folder.write("a.avior", text);
    ["Performance", "Size"].map(|goal| {
        let target = "--target ethos-u65-512 --memory-mode Shared_Sram";
        let line = format!("diff a.avior a.avior {target} --optimise {goal} --format json");
        let report: Value = serde_json::from_str(&folder.run(0, &line)).unwrap();
        ["sram_bytes", "cycles"].map(|key| report["before"][key].as_u64().unwrap())
    })
}

#[test]
fn the_default_takes_a_lean_form_that_is_also_quicker() {
    let text = "model m(x: u8(0.05, 128)[1, 2, 56, 4]) {
    reverse(resize_bilinear(x, size: [3, 111], align_corners: true), axes: [2])
}";
    let [usual, least] = figures(text);
    assert!(usual[0] <= least[0] || usual[1] <= least[1], "{usual:?}, {least:?}");
}

#[test]
fn size_is_not_slower_where_it_saves_nothing() {
    let text = "const Q = i8(0.05, 0);
model m(x: Q[1, 1, 4, 3]) {
    let (y, w) = (relu(x), placeholder(Q[5, 3]));
    let a = dense(slice(y, begin: [0, 0, 1, 0], size: [1, 1, 1, 3]), w, out: Q);
    let b = dense(slice(y, begin: [0, 0, 2, 0], size: [1, 1, 1, 3]), w, out: Q);
    let c = dense(slice(y, begin: [0, 0, 0, 0], size: [1, 1, 1, 3]), w, out: Q);
    let d = dense(slice(y, begin: [0, 0, 3, 0], size: [1, 1, 1, 3]), w, out: Q);
    add(add(multiply(a, b, out: Q), c, out: Q), d, out: Q)
}";
    let [usual, least] = figures(text);
    assert!(least[0] < usual[0] || least[1] <= usual[1], "{usual:?}, {least:?}");
}

/// Forms that save commands must not raise the least arena, since a budget may rest on it.
#[test]
fn shortcuts_give_way_to_a_tight_budget() {
    let sums = "#[budget(sram: 400)]
model m(x: i8(1.0, 5)[2, 1, 12, 2], bias: i32[5]) {
    let filter = tensor(i8([0.0004, 0.003, 0.0015, 0.0015, 0.2], 0, axis: 0)[5, 2], 1);
    dense(x, filter, bias, out: i8(1.0, 5))
}";
    let border = "#[budget(sram: 5088)]
model m(x: i8(0.05, 0)[3, 1, 16]) {
    let column = reshape(pad(x, before: [0, 39, 0], after: [0, 39, 0]), shape: [3, 79, 1, 16]);
    let filter = tensor(i8(0.005, 0)[1, 3, 3, 16], 1);
    depthwise_conv2d(column, filter, stride: [3, 1], dilation: [4, 1], padding: same, out: i8(0.05, 0))
}";
    for text in [sums, border] {
        let folder = Folder::new();
        folder.write("m.avior", text);
        folder.run(0, "build m.avior --target ethos-u55-256");
    }
}
