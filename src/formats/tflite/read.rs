//! From the bytes of a file to a graph.

use bytes::Bytes;

use super::error::{Error, Result};
use super::flatbuffer::{File, Scalar, Table};
use super::schema::{self, metadata, model, signature, tensor_map};
use super::subgraph::{Subgraph, each, read_code};
use super::tensors::{Buffers, read_buffer};
use super::translate::{Mode, Translation};
use super::{identify, remarks, state};
use crate::formats::input_shapes::{self, DeclaredInput, InputShape};
use crate::graph::{Graph, Node, Signature, TensorId};
use crate::passes;
use crate::tensor::{Blob, Shape};

/// Each signature is translated by itself, even where they share subgraphs.
const MAX_SIGNATURES: usize = 64;

/// Reads a model to compile it, or a compiled one to run it. Constants are views of `bytes`.
///
/// Every shape is inferred from those of the inputs. Every node is well typed, and reads only what
/// has a value by then; an operator that does not fit ours is [`Op::Foreign`](crate::ops::Op). The
/// file's further signatures become the graph's siblings.
pub fn read(bytes: impl Into<Bytes>, shapes: &[InputShape]) -> Result<Graph> {
    let package = Package::read(&bytes.into())?;
    if package.is_compiled() { package.stored() } else { package.imported(shapes) }
}

/// The first subgraph as firmware would run it: one node for each operator, the file's own shapes,
/// and its arena plan. Tensors keep their indices, so some may be unused.
pub fn read_as_stored(bytes: impl Into<Bytes>) -> Result<Graph> {
    Package::read(&bytes.into())?.stored()
}

/// The layers that Avior 0.1.0 read, by which the weights files of its imports name their entries.
#[cfg(feature = "cli")]
pub fn read_as_first_release(
    bytes: Bytes,
    was_foreign: &dyn Fn(&Graph, &Node) -> bool,
) -> Result<Graph> {
    let package = Package::read(&bytes)?;
    let mut translation = Translation::new(&package.subgraphs, Mode::FirstRelease(was_foreign));
    Ok(passes::run(translation.graph(&package.entry(0)?, &[])?, &[&passes::SKIP_STATE_COPIES]))
}

/// All that a file holds.
struct Package {
    subgraphs: Vec<Subgraph>,
    /// Each with the index of its subgraph.
    signatures: Vec<(usize, Signature)>,
    metadata: Vec<(String, Blob)>,
}

impl Package {
    fn read(bytes: &Bytes) -> Result<Self> {
        identify::require_tflite(bytes)?;
        let file = File::new(bytes);
        let root = file.root().map_err(|error| error.at("the header"))?;
        each(root, model::METADATA, "metadata", require_uncompressed)?;
        let buffers = each(root, model::BUFFERS, "buffer", |one| read_buffer(bytes, &file, one))?;
        let (buffers, codes) =
            (Buffers::new(buffers), each(root, model::CODES, "operator code", read_code)?);
        let tables = subgraph_tables(root).map_err(|error| error.at("the model"))?;
        let read = |(index, &table): (usize, &Table)| {
            let subgraph = Subgraph::read(&file, table, &buffers, &codes);
            subgraph
                .map_err(|e| if index == 0 { e } else { e.at(format_args!("subgraph {index}")) })
        };
        let subgraphs = tables.iter().enumerate().map(read).collect::<Result<Vec<_>>>()?;
        let signatures =
            each(root, model::SIGNATURES, "signature", |one| read_signature(one, &subgraphs))?;
        let metadata = each(root, model::METADATA, "metadata", |table| {
            let (name, data) = (table.string(metadata::NAME)?, table.scalar(metadata::BUFFER, 0)?);
            // Runtimes ignore an entry that points nowhere.
            Ok(buffers.get(data).ok().flatten().map(|data| (name, data.clone())))
        })?;
        let signatures = signatures.into_iter().flatten().collect();
        let mut package =
            Self { subgraphs, signatures, metadata: metadata.into_iter().flatten().collect() };
        package.apply_arena_plan()?;
        Ok(package)
    }

    fn is_compiled(&self) -> bool {
        let mut operators = self.subgraphs.iter().flat_map(|subgraph| &subgraph.operators);
        operators.any(|operator| operator.code.name == "ethos-u")
    }

    /// Takes the plan out of the metadata. An uncompiled model's may be stale, and is then ignored.
    fn apply_arena_plan(&mut self) -> Result<()> {
        let plans = self.metadata.extract_if(.., |(name, _)| name == schema::ARENA_PLAN);
        let Some((_, plan)) = plans.last() else { return Ok(()) };
        let is_compiled = self.is_compiled();
        let offsets = plan.get(12..).unwrap_or_default().chunks_exact(4);
        let tensors: Vec<_> =
            self.subgraphs.iter_mut().flat_map(|each| &mut each.graph.tensors).collect();
        let (found, needed) = (offsets.len(), tensors.len());
        if found == needed {
            for (tensor, offset) in tensors.into_iter().zip(offsets) {
                tensor.arena_offset = usize::try_from(i32::decode(offset)).ok();
            }
        } else if is_compiled {
            return Err(Error::damaged(format!(
                "the arena plan places {found} tensors of {needed}"
            )));
        }
        Ok(())
    }

    /// The subgraph `index`, with its variables as states.
    fn entry(&self, index: usize) -> Result<Subgraph> {
        let entry =
            state::resolve(index, &self.subgraphs).map_err(|error| error.at("the model"))?;
        if entry.graph.outputs.is_empty() { Err(Error::no_outputs()) } else { Ok(entry) }
    }

    fn first_signature(&self) -> Option<&(usize, Signature)> {
        self.signatures.iter().find(|(index, _)| *index == 0)
    }

    fn stored(self) -> Result<Graph> {
        let graph =
            Translation::new(&self.subgraphs, Mode::AsStored).graph(&self.entry(0)?, &[])?;
        let signature = self.first_signature().map(|(_, signature)| signature.clone());
        Ok(Graph { signature, metadata: self.metadata, ..graph })
    }

    /// The first subgraph, which is all that TensorFlow Lite Micro runs, and then each signature
    /// of another that has outputs.
    fn imported(self, given: &[InputShape]) -> Result<Graph> {
        let others =
            self.signatures.iter().filter(|(index, keys)| *index > 0 && !keys.outputs.is_empty());
        let first = (0, self.first_signature().map(|(_, signature)| signature));
        let entries: Vec<_> =
            [first].into_iter().chain(others.map(|(at, keys)| (*at, Some(keys)))).collect();
        if entries.len() > MAX_SIGNATURES {
            return Err(Error::new(format!("it has more than {MAX_SIGNATURES} signatures")));
        }
        let inputs =
            entries.iter().flat_map(|&(at, keys)| declared_inputs(&self.subgraphs[at], keys));
        let inputs: Vec<_> = inputs.collect();
        let shapes = input_shapes::assign(given, &inputs)?;
        let mut translation = Translation::new(&self.subgraphs, Mode::Import);
        let (mut graphs, mut start) = (Vec::new(), 0);
        for (index, signature) in entries {
            let own = start..start + self.subgraphs[index].graph.inputs.len();
            start = own.end;
            let graph = self.import(&mut translation, index, &inputs[own.clone()], &shapes[own])?;
            graphs.push(Graph {
                signature: signature.cloned(),
                metadata: self.metadata.clone(),
                ..graph
            });
        }
        let first = graphs.remove(0);
        Ok(Graph { siblings: graphs, ..first })
    }

    fn import(
        &self,
        translation: &mut Translation,
        index: usize,
        inputs: &[DeclaredInput],
        shapes: &[Option<Shape>],
    ) -> Result<Graph> {
        let entry = self.entry(index)?;
        let unsized_inputs = inputs.iter().zip(shapes).zip(&entry.graph.inputs);
        let unsized_inputs = unsized_inputs.filter(|((_, shape), _)| shape.is_none());
        let open = unsized_inputs
            .filter_map(|((input, _), &id)| remarks::open_axes(input, &entry.graph[id].ty.shape));
        let open: Vec<_> = open.collect();
        let mut graph = translation.graph(&entry, shapes).map_err(|error| match open.first() {
            Some(cause) => error.at(&cause.message).help("give its size with `--input-shape`"),
            None => error,
        })?;
        graph.remarks.splice(..0, open);
        graph.tensors.iter_mut().for_each(|tensor| tensor.arena_offset = None);
        let has_loop = entry.operators.iter().any(|operator| operator.builtin_name() == "WHILE");
        let later = if has_loop { passes::AFTER_UNROLLING } else { &[] };
        Ok(passes::run(graph, &[passes::AFTER_TFLITE, later].concat()))
    }
}

fn declared_inputs(subgraph: &Subgraph, signature: Option<&Signature>) -> Vec<DeclaredInput> {
    let input = |(position, &id): (usize, &TensorId)| {
        let (tensor, open_axes) = (&subgraph.graph[id], subgraph.traits(id).open_axes);
        let key = signature.map(|signature| signature.inputs[position].as_str());
        let short = tensor.name.trim_start_matches("serving_default_").trim_end_matches(":0");
        let extents = tensor.ty.shape.iter().enumerate();
        DeclaredInput {
            names: key.into_iter().chain([short, &tensor.name]).map(str::to_owned).collect(),
            extents: extents
                .map(|(axis, &extent)| (open_axes >> axis & 1 == 0).then_some(extent))
                .collect(),
        }
    };
    subgraph.graph.inputs.iter().enumerate().map(input).collect()
}

fn subgraph_tables(root: Table<'_>) -> Result<Vec<Table<'_>>> {
    let version = root.scalar(model::VERSION, 0u32)?;
    if version != schema::VERSION {
        let message = format!("its format is version {version}, not {}", schema::VERSION);
        return Err(Error::new(message).help("convert it again with a current converter"));
    }
    let tables = root.tables(model::SUBGRAPHS)?;
    if tables.is_empty() { Err(Error::damaged("it has no graph")) } else { Ok(tables) }
}

/// `None` unless its subgraph exists, and it has a key for each input and output of that.
fn read_signature(table: Table, subgraphs: &[Subgraph]) -> Result<Option<(usize, Signature)>> {
    let index = table.scalar(signature::SUBGRAPH, 0u32)? as usize;
    let Some(Subgraph { graph, .. }) = subgraphs.get(index) else { return Ok(None) };
    let keys = |slot, ids: &[TensorId]| -> Result<Option<Vec<String>>> {
        let entry = |entry: Table| {
            let tensor = entry.scalar(tensor_map::TENSOR, 0u32)?;
            Ok((TensorId(tensor as usize), entry.string(tensor_map::NAME)?))
        };
        let mut entries = each(table, slot, "key", entry)?;
        let mut take =
            |id: &TensorId| Some(entries.remove(entries.iter().position(|(own, _)| own == id)?).1);
        Ok(ids.iter().map(&mut take).collect())
    };
    let name = table.string(signature::KEY)?;
    let both =
        keys(signature::INPUTS, &graph.inputs)?.zip(keys(signature::OUTPUTS, &graph.outputs)?);
    Ok(both.map(|(inputs, outputs)| (index, Signature { name, inputs, outputs })))
}

fn require_uncompressed(table: Table) -> Result<()> {
    if table.string(metadata::NAME)? == schema::COMPRESSION {
        return Err(Error::new("the weights are compressed for TensorFlow Lite Micro")
            .help("pass the model from before that step; Avior compresses weights for the NPU"));
    }
    Ok(())
}
