//! From a graph to the bytes of a file.

use std::collections::{BTreeSet, HashMap};

use super::builder::{Builder, Offset, Value};
use super::error::{Error, Result};
use super::export::Export;
use super::flatbuffer::Scalar;
use super::identify::IDENTIFIER;
use super::operator::{Code, Operator};
use super::options::{FieldKind, Options};
use super::schema::{self, buffer, code, metadata, model, operator, quantization};
use super::schema::{signature, subgraph, tensor, tensor_map};
use super::state;
use crate::graph::{Graph, Signature, Tensor, TensorId};
use crate::tensor::{Blob, Contents, Quantization, TensorType};

/// Writes a plain or compiled model. Unused tensors are left out and equal constants stored once.
pub fn write(graph: &Graph) -> Result<Vec<u8>> {
    let exports = state::export(graph)?;
    let mut writer = Writer::new(&exports)?;
    let root = writer.model(&exports)?;
    Ok(writer.file.finish(root, IDENTIFIER))
}

struct Writer {
    file: Builder,
    /// Those of the subgraph that is being written, in order.
    tensors: Vec<Tensor>,
    /// By [`TensorId`]: the index in `tensors`, or -1.
    indices: Vec<i32>,
    codes: Vec<Code>,
    buffers: Vec<Offset>,
    buffer_indices: HashMap<Blob, i32>,
}

impl Writer {
    fn new(exports: &[(&Graph, Export)]) -> Result<Self> {
        let sizes = exports.iter().map(|(graph, export)| {
            let operators = || export.operators.iter().chain(&export.setup);
            let tensors: Vec<_> =
                used(graph, operators()).map(|id| &export.tensors[id.0]).collect();
            let metadata = graph.metadata.iter().map(|(name, data)| 64 + name.len() + data.len());
            size_bound(&tensors, operators()) + metadata.sum::<usize>()
        });
        let size = sizes.sum();
        if size > i32::MAX as usize / 2 {
            return Err(Error::new(format!("it needs {size} bytes, and Avior writes up to 1 GiB")));
        }
        let mut writer = Self {
            file: Builder::with_capacity(size),
            tensors: Vec::new(),
            indices: Vec::new(),
            codes: Vec::new(),
            buffers: Vec::new(),
            buffer_indices: HashMap::new(),
        };
        // Buffer 0 is empty by convention, and stands for "no data".
        let empty = writer.file.table(&[]);
        writer.buffers.push(empty);
        Ok(writer)
    }

    /// Writes `operators` with the name and the ends of `graph`, and gives their tensors too.
    fn subgraph(
        &mut self,
        graph: &Graph,
        operators: &[Operator],
        export: &Export,
    ) -> Result<(Offset, Vec<Tensor>)> {
        let ids: Vec<_> = used(graph, operators.iter()).collect();
        self.indices = vec![-1; export.tensors.len()];
        (0..).zip(&ids).for_each(|(index, id)| self.indices[id.0] = index);
        self.tensors = ids.iter().map(|id| export.tensors[id.0].clone()).collect();
        let operators: Vec<_> = operators.iter().map(|operator| self.operator(operator)).collect();
        let tensors = std::mem::take(&mut self.tensors);
        let is_handle = |at| export.handles.values().any(|handle| Some(handle) == ids.get(at));
        let tables = tensors.iter().enumerate().map(|(at, t)| self.tensor(t, is_handle(at)));
        let tables = tables.collect::<Result<Vec<_>>>()?;
        let fields = [
            (subgraph::TENSORS, self.file.list(&tables)),
            (subgraph::INPUTS, self.tensor_list(&graph.inputs)),
            (subgraph::OUTPUTS, self.tensor_list(&graph.outputs)),
            (subgraph::OPERATORS, self.file.list(&operators)),
            (subgraph::NAME, self.file.string(graph.name.as_bytes())),
        ];
        Ok((self.file.table(&fields), tensors))
    }

    fn model(&mut self, exports: &[(&Graph, Export)]) -> Result<Offset> {
        let (graph, export) = &exports[0];
        let inner =
            exports[1..].iter().map(|(graph, own)| self.subgraph(graph, &own.operators, own));
        let inner = inner.collect::<Result<Vec<_>>>()?;
        // The main subgraph is written last, as the signature needs its indices.
        let setup = (!export.setup.is_empty())
            .then(|| self.subgraph(&Graph::default(), &export.setup, export))
            .transpose()?;
        let main = self.subgraph(graph, &export.operators, export)?;
        let (subgraphs, tensors): (Vec<_>, Vec<_>) =
            [main].into_iter().chain(setup).chain(inner).unzip();
        let tensors = tensors.concat();
        let codes = std::mem::take(&mut self.codes);
        let codes = codes.iter().map(|code| self.code(code)).collect::<Result<Vec<_>>>()?;
        let mut fields = vec![
            (model::VERSION, Value::Int(schema::VERSION as i32)),
            (model::CODES, self.file.list(&codes)),
            // Arm's and NXP's firmware copy it without looking whether it is there.
            (model::DESCRIPTION, self.file.string(b"Written by Avior")),
            (model::SUBGRAPHS, self.file.list(&subgraphs)),
        ];
        let is_planned = tensors.iter().any(|tensor| tensor.arena_offset.is_some());
        let plan = is_planned.then(|| arena_plan(subgraphs.len(), &tensors)).transpose()?;
        let others = graph.metadata.iter().map(|(name, data)| (name.as_str(), data));
        let others = others.filter(|(name, _)| *name != schema::ARENA_PLAN);
        let entries = plan.iter().map(|plan| (schema::ARENA_PLAN, plan)).chain(others);
        let entries: Vec<_> = entries.map(|(name, data)| self.metadata(name, data)).collect();
        if !entries.is_empty() {
            fields.push((model::METADATA, self.file.list(&entries)));
        }
        if let Some(signature) = &graph.signature {
            let signature = self.signature(signature, graph);
            fields.push((model::SIGNATURES, self.file.list(&[signature])));
        }
        let buffers = std::mem::take(&mut self.buffers);
        fields.push((model::BUFFERS, self.file.list(&buffers)));
        Ok(self.file.table(&fields))
    }

    fn code(&mut self, code: &Code) -> Result<Offset> {
        let number = code.number().ok_or_else(|| {
            Error::new(format!("TFLite has no builtin operator called {:?}", code.name))
                .help("correct the name, or add `custom: true`")
        })?;
        let mut fields = vec![
            (code::NARROW_BUILTIN, Value::Byte(number.clamp(0, 127) as u8)),
            (code::BUILTIN, Value::Int(number)),
        ];
        fields.extend((code.version != 1).then_some((code::VERSION, Value::Int(code.version))));
        fields.extend(code.custom.then(|| (code::CUSTOM, self.file.string(code.name.as_bytes()))));
        Ok(self.file.table(&fields))
    }

    fn operator(&mut self, operator: &Operator) -> Offset {
        let code = self.codes.iter().position(|code| *code == operator.code).unwrap_or_else(|| {
            self.codes.push(operator.code.clone());
            self.codes.len() - 1
        });
        let index = |id: &Option<TensorId>| id.map_or(-1, |id| self.indices[id.0]);
        let inputs: Vec<_> = operator.inputs.iter().map(index).collect();
        let mut fields = vec![
            (operator::INPUTS, self.file.ints(inputs)),
            (operator::OUTPUTS, self.tensor_list(&operator.outputs)),
        ];
        fields.extend((code != 0).then_some((operator::CODE, Value::Int(code as i32))));
        if operator.options.tag != 0 {
            fields.push((operator::OPTIONS_TAG, Value::Byte(operator.options.tag)));
            fields.push((operator::OPTIONS, Value::Offset(self.options(&operator.options))));
        }
        if !operator.custom_options.is_empty() {
            let options = self.file.vector(1, operator.custom_options.clone());
            fields.push((operator::CUSTOM_OPTIONS, options));
        }
        if !operator.intermediates.is_empty() {
            let first = self.tensors.len() as i32;
            self.tensors.extend(operator.intermediates.iter().map(|element| {
                Tensor::new("", TensorType::new(element.clone(), [0]), Contents::Runtime)
            }));
            fields
                .push((operator::INTERMEDIATES, self.file.ints(first..self.tensors.len() as i32)));
        }
        self.file.table(&fields)
    }

    fn options(&mut self, options: &Options) -> Offset {
        let fields = options.fields.iter().map(|field| {
            let value = match field.kind {
                FieldKind::Scalar(1) => Value::Byte(field.bytes[0]),
                FieldKind::Scalar(4) => Value::Int(i32::decode(&field.bytes)),
                FieldKind::Scalar(_) => Value::Long(i64::decode(&field.bytes)),
                FieldKind::Vector => self.file.vector(4, field.bytes.clone()),
                FieldKind::Text => self.file.string(&field.bytes),
            };
            (field.slot, value)
        });
        let fields: Vec<_> = fields.collect();
        self.file.table(&fields)
    }

    fn tensor(&mut self, tensor: &Tensor, is_handle: bool) -> Result<Offset> {
        let Tensor { name, ty, contents, .. } = tensor;
        let dtype = if is_handle { schema::RESOURCE } else { schema::type_code(ty.dtype()) };
        let mut fields = vec![
            (tensor::SHAPE, self.file.ints(ty.shape.iter().map(|&extent| extent as i32))),
            (tensor::TYPE, Value::Byte(dtype)),
        ];
        fields
            .extend((!name.is_empty()).then(|| (tensor::NAME, self.file.string(name.as_bytes()))));
        if let Some(quantization) = &ty.element.quantization {
            fields.push((tensor::QUANTIZATION, Value::Offset(self.quantization(quantization))));
        }
        match contents {
            Contents::Runtime => {}
            Contents::Constant(data) => fields.push((tensor::BUFFER, self.buffer(data))),
            Contents::State => fields.push((tensor::IS_VARIABLE, Value::Byte(1))),
            Contents::Placeholder => {
                return Err(Error::new(format!("the weights {name:?} have a shape but no values"))
                    .help("a sketch can be checked, but needs trained weights to be written"));
            }
        }
        Ok(self.file.table(&fields))
    }

    fn quantization(&mut self, parameters: &Quantization) -> Offset {
        let scales = parameters.scales().iter().flat_map(|scale| scale.to_le_bytes());
        let zero_points = parameters.zero_points().iter().flat_map(|zero| zero.to_le_bytes());
        let mut fields = vec![
            (quantization::SCALES, self.file.vector(4, scales.collect())),
            (quantization::ZERO_POINTS, self.file.vector(8, zero_points.collect())),
        ];
        let axis = parameters.axis().filter(|&axis| axis != 0);
        fields.extend(axis.map(|axis| (quantization::AXIS, Value::Int(axis as i32))));
        self.file.table(&fields)
    }

    fn metadata(&mut self, name: &str, data: &Blob) -> Offset {
        let name = self.file.string(name.as_bytes());
        let fields = [(metadata::NAME, name), (metadata::BUFFER, self.buffer(data))];
        self.file.table(&fields)
    }

    fn signature(&mut self, signature: &Signature, graph: &Graph) -> Offset {
        let mut keys = |keys: &[String], ids: &[TensorId]| {
            let entries = keys.iter().zip(ids).map(|(key, id)| {
                let (key, index) =
                    (self.file.string(key.as_bytes()), Value::Int(self.indices[id.0]));
                self.file.table(&[(tensor_map::NAME, key), (tensor_map::TENSOR, index)])
            });
            let entries: Vec<_> = entries.collect();
            self.file.list(&entries)
        };
        let fields = [
            (signature::INPUTS, keys(&signature.inputs, &graph.inputs)),
            (signature::OUTPUTS, keys(&signature.outputs, &graph.outputs)),
            (signature::KEY, self.file.string(signature.name.as_bytes())),
        ];
        self.file.table(&fields)
    }

    /// The index of the buffer that holds `data`.
    fn buffer(&mut self, data: &Blob) -> Value {
        if !self.buffer_indices.contains_key(data) {
            let vector = self.file.aligned_bytes(data);
            let table = self.file.table(&[(buffer::DATA, vector)]);
            self.buffer_indices.insert(data.clone(), self.buffers.len() as i32);
            self.buffers.push(table);
        }
        Value::Int(self.buffer_indices[data])
    }

    fn tensor_list(&mut self, ids: &[TensorId]) -> Value {
        let indices: Vec<_> = ids.iter().map(|id| self.indices[id.0]).collect();
        self.file.ints(indices)
    }
}

fn arena_plan(subgraphs: usize, tensors: &[Tensor]) -> Result<Blob> {
    let mut words = vec![0, subgraphs as i32, tensors.len() as i32];
    for Tensor { name, arena_offset, .. } in tensors {
        let too_far = |_| Error::new(format!("{name:?} lies more than 2 GiB into the arena"));
        words.push(arena_offset.map_or(Ok(-1), i32::try_from).map_err(too_far)?);
    }
    Ok(Blob::new(words.into_iter().flat_map(i32::to_le_bytes).collect::<Vec<_>>()))
}

/// The tensors that `operators` and the ends of `graph` refer to, each once and in order.
fn used<'a>(
    graph: &'a Graph,
    operators: impl Iterator<Item = &'a Operator>,
) -> impl Iterator<Item = TensorId> {
    let operands = operators.flat_map(|each| each.inputs.iter().flatten().chain(&each.outputs));
    BTreeSet::from_iter(operands.chain(&graph.inputs).chain(&graph.outputs).copied()).into_iter()
}

/// Enough for nearly any file, so that the builder need not grow and copy.
fn size_bound<'a>(tensors: &[&Tensor], operators: impl Iterator<Item = &'a Operator>) -> usize {
    let data: std::collections::HashSet<_> =
        tensors.iter().flat_map(|t| t.contents.data()).collect();
    let described = tensors.iter().map(|tensor| {
        let scales = tensor.ty.element.quantization.as_ref().map_or(0, |q| q.scales().len());
        192 + tensor.name.len() + 12 * scales
    });
    let operators = operators.map(|operator| 192 + operator.custom_options.len());
    1024 + data.iter().map(|data| data.len()).chain(described).chain(operators).sum::<usize>()
}
