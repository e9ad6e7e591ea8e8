//! The weight decoder, on streams that Arm's encoder (`mlw_codec` in Vela 5.2) made from formulas.

use super::assembler::encode_weights;
use crate::{WeightError, decode_weights};

const PALETTE: &[u8] = &[
    254, 2, 96, 35, 108, 80, 171, 153, 74, 178, 84, 72, 165, 38, 84, 154, 164, 82, 42, 21, 81, 169,
    148, 74, 242, 255, 255, 255, 255, 255, 255, 255,
];
const ZERO_RUNS: &[u8] = &[
    211, 0, 92, 49, 162, 114, 202, 148, 9, 159, 114, 0, 104, 25, 2, 148, 73, 248, 148, 131, 193,
    82, 128, 97, 105, 2, 16, 0, 6, 1, 6, 0, 112, 2, 0, 255, 255, 255, 255, 255, 255, 255, 255, 255,
    255, 255, 255, 255,
];
const DIRECT: &[u8] = &[
    126, 2, 76, 240, 239, 1, 64, 150, 42, 83, 130, 236, 168, 49, 227, 69, 138, 9, 13, 16, 28, 216,
    18, 37, 201, 144, 31, 61, 74, 104, 192, 112, 193, 130, 131, 4, 4, 4, 24, 230, 155, 220, 2, 23,
    151, 94, 140, 181, 14, 92, 87, 119, 132, 53, 242, 232, 253, 46, 236, 43, 191, 170, 30, 150,
    219, 235, 233, 178, 12, 182, 110, 11, 246, 33, 207, 34, 144, 220, 7, 196, 122, 187, 64, 38,
    135, 186, 24, 7, 64, 173, 3, 17, 214, 202, 255, 255,
];

#[test]
fn decodes_palette() {
    let weight = |i: usize| [-90, 3, 3, 77, 3, -90, 3][i % 7];
    assert_eq!(decode_weights(PALETTE, 96), Ok((0..96).map(weight).collect()));
}

#[test]
fn decodes_zero_runs() {
    let weight = |i: usize| if (i % 23).is_multiple_of(9) { (i % 5) as i16 - 2 } else { 0 };
    assert_eq!(decode_weights(ZERO_RUNS, 256), Ok((0..256).map(weight).collect()));
}

#[test]
fn decodes_direct() {
    let weight = |i: usize| (i * i % 61) as i16 * if i.is_multiple_of(16) { 5 } else { 1 } - 45;
    assert_eq!(decode_weights(DIRECT, 80), Ok((0..80).map(weight).collect()));
}

#[test]
fn decodes_every_9_bit_weight() {
    let weights = Vec::from_iter(-255..=255);
    assert_eq!(decode_weights(&encode_weights(&weights), 511), Ok(weights));
}

#[test]
fn damage_is_an_error_or_other_weights_within_the_limit() {
    assert_eq!(decode_weights(ZERO_RUNS, 255), Err(WeightError::TooLong));
    assert_eq!(decode_weights(&DIRECT[..40], 80), Err(WeightError::Truncated));
    assert_eq!(decode_weights(&[4; 16], 80), Err(WeightError::BadHeader));
    for intact in [PALETTE, ZERO_RUNS, DIRECT] {
        for bit in 0..intact.len() * 8 {
            let mut stream = intact.to_vec();
            stream[bit / 8] ^= 1 << (bit % 8);
            for damaged in [&stream[..], &stream[..bit / 8], &stream[bit / 8..]] {
                assert!(decode_weights(damaged, 300).unwrap_or_default().len() <= 300);
            }
        }
    }
}
