//! Picking and replacing slices of a tensor by their indices.

/// The values are `[batches, outer, extent, inner]` and the indices `[batches, count]`. The slices
/// that are picked or stored are `[batches, outer, count, inner]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Indexing {
    pub outer: usize,
    pub extent: usize,
    pub inner: usize,
    pub count: usize,
}

impl Indexing {
    /// A negative `index` counts from the end. One that is still outside becomes the nearest inside.
    #[inline]
    pub fn position(&self, index: i64) -> usize {
        let extent = self.extent as i64;
        (if index < 0 { index + extent } else { index }).clamp(0, extent - 1) as usize
    }

    /// Where the values hold slice number `slice` of those that the indices name.
    fn start<I: Copy + Into<i64>>(&self, indices: &[I], slice: usize) -> usize {
        let (row, at) = (slice / self.count, slice % self.count);
        let index = indices[row / self.outer * self.count + at];
        (row * self.extent + self.position(index.into())) * self.inner
    }

    pub fn gather<T: Copy, I: Copy + Into<i64>>(&self, values: &[T], indices: &[I], out: &mut [T]) {
        for (slice, result) in out.chunks_exact_mut(self.inner.max(1)).enumerate() {
            result.copy_from_slice(&values[self.start(indices, slice)..][..self.inner]);
        }
    }

    /// Of two updates with the same index, the later wins.
    pub fn scatter<T: Copy, I: Copy + Into<i64>>(
        &self,
        values: &[T],
        indices: &[I],
        updates: &[T],
        out: &mut [T],
    ) {
        out.copy_from_slice(values);
        for (slice, update) in updates.chunks_exact(self.inner.max(1)).enumerate() {
            out[self.start(indices, slice)..][..self.inner].copy_from_slice(update);
        }
    }
}
