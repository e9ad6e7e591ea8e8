//! Neither goal gives a build that the other beats in both size and time.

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
