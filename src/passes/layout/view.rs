//! A tensor as a rearrangement of another: any chain of reshapes and transpositions, in one form.

use crate::graph::{Builder, Editor, Patch, TensorId};
use crate::ops::{Op, Rearrange, Reshape};

/// How many of a tensor's readers are searched for a node that need not be made again.
const READERS_SEARCHED: usize = 32;

/// The elements of `source`, cut into axes of the `extents`, put in `order`, and given `shape`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct View {
    pub source: TensorId,
    /// None is 1, and no two neighbours stay neighbours in `order`.
    extents: Vec<usize>,
    order: Vec<usize>,
    pub shape: Vec<usize>,
}

impl View {
    pub fn of(source: TensorId, shape: &[usize]) -> Self {
        let extents = vec![shape.iter().product()];
        Self { source, extents, order: vec![0], shape: shape.to_vec() }.simplified()
    }

    /// Whether any element is out of its place in the source.
    pub fn moves(&self) -> bool {
        self.order.len() > 1
    }

    pub fn moves_like(&self, other: &Self) -> bool {
        (&self.extents, &self.order) == (&other.extents, &other.order)
    }

    pub fn reshaped(&self, shape: &[usize]) -> Self {
        Self { shape: shape.to_vec(), ..self.clone() }
    }

    /// `None` if an axis of the shape does not consist of whole axes of some cut of the source.
    pub fn transposed(&self, order: &[usize]) -> Option<Self> {
        let (mut view, groups) = self.cut_along_shape()?;
        view.order = order.iter().flat_map(|&axis| groups[axis].clone()).collect();
        view.shape = permuted(&self.shape, order);
        Some(view.simplified())
    }

    /// The same view with finer `extents`, and for each axis of the shape those that it spans.
    fn cut_along_shape(&self) -> Option<(Self, Vec<Vec<usize>>)> {
        // Each piece is an old axis, a number that orders the pieces of that axis, and an extent.
        let (mut pieces, mut groups) = (Vec::new(), Vec::new());
        let (mut axes, mut current) = (self.order.iter(), (0, 1));
        for &extent in &self.shape {
            let (first, mut left) = (pieces.len(), extent);
            while left > 1 {
                if current.1 == 1 {
                    current = axes.next().map(|&axis| (axis, self.extents[axis]))?;
                }
                let piece = left.min(current.1);
                if !left.max(current.1).is_multiple_of(piece) {
                    return None;
                }
                pieces.push((current.0, pieces.len(), piece));
                (left, current.1) = (left / piece, current.1 / piece);
            }
            groups.push(first..pieces.len());
        }
        pieces.sort_unstable();
        let order = inverse(&pieces.iter().map(|piece| piece.1).collect::<Vec<_>>());
        let groups = groups.into_iter().map(|group| order[group].to_vec()).collect();
        let extents = pieces.iter().map(|piece| piece.2).collect();
        Some((Self { extents, order, ..self.clone() }, groups))
    }

    fn simplified(self) -> Self {
        let real: Vec<_> = self.order.iter().copied().filter(|&at| self.extents[at] > 1).collect();
        let runs: Vec<_> = real.chunk_by(|a, b| a + 1 == *b).collect();
        let mut stored: Vec<_> = (0..runs.len()).collect();
        stored.sort_by_key(|&run| runs[run][0]);
        let extent = |&run: &usize| runs[run].iter().map(|&at| self.extents[at]).product();
        Self { extents: stored.iter().map(extent).collect(), order: inverse(&stored), ..self }
    }

    /// The order of the shape's axes that moves no element of the source, if there is one. Axes of
    /// extent 1 go where `like`, the source's shape, has its own.
    pub fn resting_order(&self, like: &[usize]) -> Option<Vec<usize>> {
        let (_, groups) = self.cut_along_shape()?;
        let (mut long, units): (Vec<_>, Vec<_>) =
            (0..self.shape.len()).partition(|&axis| self.shape[axis] > 1);
        long.sort_by_key(|&axis| groups[axis][0]);
        if !long.iter().flat_map(|&axis| &groups[axis]).is_sorted() {
            return None;
        }
        let fits = like.len() == self.shape.len()
            && like.iter().filter(|&&extent| extent > 1).count() == long.len();
        let pattern = if fits { like } else { &self.shape };
        let (mut long, mut units) = (long.into_iter(), units.into_iter());
        pattern.iter().map(|&extent| if extent > 1 { long.next() } else { units.next() }).collect()
    }

    /// The position in the source of the element at `index`.
    pub fn source_index(&self, mut index: usize) -> usize {
        let mut position = 0;
        for &axis in self.order.iter().rev() {
            let stride: usize = self.extents[axis + 1..].iter().product();
            position += index % self.extents[axis] * stride;
            index /= self.extents[axis];
        }
        position
    }

    /// Whether each of `rows` equal parts stays in its place, and all are rearranged alike.
    pub fn keeps_rows(&self, rows: usize) -> bool {
        rows == 1 || self.order.first() == Some(&0) && self.extents[0].is_multiple_of(rows)
    }

    /// The side of a square and the depth that remains, if the view spreads a feature map's channels
    /// over squares as PyTorch does: each remaining channel has a run of the source's.
    pub fn pixel_shuffle(&self, from: &[usize]) -> Option<(usize, usize)> {
        match (from, &self.extents[..], &self.order[..]) {
            (&[_, _, width, channels], &[_, columns, depth, side, other], [0, 3, 1, 4, 2]) => {
                ([columns, other, depth * side * side] == [width, side, channels])
                    .then_some((side, depth))
            }
            _ => None,
        }
    }

    /// Computes the view with at most one layer that moves elements, using layers that `graph`
    /// has already.
    pub fn make(&self, graph: &Editor, patch: &mut Patch) -> Option<TensorId> {
        let mut id = self.source;
        for op in self.steps(&patch.ty(id).shape) {
            id = match existing(graph, id, &op) {
                Some(made) => made,
                None => patch.apply(op, &[id]).ok()?,
            };
        }
        Some(id)
    }

    /// Whether making the view adds a layer that moves elements.
    pub fn needs_work(&self, graph: &Editor) -> bool {
        let mut steps = self.steps(&graph[self.source].ty.shape).into_iter();
        self.moves() && steps.try_fold(self.source, |id, op| existing(graph, id, &op)).is_none()
    }

    fn steps(&self, from: &[usize]) -> Vec<Op> {
        let reshape =
            |from: &[usize], to: &[usize]| (from != to).then(|| Op::Reshape(Reshape::to(to)));
        if !self.moves() {
            return Vec::from_iter(reshape(from, &self.shape));
        }
        let backwards = Self {
            extents: permuted(&self.extents, &self.order),
            order: inverse(&self.order),
            ..self.reshaped(from)
        };
        let transposing = |before: Vec<usize>, order: Vec<usize>| {
            let op = Rearrange::Transpose { order: order.iter().map(|&at| at as i64).collect() };
            (permuted(&before, &order), op, before)
        };
        let of_source =
            backwards.resting_order(&self.shape).map(|order| transposing(from.into(), order));
        let of_result = || {
            let order = self.resting_order(from)?;
            Some(transposing(permuted(&self.shape, &order), inverse(&order)))
        };
        let (after, op, before) = of_source
            .or_else(|| self.blocks(from).map(|(after, op)| (after, op, from.to_vec())))
            .or_else(of_result)
            .unwrap_or_else(|| transposing(self.extents.clone(), self.order.clone()));
        let steps = [reshape(from, &before), Some(Op::Rearrange(op)), reshape(&after, &self.shape)];
        steps.into_iter().flatten().collect()
    }

    /// The result's shape and the operator, if the view trades channels for rows and columns.
    fn blocks(&self, from: &[usize]) -> Option<(Vec<usize>, Rearrange)> {
        let (&[batch, height, width, depth], &[rows, second, third, rest], [0, 2, 1, 3]) =
            (from, &self.extents[..], &self.order[..])
        else {
            return None;
        };
        if [rows, second] == [batch * height, width] && rest.is_multiple_of(third) {
            let shape = vec![batch, height * third, width * third, rest / third];
            return Some((shape, Rearrange::DepthToSpace { block: third }));
        }
        let shape = vec![batch, height / second, third, rest * second];
        ([second * third, rest] == [width, second * depth] && height.is_multiple_of(second))
            .then_some((shape, Rearrange::SpaceToDepth { block: second }))
    }
}

/// The result of a node of `graph` that applies `op` to `id`.
pub fn existing(graph: &Editor, id: TensorId, op: &Op) -> Option<TensorId> {
    let readers = (id.0 < graph.tensor_count()).then(|| graph.uses().readers(id))?;
    let is_same = |&node: &usize| graph.is_open(node) && graph[node].op == *op;
    readers.take(READERS_SEARCHED).find(is_same).map(|node| graph[node].outputs[0])
}

/// Entry `i` of the result is entry `order[i]` of `items`.
pub fn permuted<T: Copy>(items: &[T], order: &[usize]) -> Vec<T> {
    order.iter().map(|&axis| items[axis]).collect()
}

pub fn inverse(order: &[usize]) -> Vec<usize> {
    let mut inverse = vec![0; order.len()];
    order.iter().enumerate().for_each(|(position, &axis)| inverse[axis] = position);
    inverse
}
