//! The weights file: plain safetensors, in the layout that `docs/weights.md` describes.

use std::collections::{BTreeMap, HashMap};

use bytes::Bytes;
use safetensors::tensor::{Dtype, Metadata, TensorView};
use safetensors::{SafeTensorError, SafeTensors};
use serde::{Deserialize, Serialize};

use crate::tensor::{Blob, DType, Element, Quantization, Shape, TensorType};

const VERSION: u32 = 1;
/// All of ours is under one key, because the order of several would change from run to run.
const METADATA_KEY: &str = "avior";
const DAMAGED_HEADER: &str = "its `avior` metadata is damaged";
const QUANTIZATION_PARTS: [&str; 3] = ["scale", "zero_point", "axis"];

const DTYPES: [(DType, Dtype); 10] = [
    (DType::Bool, Dtype::BOOL),
    (DType::I8, Dtype::I8),
    (DType::U8, Dtype::U8),
    (DType::I16, Dtype::I16),
    (DType::I32, Dtype::I32),
    (DType::I64, Dtype::I64),
    (DType::U32, Dtype::U32),
    (DType::U64, Dtype::U64),
    (DType::F16, Dtype::F16),
    (DType::F32, Dtype::F32),
];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Weights {
    pub entries: BTreeMap<String, Entry>,
    /// Where `avior import` took each entry from, so that an update can find it again.
    pub origins: BTreeMap<String, Origin>,
    /// The structure of each imported layer that has no entry, by its place.
    pub keyless: BTreeMap<String, String>,
    /// What `avior quantize` measured, by the layer's name.
    pub losses: BTreeMap<String, Loss>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loss {
    /// The millionths of the output's error that rounding this layer causes.
    pub share_ppm: u32,
    /// The signal-to-noise ratio of its result.
    pub decibels: i32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    Tensor(TensorType, Blob),
    /// The scale and zero point of an activation.
    Quantization(Quantization),
    /// Why it cannot be used. That is an error only for a model that uses it.
    Unusable(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    /// Its position in the model, such as `operator 3, operand 1`.
    pub place: String,
    /// What stood there, without trained numbers. Retraining leaves it as it is.
    pub structure: String,
}

#[derive(Default, Serialize, Deserialize)]
struct Header {
    version: u32,
    #[serde(default)]
    origins: BTreeMap<String, Origin>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    keyless: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    losses: BTreeMap<String, Loss>,
}

impl Weights {
    /// Tensors share `file`'s bytes.
    pub fn read(file: &Bytes) -> Result<Self, String> {
        let (header_bytes, metadata) =
            SafeTensors::read_metadata(file).map_err(|error| explain(&error))?;
        let Header { origins, keyless, losses, .. } = read_header(&metadata)?;
        let data = file.slice(size_of::<u64>() + header_bytes..);
        let stored = metadata.tensors().into_iter().map(|(key, info)| {
            let (start, end) = info.data_offsets;
            let entry = match DTYPES.iter().find(|(_, theirs)| *theirs == info.dtype) {
                Some(&(dtype, _)) => {
                    let ty = TensorType::new(Element::plain(dtype), info.shape.clone());
                    Entry::Tensor(ty, Blob::new(data.slice(start..end)))
                }
                None => Entry::Unusable(format!("Avior has no element type {:?}", info.dtype)),
            };
            (key, entry)
        });
        let mut weights = Self { entries: stored.collect(), origins, keyless, losses };
        let keys = weights.entries.keys().filter_map(|key| key.strip_suffix(".zero_point"));
        for key in keys.map(str::to_owned).collect::<Vec<_>>() {
            weights.gather_quantization(key);
        }
        Ok(weights)
    }

    /// Whether `file` is cut short or garbled, as against whole but of a newer layout.
    pub fn is_damaged(file: &[u8]) -> bool {
        let Ok((_, metadata)) = SafeTensors::read_metadata(file) else { return true };
        read_header(&metadata).is_err_and(|cause| cause.starts_with(DAMAGED_HEADER))
    }

    /// Folds `key.scale`, `key.zero_point` and `key.axis` into the entry `key`.
    fn gather_quantization(&mut self, key: String) {
        if !self.entries.contains_key(&format!("{key}.scale")) {
            return;
        }
        let parts = QUANTIZATION_PARTS.map(|part| self.entries.remove(&format!("{key}.{part}")));
        let entry = match (quantization_from(parts), self.entries.remove(&key)) {
            (Err(reason), _) => Entry::Unusable(reason.to_owned()),
            (Ok(quantization), None) => Entry::Quantization(quantization),
            (Ok(quantization), Some(Entry::Tensor(mut ty, data))) if ty.dtype().is_integer() => {
                ty.element.quantization = Some(quantization);
                Entry::Tensor(ty, data)
            }
            (Ok(_), Some(_)) => Entry::Unusable("only whole numbers can have a scale".to_owned()),
        };
        self.entries.insert(key, entry);
    }

    pub fn write(&self) -> Result<Vec<u8>, String> {
        let mut stored: Vec<(String, DType, Shape, Bytes)> = Vec::new();
        for (key, entry) in &self.entries {
            let quantization = match entry {
                Entry::Tensor(ty, data) => {
                    stored.push((key.clone(), ty.dtype(), ty.shape.clone(), data.bytes().clone()));
                    ty.element.quantization.as_ref()
                }
                Entry::Quantization(quantization) => Some(quantization),
                Entry::Unusable(reason) => return Err(format!("`{key}` is unusable: {reason}")),
            };
            for (part, dtype, bytes) in quantization.map(quantization_parts).unwrap_or_default() {
                let shape = Shape::from([bytes.len() / dtype.bytes()]);
                stored.push((format!("{key}.{part}"), dtype, shape, bytes.into()));
            }
        }
        let views = stored.iter().map(|(key, dtype, shape, bytes)| {
            let theirs = DTYPES.iter().find(|(ours, _)| ours == dtype).map_or(Dtype::U8, |d| d.1);
            Ok((key, TensorView::new(theirs, shape.0.clone(), bytes)?))
        });
        let header = Header {
            version: VERSION,
            origins: self.origins.clone(),
            keyless: self.keyless.clone(),
            losses: self.losses.clone(),
        };
        let header = serde_json::to_string(&header).map_err(|error| error.to_string())?;
        let metadata = HashMap::from([(METADATA_KEY.to_owned(), header)]);
        views
            .collect::<Result<Vec<_>, SafeTensorError>>()
            .and_then(|views| safetensors::serialize(views, Some(metadata)))
            .map_err(|error| error.to_string())
    }

    /// The parts that can follow `prefix` in a path, in order and without repeats.
    pub fn children(&self, prefix: &str) -> Vec<&str> {
        let prefix = if prefix.is_empty() { String::new() } else { format!("{prefix}.") };
        let rests =
            self.entries.range(prefix.clone()..).map_while(|(k, _)| k.strip_prefix(&prefix));
        let mut parts: Vec<_> = rests.filter_map(|rest| rest.split('.').next()).collect();
        parts.sort_unstable();
        parts.dedup();
        parts
    }

    /// Whether `key` is an entry, or the start of the path to one.
    pub fn reaches(&self, key: &str) -> bool {
        let prefix = format!("{key}.");
        let next = self.entries.range(prefix.clone()..).next();
        self.entries.contains_key(key) || next.is_some_and(|(key, _)| key.starts_with(&prefix))
    }
}

fn explain(error: &SafeTensorError) -> String {
    format!("it is cut short, or is no safetensors file ({error})")
}

/// A file without our header was written by other tools, and follows version 1.
fn read_header(metadata: &Metadata) -> Result<Header, String> {
    let Some(text) = metadata.metadata().as_ref().and_then(|all| all.get(METADATA_KEY)) else {
        return Ok(Header::default());
    };
    let damaged = |error| format!("{DAMAGED_HEADER} ({error})");
    let header: serde_json::Value = serde_json::from_str(text).map_err(damaged)?;
    if let Some(version) = header["version"].as_u64().filter(|&found| found > VERSION.into()) {
        return Err(format!(
            "its layout is version {version}, and this Avior reads up to {VERSION}; upgrade Avior"
        ));
    }
    serde_json::from_value(header).map_err(damaged)
}

fn quantization_from(parts: [Option<Entry>; 3]) -> Result<Quantization, &'static str> {
    let whole = |part: &Option<Entry>| match part {
        Some(Entry::Tensor(ty, data)) if ty.dtype().is_integer() => {
            Some(ty.dtype().integers(data).collect::<Vec<_>>())
        }
        _ => None,
    };
    let [scales, zero_points, axis] = &parts;
    let scales = match scales {
        Some(Entry::Tensor(ty, data)) if ty.dtype().is_float() => ty.dtype().floats(data),
        _ => return Err("its `.scale` must be F32"),
    };
    let zero_points = whole(zero_points).ok_or("its `.zero_point` must hold whole numbers")?;
    let axis = match (axis, whole(axis).as_deref()) {
        (None, _) => 0,
        (_, Some(&[axis])) if axis >= 0 => axis as usize,
        _ => return Err("its `.axis` must be one whole number, not negative"),
    };
    Quantization::per_axis(scales.map(|scale| scale as f32).collect(), zero_points, axis)
        .ok_or("its `.scale` and `.zero_point` differ in length")
}

fn quantization_parts(quantization: &Quantization) -> Vec<(&'static str, DType, Vec<u8>)> {
    let [scale, zero_point, axis] = QUANTIZATION_PARTS;
    let zeros = quantization.zero_points();
    let zeros = if zeros.iter().all(|&zero| zero == zeros[0]) { &zeros[..1] } else { zeros };
    let mut parts = vec![
        (scale, DType::F32, quantization.scales().iter().flat_map(|s| s.to_le_bytes()).collect()),
        (zero_point, DType::I64, zeros.iter().flat_map(|zero| zero.to_le_bytes()).collect()),
    ];
    if let Some(index) = quantization.axis() {
        parts.push((axis, DType::I64, (index as i64).to_le_bytes().to_vec()));
    }
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> Weights {
        let quantization = Quantization::per_axis(vec![0.5, 0.25], vec![0], 1);
        let ty = TensorType::new(Element { dtype: DType::I8, quantization }, [1, 2]);
        let entries = [
            ("fc.filter", Entry::Tensor(ty, Blob::new(vec![1, 255]))),
            ("fc.out", Entry::Quantization(Quantization::per_tensor(0.1, -3))),
        ];
        Weights { entries: entries.map(|(k, e)| (k.to_owned(), e)).into(), ..Weights::default() }
    }

    #[test]
    fn reads_back_and_is_plain_safetensors() {
        let file = Bytes::from(sample().write().unwrap());
        assert_eq!(Weights::read(&file).unwrap(), sample());
        let plain = SafeTensors::deserialize(&file).unwrap();
        assert_eq!(plain.tensor("fc.out.scale").unwrap().data(), 0.1_f32.to_le_bytes());
    }

    #[test]
    fn refuses_every_truncation() {
        let file = Bytes::from(sample().write().unwrap());
        assert!((0..file.len()).all(|length| Weights::read(&file.slice(..length)).is_err()));
    }

    #[test]
    fn names_a_newer_layout() {
        let mut file = sample().write().unwrap();
        let at = file.windows(10).position(|bytes| bytes == br#"version\":"#).unwrap();
        file[at + 10] = b'7';
        assert!(Weights::read(&file.into()).unwrap_err().contains("version 7"));
    }
}
