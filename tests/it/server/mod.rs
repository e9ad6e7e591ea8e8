//! The language server, through the protocol.

mod client;
mod diagnostics;
mod endurance;
mod features;
mod guidance;
mod picker;
mod protocol;
mod random_edits;

const SKETCH: &str = r#"// 模型 😀
const Q = i8(0.05, 0);

/// A convolution <b>block</b>.
fn block(x, channels) {
    let filter = placeholder(i8(0.01, 0)[channels, 3, 3, x.shape[3]]);
    conv2d(x, filter, padding: same, activation: relu6, out: Q)
}

model net(image: Q[1, 16, 16, 4]) {
    let stem = block(image, channels: 16);
    let pooled = max_pool2d(stem, size: 2, stride: 2);
    let deep = block(pooled, 8);
    softmax(deep)
}
"#;
