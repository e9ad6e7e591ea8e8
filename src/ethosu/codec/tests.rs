//! Round trips through a decoder that follows the format a symbol at a time.
//! `tests/oracle/test_weight_streams.py` does the same with Arm's decoder.

use proptest::prelude::*;

use super::bits::BitReader;
use super::*;

/// One of a slice's two strings of values.
#[derive(Default)]
struct Values {
    wanted: usize,
    divisor: u32,
    values: Vec<usize>,
    carry: usize,
    completed: usize,
}

impl Values {
    fn symbol(&mut self, adds: usize, ends: bool) {
        self.carry += adds;
        if ends {
            self.values.push(std::mem::take(&mut self.carry));
        }
    }

    fn read_remainders(&mut self, input: &mut BitReader<'_>, end: usize) {
        for value in &mut self.values[self.completed..end.min(self.wanted)] {
            *value = *value << self.divisor | input.take(self.divisor) as usize;
        }
        self.completed = end.min(self.wanted);
    }
}

fn read_chunks(
    input: &mut BitReader<'_>,
    indices: &mut Values,
    runs: &mut Values,
    quotient: rice::Quotient,
) {
    let plain = quotient == rice::Quotient::Absent;
    while indices.completed < indices.wanted || runs.completed < runs.wanted {
        let (index_count, run_count) = (indices.values.len(), runs.values.len());
        let indices_on =
            index_count < indices.wanted && (runs.wanted == 0 || index_count < run_count + 8);
        let above_zero = if indices_on && !plain { input.take(12) } else { 0 };
        if run_count < runs.wanted && run_count <= index_count {
            for _ in 0..if runs.divisor < 3 { 12 } else { 8 } {
                let bit = input.take(1) as usize;
                runs.symbol(bit, bit == 0);
            }
        }
        let symbols = if plain && indices.divisor > 5 { 8 } else { 12 };
        for symbol in (0..symbols).filter(|_| indices_on) {
            let adds = if above_zero >> symbol & 1 == 1 { 1 + input.take(1) as usize } else { 0 };
            indices.symbol(adds, adds < 2 || quotient == rice::Quotient::Truncated);
            assert!(indices.carry <= 31);
        }
        indices.read_remainders(input, index_count);
        runs.read_remainders(input, run_count);
    }
}

fn decompress(stream: &[u8]) -> Vec<Code> {
    let padded = [stream, &[0; 8]].concat();
    let input = &mut BitReader::new(&padded);
    let (mut codes, mut palette, mut offset, mut entry_bits) = (Vec::new(), Vec::new(), 0, 0);
    loop {
        let run_divisor = input.take(3) as u32;
        if run_divisor == 7 {
            return codes;
        }
        let wanted = input.take(15) as usize + 1;
        let (divisor, truncated, new_palette) =
            (input.take(3) as u32, input.take(1), input.take(1));
        if new_palette == 1 {
            offset = input.take(5) as usize;
            let size = input.take(5);
            entry_bits = input.take(3) as u32 + 2;
            palette = (0..size + size.min(1)).map(|_| input.take(entry_bits) as usize).collect();
        }
        let (quotient, divisor) = match (divisor, truncated) {
            (7, _) if palette.is_empty() => (rice::Quotient::Absent, entry_bits),
            (7, _) => (rice::Quotient::Absent, palette.len().next_power_of_two().ilog2()),
            (_, 1) => (rice::Quotient::Truncated, divisor),
            _ => (rice::Quotient::Unary, divisor),
        };
        let mut indices = Values { wanted, divisor, ..Values::default() };
        let run_count = if run_divisor == 6 { 0 } else { wanted + new_palette as usize };
        let mut runs = Values { wanted: run_count, divisor: run_divisor, ..Values::default() };
        read_chunks(input, &mut indices, &mut runs, quotient);
        let mut runs = runs.values.iter().copied();
        codes.extend(runs.by_ref().take(new_palette as usize).flat_map(|run| vec![0; run]));
        for &index in &indices.values[..wanted] {
            assert!(index < 512);
            codes.push(
                palette.get(index).copied().unwrap_or_else(|| index - palette.len() + offset)
                    as Code,
            );
            codes.extend(vec![0; runs.next().unwrap_or(0)]);
        }
    }
}

/// Stretches that differ in length, spread, centre and sparsity.
fn weights() -> impl Strategy<Value = Vec<Code>> {
    let stretch = (1..3000usize, 0..9u32, -255..=255i32, 0..4u32, 0..=16u32, any::<u32>());
    let expand =
        |(length, spread, centre, terms, density, mut seed): (usize, u32, i32, u32, u32, u32)| {
            let mut random = move || {
                seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
                seed >> 12
            };
            (0..length).map(move |_| {
                let noise: i32 =
                    (0..terms).map(|_| (random() % (2 << spread)) as i32 - (1 << spread)).sum();
                let weight = (noise + if terms < 2 { centre } else { 0 }).clamp(-255, 255);
                if random() % 16 < density { code(weight as i16) } else { 0 }
            })
        };
    prop::collection::vec(stretch, 1..5)
        .prop_map(move |all| all.into_iter().flat_map(expand).collect())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::with_cases(200) })]

    #[test]
    fn any_weights_come_back(codes in weights()) {
        let stream = compress(&codes);
        prop_assert_eq!(stream.len() % 16, 0);
        prop_assert!(decompress(&stream) == codes);
    }
}

#[test]
fn long_constant_streams_come_back_and_are_small() {
    for (weight, bits_each) in [(0, 0.13), (-255, 1.01), (1, 1.01)] {
        let codes = vec![code(weight); 70_000];
        let stream = compress(&codes);
        assert!(decompress(&stream) == codes);
        assert!(stream.len() as f64 * 8.0 < 70_000.0 * bits_each, "{weight}: {}", stream.len());
    }
}

#[test]
fn sixteen_scattered_values_take_four_bits_each() {
    let codes: Vec<_> = (0..8000).map(|index| code((index * 7 % 16) as i16 * 30 - 225)).collect();
    assert!(compress(&codes).len() <= 4000 + 32);
}
