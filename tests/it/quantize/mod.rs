//! `avior quantize` and `avior compare`, on small float models with random weights.

mod commands;
mod precision;

use std::collections::BTreeMap;
use std::process::Command;

use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::Value;

use crate::folder::{AVIOR, Folder, npy};

const DENSE: &str = "model net(x: f32[1, 16]) { dense(dense(x, w.a, activation: relu), w.b) }";

/// Nearly normal, with a deviation of 1.
fn noise(seed: u64, count: usize) -> Vec<f32> {
    let mut state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1;
    let mut uniform = move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 40) as f32 / (1 << 23) as f32 - 1.0
    };
    (0..count).map(|_| uniform() + uniform() + uniform()).collect()
}

fn bytes(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

type Tensor<'a> = (&'a str, &'a [usize], Vec<f32>);

/// Weights that keep the deviation of their input.
fn random<'a>(name: &'a str, shape: &'a [usize]) -> Tensor<'a> {
    let count: usize = shape.iter().product();
    let taps = count / if shape[0] == 1 { shape[shape.len() - 1] } else { shape[0] };
    let values = noise(name.bytes().map(u64::from).sum::<u64>() + count as u64, count);
    (name, shape, values.iter().map(|value| value / (taps as f32).sqrt()).collect())
}

impl Folder {
    /// `net.avior`, with samples of `shape` in `fit.npy` and others in `test.npy`.
    fn float(model: &str, weights: &[Tensor], shape: &[usize]) -> Self {
        let folder = Self::new();
        let data: Vec<_> = weights.iter().map(|own| bytes(&own.2)).collect();
        let views = weights.iter().zip(&data).map(|((name, shape, _), data)| {
            (*name, TensorView::new(Dtype::F32, shape.to_vec(), data).unwrap())
        });
        folder.write(
            "net.safetensors",
            safetensors::serialize(BTreeMap::from_iter(views), None).unwrap(),
        );
        folder.write("net.avior", format!("weights w = \"net.safetensors\";\n{model}\n"));
        let count = if shape.iter().product::<usize>() > 64 { 20 } else { 100 };
        folder.samples("fit.npy", count, shape, 1);
        folder.samples("test.npy", count / 2, shape, 2);
        folder
    }

    fn dense() -> Self {
        Self::float(DENSE, &[random("a", &[24, 16]), random("b", &[6, 24])], &[16])
    }

    fn samples(&self, name: &str, count: usize, shape: &[usize], seed: u64) {
        let extents: String = shape.iter().map(|extent| format!("{extent},")).collect();
        let values = noise(seed, count * shape.iter().product::<usize>());
        self.write(name, npy("<f4", &format!("({count},{extents})"), &bytes(&values)));
    }

    fn json(&self, arguments: &str) -> Value {
        let printed = self.run(0, &format!("{arguments} --format json"));
        serde_json::Deserializer::from_str(&printed).into_iter().next().unwrap().unwrap()
    }

    /// The least of all outputs, on the test samples.
    fn sqnr(&self, file: &str) -> f64 {
        let found = self.json(&format!("compare net.avior {file} --input test.npy"));
        let outputs = found["outputs"].as_array().unwrap().iter();
        outputs.map(|output| output["sqnr_db"].as_f64().unwrap()).fold(f64::INFINITY, f64::min)
    }

    /// Requires that the result runs wholly on the NPU, as on the reference kernels.
    fn quantize(&self, activations: &str) -> f64 {
        self.run(0, &format!("quantize net.avior --calibration fit.npy --activations {activations} -o {activations}.avior"));
        self.run(0, &format!("build {activations}.avior --verify -o {activations}.tflite"));
        let compiled = self.json(&format!("inspect {activations}.tflite"));
        assert_eq!(compiled["cpu_operators"], 0, "{activations}");
        self.sqnr(&format!("{activations}.tflite"))
    }
}
