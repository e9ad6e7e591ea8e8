//! Reads handwritten digits with a CNN that `build.rs` compiled for an Ethos-U55.
//!
//! The driver and the command stream are those that a board would run; only the NPU is simulated.

use avior_rt::driver::Accelerator;
use avior_rt::model::Error;

avior_rt::include_model!("digits");

/// How many images are drawn.
const SHOWN: usize = 6;

struct Sample {
    digit: usize,
    /// 8 by 8, from 0 to 1.
    pixels: [f32; 64],
}

struct Prediction {
    digit: usize,
    confidence: f32,
}

/// On a board this function is the same, and `npu` is the driver of the real NPU.
fn predict(
    model: &mut digits::Model,
    npu: &mut impl Accelerator,
    pixels: &[f32; 64],
) -> Result<Prediction, Error> {
    let mut inputs = model.inputs();
    inputs.image().quantize(pixels);
    let scores = inputs.run(npu)?.output_0;
    Ok(Prediction { digit: scores.argmax(), confidence: scores.dequantize().fold(0.0, f32::max) })
}

fn predict_all(samples: &[Sample]) -> Result<Vec<Prediction>, Error> {
    let mut npu = avior_sim::driver(digits::NPU);
    let mut arena = digits::Arena::new();
    let mut model = digits::Model::new(&mut arena);
    model.self_test(&mut npu)?;
    samples.iter().map(|sample| predict(&mut model, &mut npu, &sample.pixels)).collect()
}

fn test_set() -> Vec<Sample> {
    let lines = include_str!("../test-set.csv").lines().filter(|line| !line.starts_with('#'));
    let sample = |line: &str| {
        let numbers: Vec<u8> = line.split(',').map(|n| n.parse().expect("a number")).collect();
        let pixels = std::array::from_fn(|index| f32::from(numbers[1 + index]) / 16.0);
        Sample { digit: numbers[0].into(), pixels }
    };
    lines.map(sample).collect()
}

fn count_right(samples: &[Sample], predictions: &[Prediction]) -> usize {
    samples.iter().zip(predictions).filter(|(sample, found)| sample.digit == found.digit).count()
}

fn draw(samples: &[Sample], predictions: &[Prediction]) {
    let shade = |&pixel: &f32| ["  ", "..", "++", "##"][(pixel * 3.0).round() as usize];
    for row in 0..8 {
        let rows = samples.iter().map(|sample| sample.pixels[row * 8..][1..7].iter().map(shade));
        println!("{}", rows.map(String::from_iter).collect::<Vec<_>>().join(" ").trim_end());
    }
    let caption =
        |found: &Prediction| format!("  {} ({:3.0}%)   ", found.digit, found.confidence * 100.0);
    println!("{}\n", predictions.iter().map(caption).collect::<String>().trim_end());
}

fn main() -> Result<(), Error> {
    let samples = test_set();
    let predictions = predict_all(&samples)?;
    draw(&samples[..SHOWN], &predictions[..SHOWN]);

    let (right, all) = (count_right(&samples, &predictions), samples.len());
    println!("NPU       {}, simulated", digits::NPU.name());
    println!(
        "accuracy  {right} of {all} unseen images ({:.1}%)",
        100.0 * right as f32 / all as f32
    );
    println!("RAM       {} bytes", digits::ARENA_BYTES);
    println!("flash     {} bytes", digits::FLASH_BYTES);
    println!("time      about {} NPU cycles an image", digits::NPU_CYCLES);
    Ok(())
}

#[test]
fn reads_nearly_all_unseen_digits() {
    let samples = test_set();
    let right = count_right(&samples, &predict_all(&samples).unwrap());
    assert!(right * 100 >= samples.len() * 97, "{right} of {}", samples.len());
}
