//! Dense linear algebra in `f32`. No result depends on the number of threads.

use std::ops::Range;

use rayon::prelude::*;

/// Rows of a product that one thread computes at a time.
const BAND: usize = 96;

/// A borrowed matrix with any strides.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    values: &'a [f32],
    /// Rows and columns.
    pub shape: [usize; 2],
    strides: [usize; 2],
}

impl<'a> Matrix<'a> {
    /// Row-major.
    pub fn new(values: &'a [f32], columns: usize) -> Self {
        Self { values, shape: [values.len() / columns, columns], strides: [columns, 1] }
    }

    pub fn transposed(mut self) -> Self {
        self.shape.reverse();
        self.strides.reverse();
        self
    }

    pub fn rows(self, range: Range<usize>) -> Self {
        let values = self.values.get(range.start * self.strides[0]..).unwrap_or_default();
        Self { values, shape: [range.len(), self.shape[1]], ..self }
    }

    pub fn columns(self, range: Range<usize>) -> Self {
        self.transposed().rows(range).transposed()
    }

    fn is_in_bounds(&self) -> bool {
        let last = |axis: usize| (self.shape[axis] - 1) * self.strides[axis];
        last(0) + last(1) < self.values.len()
    }
}

/// `out += factor * left * right`, where the rows of `out` are `stride` apart.
pub fn multiply_add(factor: f32, left: Matrix, right: Matrix, out: &mut [f32], stride: usize) {
    let ([rows, inner], [other, columns]) = (left.shape, right.shape);
    assert_eq!(inner, other);
    if rows * inner * columns == 0 {
        return;
    }
    assert!(left.is_in_bounds() && right.is_in_bounds());
    assert!(columns <= stride && (rows - 1) * stride + columns <= out.len());
    let [[a, b], [c, d]] = [left.strides, right.strides].map(|pair| pair.map(|n| n as isize));
    // SAFETY: the SIMD kernels take pointers. The assertions keep every element of all three
    // matrices within its slice, and the rows of `out` apart.
    #[allow(unsafe_code)]
    unsafe {
        let (left, right, out) = (left.values.as_ptr(), right.values.as_ptr(), out.as_mut_ptr());
        let stride = stride as isize;
        matrixmultiply::sgemm(
            rows, inner, columns, factor, left, a, b, right, c, d, 1.0, out, stride, 1,
        );
    }
}

/// As [`multiply_add`] into a row-major matrix, on all cores.
pub fn add_product(factor: f32, left: Matrix, right: Matrix, out: &mut [f32]) {
    let columns = right.shape[1];
    out.par_chunks_mut(BAND * columns).enumerate().for_each(|(band, out)| {
        let rows = band * BAND..band * BAND + out.len() / columns;
        multiply_add(factor, left.rows(rows), right, out, columns);
    });
}

pub fn product(left: Matrix, right: Matrix) -> Vec<f32> {
    let mut out = vec![0.0; left.shape[0] * right.shape[1]];
    add_product(1.0, left, right, &mut out);
    out
}

/// `xᵀx`.
pub fn gram(x: Matrix) -> Vec<f32> {
    let size = x.shape[1];
    let mut out = vec![0.0; size * size];
    out.par_chunks_mut(BAND * size).enumerate().for_each(|(band, out)| {
        let rows = band * BAND..band * BAND + out.len() / size;
        multiply_add(1.0, x.columns(rows.clone()).transposed(), x.columns(0..rows.end), out, size);
    });
    for row in 0..size {
        for column in 0..row {
            out[column * size + row] = out[row * size + column];
        }
    }
    out
}

/// Summed in fixed lanes, which vectorises.
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    const LANES: usize = 8;
    let length = a.len().min(b.len());
    let ((a, a_rest), (b, b_rest)) = (a[..length].as_chunks(), b[..length].as_chunks());
    let mut sums = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        let (a, b): (&[f32; LANES], &[f32; LANES]) = (a, b);
        for lane in 0..LANES {
            sums[lane] += a[lane] * b[lane];
        }
    }
    sums.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}

pub fn add_to(sums: &mut [f32], values: &[f32]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
}

pub fn transpose<T: Copy>(values: &[T], columns: usize) -> Vec<T> {
    (0..columns).flat_map(|column| values[column..].iter().step_by(columns).copied()).collect()
}

pub fn largest_magnitude(values: &[f32]) -> f32 {
    values.iter().fold(0.0, |largest, value| value.abs().max(largest))
}

/// The factors of a symmetric positive definite matrix, `L Lᵀ`.
pub struct Cholesky {
    size: usize,
    lower: Vec<f32>,
    upper: Vec<f32>,
}

impl Cholesky {
    /// `None` if rounding has made the matrix indefinite.
    pub fn new(mut lower: Vec<f32>, size: usize) -> Option<Self> {
        for row in 0..size {
            let (above, rest) = lower.split_at_mut(row * size);
            for (column, earlier) in above.chunks_exact(size).enumerate() {
                rest[column] = (rest[column] - dot(&rest[..column], earlier)) / earlier[column];
            }
            let square = rest[row] - dot(&rest[..row], &rest[..row]);
            if !square.is_finite() || square <= 0.0 {
                return None;
            }
            rest[row] = square.sqrt();
        }
        Some(Self { size, upper: transpose(&lower, size), lower })
    }

    /// Row `row` of `Lᵀ`: its diagonal element, and those after it.
    pub fn upper(&self, row: usize) -> (f32, &[f32]) {
        let values = &self.upper[row * self.size..][row..self.size];
        (values[0], &values[1..])
    }

    /// Replaces the right-hand side by the solution.
    pub fn solve(&self, values: &mut [f32]) {
        for (index, row) in self.lower.chunks_exact(self.size).enumerate() {
            values[index] = (values[index] - dot(&values[..index], row)) / row[index];
        }
        for index in (0..self.size).rev() {
            let (diagonal, rest) = self.upper(index);
            values[index] = (values[index] - dot(rest, &values[index + 1..])) / diagonal;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn multiplies_parts_and_transposes() {
        let values = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];
        let wide = Matrix::new(&values, 3);
        assert_eq!(product(wide, wide.transposed()), [14.0, 32.0, 32.0, 77.0]);
        assert_eq!(gram(wide.columns(1..3)), [29.0, 36.0, 36.0, 45.0]);
    }

    #[test]
    fn solves_a_definite_system_and_refuses_another() {
        let matrix = vec![4.0, 12.0, -16.0, 12.0, 37.0, -43.0, -16.0, -43.0, 98.0];
        let factors = Cholesky::new(matrix, 3).unwrap();
        assert_eq!(factors.upper(0), (2.0, &[6.0, -8.0][..]));
        let mut values = [-20.0, -43.0, 192.0];
        factors.solve(&mut values);
        assert_eq!(values, [1.0, 2.0, 3.0]);
        assert!(Cholesky::new(vec![1.0, 2.0, 2.0, 1.0], 2).is_none());
    }
}
