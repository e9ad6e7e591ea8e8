//! Stored tensors as constants. Every float type becomes `f32`.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use bytes::Bytes;

use super::schema::Stored;
use crate::files;
use crate::formats::error::{Error, Result};
use crate::tensor::{Blob, DType, Element, Shape, TensorType};

const FLOAT: i32 = 1;
const FLOAT16: i32 = 10;
const DOUBLE: i32 = 11;
const BFLOAT16: i32 = 16;

/// The type that holds values of ONNX's type `code`.
pub fn dtype(code: i64) -> Result<DType> {
    Ok(match i32::try_from(code).unwrap_or(0) {
        FLOAT | FLOAT16 | DOUBLE | BFLOAT16 => DType::F32,
        2 => DType::U8,
        3 => DType::I8,
        5 => DType::I16,
        6 => DType::I32,
        7 => DType::I64,
        9 => DType::Bool,
        12 => DType::U32,
        13 => DType::U64,
        other => {
            let kind = match other {
                4 => "`uint16` values".to_owned(),
                8 => "strings".to_owned(),
                14 | 15 => "complex numbers".to_owned(),
                17..=20 | 23 | 24 => "floats of 8 bits or fewer".to_owned(),
                21 | 22 | 25 | 26 => "integers of fewer than 8 bits".to_owned(),
                _ => format!("values of type {code}"),
            };
            return Err(Error::new(format!("Avior does not compute with {kind}")));
        }
    })
}

pub fn shape(extents: &[i64]) -> Result<Shape> {
    if extents.len() > Shape::MAX_RANK {
        return Err(Error::new(format!("a tensor of rank {} has too many axes", extents.len())));
    }
    let sizes: Option<Vec<_>> = extents.iter().map(|&n| usize::try_from(n).ok()).collect();
    let shape = Shape(sizes.ok_or_else(|| Error::new(format!("{extents:?} is not a shape")))?);
    // An extent of 0 must not hide the others, which index arithmetic still multiplies.
    let reach = Shape(shape.iter().map(|&extent| extent.max(1)).collect());
    match reach.elements() > Shape::MAX_ELEMENTS {
        true => Err(Error::new(format!("a tensor of shape {shape} is too large"))),
        false => Ok(shape),
    }
}

/// The files beside a model that hold its larger tensors. Each is read once.
pub struct External<'a> {
    model: &'a Path,
    files: HashMap<PathBuf, Bytes>,
}

impl<'a> External<'a> {
    pub fn beside(model: &'a Path) -> Self {
        Self { model, files: HashMap::new() }
    }

    pub fn total_bytes(&self) -> usize {
        self.files.values().map(Bytes::len).sum()
    }

    pub fn constant(&mut self, stored: &Stored) -> Result<(TensorType, Blob)> {
        let dtype = dtype(stored.code.into())?;
        let ty = TensorType::new(Element::plain(dtype), shape(&stored.extents)?);
        let width = match stored.code {
            FLOAT16 | BFLOAT16 => 2,
            DOUBLE => 8,
            _ => dtype.bytes(),
        };
        let needed = ty.shape.elements() * width;
        let bytes = match stored.is_external {
            true => self.bytes(stored, needed)?,
            false if stored.raw.is_empty() => listed(stored, width),
            false => stored.raw.clone(),
        };
        if bytes.len() != needed {
            let (found, shape) = (bytes.len(), &ty.shape);
            return Err(Error::damaged(format!(
                "it has {found} bytes, and {shape} needs {needed}"
            )));
        }
        Ok((ty, Blob::new(widened(stored.code, bytes))))
    }

    fn bytes(&mut self, stored: &Stored, needed: usize) -> Result<Bytes> {
        let entry = |key| stored.external.iter().find(|own| own.key == key).map(|own| &*own.value);
        let number = |key, default: usize| {
            let bad = |_| Error::damaged(format!("the {key} of its external data is no number"));
            entry(key).map_or(Ok(default), |text| text.parse().map_err(bad))
        };
        let location = entry("location").unwrap_or_default();
        let (offset, length) = (number("offset", 0)?, number("length", needed)?);
        let file = self.file(location)?;
        match offset.checked_add(length).filter(|&end| end <= file.len()) {
            Some(end) => Ok(file.slice(offset..end)),
            None => Err(Error::damaged(format!("its values lie beyond the end of {location:?}"))),
        }
    }

    fn file(&mut self, location: &str) -> Result<&Bytes> {
        let path = self.confined(location)?;
        if !self.files.contains_key(&path) {
            let bytes = files::read(&path).map_err(|cause| {
                Error::new(format!("cannot read its values from {location:?}: {cause}"))
                    .help("keep that file beside the model, under the name that the exporter gave")
            })?;
            self.files.insert(path.clone(), bytes);
        }
        Ok(&self.files[&path])
    }

    /// A model from elsewhere must not copy the user's other files into its weights.
    fn confined(&self, location: &str) -> Result<PathBuf> {
        let written = PathBuf::from(location.replace('\\', "/"));
        let descends = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        // Download caches link a model and its data into another folder, both alike.
        let models = [files::identity(self.model), files::destination(self.model)];
        let is_inside = |path: &PathBuf| {
            models.iter().filter_map(|model| model.parent()).any(|home| path.starts_with(home))
        };
        let path = written.components().all(descends).then(|| files::beside(self.model, location));
        path.map(|path| files::destination(&path)).filter(is_inside).ok_or_else(|| {
            Error::new(format!("its values are in {location:?}, outside the model's folder"))
                .help("save the model again with its external data beside it")
        })
    }
}

/// The values of the typed lists, as raw bytes. Narrow types are listed as `i32`.
fn listed(stored: &Stored, width: usize) -> Bytes {
    let narrow = stored.narrow.iter().flat_map(|n| n.to_le_bytes().into_iter().take(width));
    let unsigned = stored.unsigned.iter().flat_map(|n| n.to_le_bytes().into_iter().take(width));
    let floats = stored.floats.iter().flat_map(|value| value.to_le_bytes());
    let doubles = stored.doubles.iter().flat_map(|value| value.to_le_bytes());
    let wide = stored.wide.iter().flat_map(|value| value.to_le_bytes());
    narrow.chain(unsigned).chain(floats).chain(doubles).chain(wide).collect()
}

fn widened(code: i32, bytes: Bytes) -> Bytes {
    fn each<const N: usize>(bytes: &[u8], value: fn([u8; N]) -> f32) -> Bytes {
        bytes.as_chunks().0.iter().flat_map(|&stored| value(stored).to_le_bytes()).collect()
    }
    match code {
        FLOAT16 => each(&bytes, |stored| half::f16::from_le_bytes(stored).to_f32()),
        BFLOAT16 => each(&bytes, |stored| half::bf16::from_le_bytes(stored).to_f32()),
        DOUBLE => each(&bytes, |stored| f64::from_le_bytes(stored) as f32),
        _ => bytes,
    }
}
