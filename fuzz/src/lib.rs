//! Mutations that keep a model well formed, so that it gets past its parser.
//!
//! Each changes one value, in one place or in all: a shape or a scale often has to match another.

use std::ops::Range;

use libfuzzer_sys::fuzzer_mutate;

const INTEGERS: &str = "0 1 2 3 4 5 7 8 9 16 17 31 32 33 63 64 65 127 128 255 256 257 4096 32767 \
    32768 65535 65536 65537 2147483647 2147483648 4294967296 9223372036854775807 \
    -1 -2 -3 -5 -128 -129 -32768 -2147483648 -9223372036854775807";
const REALS: &str = "0.0 1e-45 1e-38 1e-20 1e-10 1e-5 0.00390625 0.5 1.0 3.0 256.0 1e5 1e10 1e20 \
    3e38 1e39 -1.0";
/// Words that may stand for one another.
const KINDS: [&str; 10] = [
    "bool i8 u8 i16 i32 u32 i64 u64 f16 f32",
    "true false",
    "same valid",
    "none relu relu6 relu_n1_to_1",
    "add subtract multiply maximum minimum squared_difference prelu matmul",
    "conv2d depthwise_conv2d transpose_conv2d dense",
    "max_pool2d avg_pool2d",
    "resize_bilinear resize_nearest",
    "sum mean max min product all any reduce_sum reduce_max arg_max arg_min",
    "abs neg exp log sqrt rsqrt logistic tanh softmax gelu elu hard_swish quantize dequantize",
];

/// Replaces a number or a word. Returns the new size.
pub fn mutate_text(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mut random = fastrand::Rng::with_seed(seed.into());
    let changed = random.bool().then(|| replace_word(&data[..size], &mut random)).flatten();
    let Some(text) = changed.filter(|text| text.len() <= max_size) else {
        return fuzzer_mutate(data, size, max_size);
    };
    data[..text.len()].copy_from_slice(&text);
    text.len()
}

/// Replaces an aligned `i32` or `f32`, and so moves nothing that an offset points to.
pub fn mutate_fields(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mut random = fastrand::Rng::with_seed(seed.into());
    if size < 4 || size > max_size || random.bool() {
        return fuzzer_mutate(data, size, max_size);
    }
    let (fields, _) = data[..size].as_chunks_mut::<4>();
    let chosen = random.usize(..fields.len());
    let (old, everywhere) = (fields[chosen], random.bool());
    let new = match f32::from_le_bytes(old).is_normal() {
        true => pick(REALS, &mut random).parse().map_or(old, f32::to_le_bytes),
        false => pick(INTEGERS, &mut random).parse().map_or(old, |n: i64| (n as i32).to_le_bytes()),
    };
    for (index, field) in fields.iter_mut().enumerate() {
        if index == chosen || (everywhere && *field == old) {
            *field = new;
        }
    }
    size
}

fn replace_word(text: &[u8], random: &mut fastrand::Rng) -> Option<Vec<u8>> {
    let words: Vec<_> =
        words(text).filter_map(|at| Some((peers(&text[at.clone()])?, at))).collect();
    let (peers, chosen) = random.choice(&words)?;
    let (new, everywhere) = (pick(peers, random), random.bool());
    let mut changed = text.to_vec();
    for (_, at) in words.iter().rev() {
        if at == chosen || (everywhere && text[at.clone()] == text[chosen.clone()]) {
            changed.splice(at.clone(), new.bytes());
        }
    }
    Some(changed)
}

fn words(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let words = text.split(|byte| !byte.is_ascii_alphanumeric() && !b"_.-".contains(byte));
    words.scan(0, |start, word| {
        let at = *start..*start + word.len();
        *start = at.end + 1;
        Some(at)
    })
}

fn peers(word: &[u8]) -> Option<&'static str> {
    let word = str::from_utf8(word).ok()?;
    match (word.parse::<i64>(), word.parse::<f64>()) {
        (Ok(_), _) => Some(INTEGERS),
        (_, Ok(_)) => Some(REALS),
        _ => KINDS.into_iter().find(|kind| kind.split(' ').any(|peer| peer == word)),
    }
}

fn pick(words: &'static str, random: &mut fastrand::Rng) -> &'static str {
    random.choice(words.split(' ').collect::<Vec<_>>()).unwrap_or_default()
}
