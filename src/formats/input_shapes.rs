//! The shapes that a user gives to the inputs of a model whose file leaves them open.

use std::str::FromStr;

use super::error::{Error, Result};
use crate::diagnostics::{alternatives, counted};
use crate::tensor::Shape;

/// One `--input-shape`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InputShape {
    /// `None` to go by position.
    pub name: Option<String>,
    pub shape: Shape,
}

/// An input as its file declares it.
pub struct DeclaredInput {
    /// All that it may be called. The first is shown to the user.
    pub names: Vec<String>,
    /// `None` for an open extent.
    pub extents: Vec<Option<usize>>,
}

impl FromStr for InputShape {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let (name, list) = text.rsplit_once(['=', ':']).map_or((None, text), |(a, b)| (Some(a), b));
        let extents = list.trim().trim_matches(['[', ']']).split([',', 'x']);
        let extents = extents.map(|extent| extent.trim().parse().ok().filter(|&extent| extent > 0));
        let shape = extents.collect::<Option<_>>().map(Shape);
        let shape =
            shape.ok_or("expected extents of at least 1, such as 1,96,96,3 or image=1,96,96,3")?;
        if shape.elements() > Shape::MAX_ELEMENTS {
            return Err("a tensor has fewer than 2^31 elements");
        }
        Ok(Self { name: name.map(str::to_owned), shape })
    }
}

impl DeclaredInput {
    /// The open axes other than the batch, which is taken as 1. An only axis is a length.
    pub fn open_axes(&self) -> Vec<usize> {
        (usize::from(self.extents.len() > 1)..self.extents.len())
            .filter(|&axis| self.extents[axis].is_none())
            .collect()
    }
}

/// The shape that `given` has for each of `inputs`, if any. Shapes without a name are for all the
/// inputs in order, or else for those with an open axis other than the batch.
pub fn assign(given: &[InputShape], inputs: &[DeclaredInput]) -> Result<Vec<Option<Shape>>> {
    let unnamed = given.iter().filter(|one| one.name.is_none()).count();
    let is_in_line = |at: &usize| unnamed == inputs.len() || !inputs[*at].open_axes().is_empty();
    let line: Vec<_> = (0..inputs.len()).filter(is_in_line).collect();
    let names = || alternatives(inputs.iter().map(|input| input.names[0].escape_debug()));
    if unnamed > 0 && unnamed != line.len() {
        let message = format!("{} given, for the inputs {}", counted(unnamed, "shape"), names());
        return Err(Error::new(message).help("say which is meant: `--input-shape NAME=EXTENTS`"));
    }
    let (mut shapes, mut line) = (vec![None; inputs.len()], line.into_iter());
    for InputShape { name, shape } in given {
        let meant: Vec<_> = match name {
            Some(name) => (0..inputs.len()).filter(|&at| inputs[at].names.contains(name)).collect(),
            None => line.next().into_iter().collect(),
        };
        if let (Some(name), true) = (name, meant.is_empty()) {
            return Err(Error::new(format!(
                "there is no input {name:?} to shape; expected {}",
                names()
            )));
        }
        for at in meant {
            let (name, rank) = (&inputs[at].names[0], inputs[at].extents.len());
            if shape.rank() != rank {
                let message = format!("the input {name:?} has rank {rank}, and cannot be {shape}");
                return Err(Error::new(message).help("give every extent, the batch too"));
            }
            shapes[at] = Some(shape.clone());
        }
    }
    Ok(shapes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assigned(given: &[&str]) -> std::result::Result<Vec<Option<Vec<usize>>>, String> {
        let input = |name: &str, extents: &[_]| DeclaredInput {
            names: vec![name.into()],
            extents: extents.to_vec(),
        };
        let inputs = [input("state", &[None, Some(4)]), input("image:0", &[Some(1), None, None])];
        let given: Vec<InputShape> = given.iter().map(|text| text.parse().unwrap()).collect();
        let shapes = assign(&given, &inputs).map_err(|error| error.message)?;
        Ok(shapes.into_iter().map(|shape| shape.map(|shape| shape.0)).collect())
    }

    #[test]
    fn a_shape_finds_its_input_by_name_by_order_or_by_need() {
        for text in ["1,8,6", "1x8x6", "[1, 8, 6]", "image:0=1,8,6", "image:0:1,8,6"] {
            assert_eq!(assigned(&[text]), Ok(vec![None, Some(vec![1, 8, 6])]), "{text}");
        }
        assert_eq!(assigned(&["2,4", "2,8,6"]), Ok(vec![Some(vec![2, 4]), Some(vec![2, 8, 6])]));
    }

    #[test]
    fn a_shape_that_fits_no_input_is_refused() {
        assert!(assigned(&["8,6"]).unwrap_err().contains("has rank 3"));
        assert!(assigned(&["picture=1,8,6"]).unwrap_err().contains("`state` or `image:0`"));
        assert!(assigned(&["1", "2", "3"]).unwrap_err().starts_with("3 shapes"));
        for text in ["", "1,0", "1,-1", "a", "65536,65536"] {
            assert!(text.parse::<InputShape>().is_err(), "{text}");
        }
    }
}
