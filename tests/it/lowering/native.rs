//! What Ethos-U85 has of its own is really used, and exact.

use std::fs;
use std::process::Command;

use super::compare::run;

/// Builds and verifies `source`, and gives its commands with single spaces between their words.
fn commands(source: &str, options: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("m.avior"), source).unwrap();
    let build = format!("build m.avior -o m.tflite --verify --target ethos-u85-{options}");
    let messages = run(folder.path(), &build, options);
    assert!(!messages.contains("[npu-"), "not offloaded: {messages}");
    let mut inspect = Command::new(env!("CARGO_BIN_EXE_avior"));
    inspect.args(["inspect", "m.tflite", "--disassemble"]).current_dir(folder.path());
    let listing = String::from_utf8(inspect.output().unwrap().stdout).unwrap();
    listing.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn kernels(commands: &str) -> Vec<&str> {
    let kinds = ["CONV", "DEPTHWISE", "POOL", "ELEMENTWISE", "RESIZE"];
    commands.split(' ').filter(|word| kinds.contains(word)).collect()
}

/// A 3x3 convolution whose weight at each position is `weight(position)`.
fn convolution(weight: impl Fn(i32) -> i32) -> String {
    let weights: Vec<_> = (0..32 * 9 * 64).map(weight).collect();
    format!(
        "model m(x: i8(0.05, -3)[1, 2, 2, 64]) {{
            conv2d(x, tensor(i8(0.001, 0)[32, 3, 3, 64], {weights:?}), padding: same, out: i8(0.2, 1))
        }}"
    )
}

#[test]
fn a_layer_with_a_native_form_is_one_operation() {
    let map = "x: i8(0.05, -3)[1, 12, 20, 16]";
    let product = "matmul(x, x, transpose_right: true, out: i8(0.5, 0))";
    for (input, layer, kernel) in [
        ("x: i8(0.05, -3)[24, 40]", product, "CONV"),
        (map, "resize_bilinear(x, size: [24, 40], half_pixel: true)", "RESIZE"),
        (map, "resize_nearest(x, size: [48, 80])", "RESIZE"),
        (map, "transpose(x, order: [0, 1, 3, 2])", "ELEMENTWISE"),
        (map, "reverse(x, axes: [2])", "POOL"),
        (map, "reduce_min(x, axis: 2)", "POOL"),
    ] {
        let commands = commands(&format!("model m({input}) {{ {layer} }}"), "256");
        assert_eq!(kernels(&commands), [kernel], "{layer}");
    }
}

#[test]
fn elementwise_layers_are_chained_unless_the_build_is_conservative() {
    let source = "model m(x: i8(0.05, -3)[1, 8, 8, 16], y: i8(0.04, 1)[1, 8, 8, 16]) {
        let pooled = max_pool2d(x, size: [3, 3], padding: same);
        multiply(add(pooled, y, out: i8(0.1, 0)), y, out: i8(0.5, 2))
    }";
    let chained = |options| commands(source, options).matches("OFM_PRECISION 0x8").count();
    assert_eq!([chained("128"), chained("2048"), chained("256 --conservative")], [2, 2, 0]);
}

#[test]
fn weights_take_the_format_that_suits_them() {
    let dense = |at: i32| at * 37 % 255 - 127;
    let sparse = convolution(|at| if at % 4 == at / 4 % 4 || at % 4 == 3 { dense(at) } else { 0 });
    let few_values = convolution(|at| (dense(at) % 2) * 100 + 9);
    for size in ["128", "256", "512", "1024", "2048"] {
        let in_sram = format!("{size} --memory-mode Sram_Only");
        // The largest NPUs wait for memory in so small a layer, and gain nothing from sparsity.
        let is_sparse = commands(&sparse, &in_sram).contains("WEIGHT_FORMAT 0x0010");
        assert!(is_sparse || ["1024", "2048"].contains(&size), "{size}");
        assert!(commands(&few_values, &in_sram).contains("WEIGHT_FORMAT 0x0001"), "{size}");
        let smallest = commands(&convolution(dense), &format!("{in_sram} --optimise Size"));
        assert!(smallest.contains("WEIGHT_FORMAT 0x0000"), "{size}");
    }
}

#[test]
fn logic_is_exact_at_the_ends_of_each_type() {
    for (dtype, least, greatest) in
        [("i8", -128, 127), ("u8", 0, 255), ("i16", -32768, 32767), ("i32", i32::MIN, i32::MAX)]
    {
        let values = [least, least + 1, least.max(-1), 0, 1, 7, greatest - 1, greatest];
        // A run-time operand with these values, since the mask leaves no bit of `x`.
        let with_values = |shape| {
            format!(
                "bitwise_or(bitwise_and(x, tensor({dtype}[1, 1], [0])), tensor({dtype}{shape}, {values:?}))"
            )
        };
        let (a, b) = (with_values("[8, 1]"), with_values("[1, 8]"));
        let source = format!(
            "model m(x: {dtype}[1, 1]) {{
                let a = {a};
                let b = {b};
                (bitwise_xor(a, b), integer_divide(a, b), shift_right(a, b), equal(a, b),
                 select(less(a, b), a, b), integer_divide(a, tensor({dtype}[1], [7])),
                 shift_left(a, b), shift_right(a, b, mode: logical))
            }}"
        );
        commands(&source, "512");
    }
}

#[test]
fn computed_indices_take_indexed_transfers() {
    // Random `i8` indices fall inside, before and after an axis of 40, and some are equal.
    let source = |layer: &str| {
        format!(
            "model m(x: i16[2, 3, 40, 5], n: i8[2, 30], new: i16[2, 3, 30, 5]) {{
                let at = cast(n, out: i32);
                {layer}
            }}"
        )
    };
    for (layer, transfers) in [
        ("gather(x, at, axis: 2)", 1),
        ("gather(x, cast(at, out: i64), axis: 2, batch_dims: 1)", 1),
        ("concat(gather(x, at, axis: 2, batch_dims: 1), new, axis: 3)", 1),
        ("gather(reshape(x, shape: [3, 40, 10]), at, axis: 1)", 1),
        ("scatter(x, at, new, axis: 2, batch_dims: 1)", 30),
    ] {
        for options in ["128 --memory-mode Shared_Sram", "1024 --optimise Size"] {
            let commands = commands(&source(layer), options);
            assert!(commands.contains("DMA0_IDX_MAX"), "{layer}");
            assert_eq!(commands.matches("DMA_START").count(), transfers, "{layer}");
        }
    }
}

#[test]
fn constant_indices_take_copies_where_that_saves_memory() {
    let source = "model m(x: i8(0.05, -3)[1, 40, 40, 3]) {
        gather(x, tensor(i32[7], [5, 3, 4, 0, 2, 1, 1]), axis: 2)
    }";
    let smallest = commands(source, "128 --memory-mode Shared_Sram --optimise Size");
    assert!(!smallest.contains("DMA0_IDX_MAX"));
}

#[test]
fn a_long_sum_stays_in_the_accumulators() {
    for (inputs, layer, kernel) in [
        ("x: i8(0.5, -3)[2, 300, 221, 20]", "mean(x, axes: [1, 2], out: i8(0.01, 1))", "POOL"),
        (
            "x: i8(0.5, -3)[5, 70001], y: i8(0.5, 2)[17, 70001]",
            "matmul(x, y, transpose_right: true, out: i8(9000.0, 1))",
            "CONV",
        ),
    ] {
        let source = format!("model m({inputs}) {{ {layer} }}");
        let commands = commands(&source, "128 --memory-mode Shared_Sram");
        assert!(kernels(&commands).iter().all(|&each| each == kernel), "{layer}");
        assert!(commands.contains("OFM_PRECISION 0xc"), "{layer}");
    }
}

#[test]
fn a_correlation_is_a_matrix_product_for_each_row() {
    for (shape, attributes, rows) in [
        ("1, 12, 12, 20", "kernel_size: 1, max_displacement: 2, padding: same", 12),
        ("1, 10, 10, 8", "kernel_size: 3, max_displacement: 2, stride1: 2, padding: same", 11),
        (
            "2, 9, 11, 64",
            "kernel_size: 1, max_displacement: 4, stride1: 2, stride2: 2, padding: [3, 1, 2, 4]",
            6,
        ),
    ] {
        let source = format!(
            "model m(a: i8(0.05, 0)[{shape}], b: i8(0.04, 3)[{shape}]) {{
                correlation(a, b, {attributes}, mode: multiply, out: i8(0.1, 2))
            }}"
        );
        assert_eq!(commands(&source, "256").matches("CONV matmul").count(), rows, "{attributes}");
    }
}

#[test]
fn a_single_row_is_reversed() {
    let source = "model m(x: i8(0.1, 0)[1, 1, 9, 8]) { reverse(x, axes: [2]) }";
    assert_eq!(kernels(&commands(source, "256")).len(), 1);
}

#[test]
fn a_minimum_over_rows_and_columns_takes_them_as_one_line() {
    let source = "model m(x: i8(0.05, -3)[1, 4, 6, 16]) { min(x, axes: [1, 2]) }";
    let commands = commands(source, "256");
    assert!(commands.contains("KERNEL_HEIGHT_M1 0") && commands.contains("KERNEL_WIDTH_M1 23"));
    assert_eq!(kernels(&commands), ["POOL"]);
}
