//! How many operations a layer may be cut into. Lowering itself counts them, so whatever passes
//! here is known to lower.

use super::Check;
use crate::diagnostics::{Place, Problem, rule};
use crate::ethosu::generation::Limits;
use crate::ethosu::limits::{EXTENT, PIECES};
use crate::ethosu::lower::{self, Outside};
use crate::ops::{Op, Window, per_axis};

rule!(TOO_MANY_PIECES, "npu-too-many-pieces", Warning);

/// An argument that makes lowering cut the layer up.
struct Cause {
    place: Place,
    what: String,
    /// What one operation can do.
    bound: String,
    replacement: Option<String>,
}

impl Check<'_> {
    pub(super) fn piece_count(&mut self) {
        if self.is_plain_convolution() || lower::fits(self.layer, self.generation) {
            return;
        }
        for Cause { place, what, bound, replacement } in self.causes() {
            let message = format!("{what} would cut this layer into too many NPU operations");
            let problem = Problem::new(&TOO_MANY_PIECES, place, message)
                .label(format!("one operation of {} hardware takes {bound}", self.npu))
                .help("stay within that bound, or make the tensors smaller")
                .note(format!("Avior cuts a layer into at most {PIECES} pieces, to save flash"));
            self.problems.push(Problem { replacement, ..problem });
        }
    }

    /// One operation as it stands. Most layers are, and lowering them would slow each keystroke.
    fn is_plain_convolution(&self) -> bool {
        let Op::Convolution(convolution) = &self.layer.op else { return false };
        let (input, filter) = (&self.layer.input().shape, &self.layer.operands[1].ty.shape);
        let window = convolution.window(input, filter);
        let mut extents = input.iter().chain(self.layer.output().shape.iter());
        (input[0], input[3]) == (1, filter[3])
            && extents.all(|&extent| extent <= EXTENT)
            && window.stride.iter().all(|&stride| stride <= self.limits.stride)
            && window.dilation.iter().all(|&dilation| dilation <= self.limits.dilation)
            && window
                .sides()
                .iter()
                .zip(self.limits.convolution_padding)
                .all(|(&side, most)| side <= most)
            && self.limits.convolution_kernel.admits(window.span())
    }

    fn causes(&self) -> Vec<Cause> {
        let shape = &self.layer.input().shape;
        let mut causes = match &self.layer.op {
            Op::Convolution(convolution) => {
                let filter = &self.layer.operands[1].ty.shape;
                window_causes(&convolution.window(shape, filter), Outside::Zeros, self.limits)
            }
            Op::Pool(pool) => window_causes(&pool.window(shape), pool.kind.into(), self.limits),
            Op::Dense(_) | Op::Matmul(_) if !self.layer.operands[1].contents.is_constant() => {
                vec![Cause {
                    place: Place::Operand(1),
                    what: "a matrix of this size that is computed at run time".to_owned(),
                    bound: "one row of it".to_owned(),
                    replacement: None,
                }]
            }
            Op::Lstm(op) => vec![Cause {
                place: Place::Operand(0),
                what: format!("a sequence of {} steps", op.sequence(shape)[1]),
                bound: "one step".to_owned(),
                replacement: None,
            }],
            Op::TransposeConv(op) => vec![Cause {
                place: Place::Attribute("stride"),
                what: format!("a stride of {:?}", op.stride),
                bound: "one position within the stride".to_owned(),
                replacement: None,
            }],
            Op::Correlation(_) => vec![Cause {
                place: Place::Attribute("max_displacement"),
                what: format!("{} displacements", self.layer.output().shape.depth()),
                bound: "one displacement".to_owned(),
                replacement: None,
            }],
            Op::Arithmetic(_) if per_axis::part_count(self.layer) > 1 => vec![Cause {
                place: Place::Operator,
                what: format!("{} pairs of scales", per_axis::part_count(self.layer)),
                bound: "one scale for each operand".to_owned(),
                replacement: None,
            }],
            Op::Resize(resize) => vec![Cause {
                place: Place::Attribute("size"),
                what: format!("resizing {shape} to {:?}", resize.size),
                bound: "evenly spaced pixels, as a power of two for a factor gives".to_owned(),
                replacement: None,
            }],
            _ => Vec::new(),
        };
        if causes.is_empty() {
            causes.push(Cause {
                place: Place::Operand(0),
                what: format!("the shape {shape}"),
                bound: "rows, columns and channels of one batch and one group".to_owned(),
                replacement: None,
            });
        }
        causes
    }
}

fn window_causes(window: &Window, outside: Outside, limits: &Limits) -> Vec<Cause> {
    let steps =
        [("stride", window.stride, limits.stride), ("dilation", window.dilation, limits.dilation)];
    let mut causes: Vec<_> = steps
        .into_iter()
        .filter(|(_, pair, most)| pair.iter().any(|step| step > most))
        .map(|(name, pair, most)| Cause {
            place: Place::Attribute(name),
            what: format!("a {name} of {pair:?}"),
            bound: format!("1 to {most}"),
            replacement: Some(format!("{:?}", pair.map(|step| step.min(most)))),
        })
        .collect();

    let sides = window.sides_reached();
    let most = outside.most_padding(window.size, limits);
    let bound = match most {
        [0, 0, 0, 0] => {
            format!("padding only for averages up to {0}x{0}", limits.padded_average_side)
        }
        _ => format!("up to {most:?}"),
    };
    let nearest: [usize; 4] = std::array::from_fn(|side| sides[side].min(most[side]));
    if nearest != sides {
        let (place, what) = (Place::Attribute("padding"), format!("padding of {sides:?}"));
        causes.push(Cause { place, what, bound, replacement: Some(format!("{nearest:?}")) });
    }
    causes
}
