//! The integer arithmetic of a quantized correlation: exact 32-bit sums, rounded once.

use crate::tensor::Element;

/// In steps of the result: the most that whole factors may add to the rounding's half step.
const FACTOR_ERROR: f64 = 0.25;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CorrelationScaling {
    /// What each centred input is multiplied by before a difference; 1 for products.
    pub factors: [i32; 2],
    /// No term is larger.
    pub largest_term: i64,
    /// From the sum of all terms to the result.
    pub factor: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unscalable {
    TooManyTerms {
        most: i64,
    },
    /// No factors that keep the sum within 32 bits are near enough to the ratio of the scales.
    TooFine,
}

impl CorrelationScaling {
    pub fn of_products(
        inputs: [&Element; 2],
        out: &Element,
        terms: usize,
    ) -> Result<Self, Unscalable> {
        let [a, b] = inputs;
        let factor = a.scale() * b.scale() / (out.scale() * terms as f64);
        Self { factors: [1, 1], largest_term: reach(a) * reach(b), factor }.fitting(terms)
    }

    /// Counts both inputs in the largest common unit that is precise enough.
    pub fn of_differences(
        inputs: [&Element; 2],
        out: &Element,
        terms: usize,
    ) -> Result<Self, Unscalable> {
        let coarse = inputs[0].scale().max(inputs[1].scale());
        for divisions in 1..=i16::MAX {
            let unit = coarse / f64::from(divisions);
            let factors = inputs.map(|input| (input.scale() / unit).round() as i32);
            let pairs = || inputs.into_iter().zip(factors);
            let largest_term = pairs().map(|(input, by)| reach(input) * i64::from(by)).sum();
            let factor = unit / (out.scale() * terms as f64);
            let scaling = Self { factors, largest_term, factor }
                .fitting(terms)
                .map_err(|cause| if divisions == 1 { cause } else { Unscalable::TooFine })?;
            let errors = pairs().map(|(input, by)| {
                (input.scale() - f64::from(by) * unit).abs() * reach(input) as f64
            });
            if errors.sum::<f64>() <= FACTOR_ERROR * out.scale() {
                return Ok(scaling);
            }
        }
        Err(Unscalable::TooFine)
    }

    fn fitting(self, terms: usize) -> Result<Self, Unscalable> {
        let most = i64::from(i32::MAX) / self.largest_term;
        if terms <= most as usize { Ok(self) } else { Err(Unscalable::TooManyTerms { most }) }
    }
}

/// The largest distance of a stored value from the zero point.
fn reach(element: &Element) -> i64 {
    let (least, greatest) = element.dtype.range().into_inner();
    (element.zero_point() - least).max(greatest - element.zero_point())
}
