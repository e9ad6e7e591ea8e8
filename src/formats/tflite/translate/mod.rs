//! Walks the operators of a subgraph in order, and makes nodes of them.
//!
//! Shapes are inferred on the way. What is computed from shapes becomes constants at once, since
//! later operators take it as their parameters.

mod control;
mod lists;
mod results;

use std::collections::{HashMap, HashSet};

use super::error::{Error, Result};
use super::operator::Operator;
use super::subgraph::Subgraph;
use super::{operators, remarks};
use crate::graph::{Builder, Graph, Node, TensorId};
use crate::ops::{Op, Reshape};
use crate::passes::control::{INNER_STEPS, MAX_REMARKS};
use crate::passes::shapes::ShapeFolder;
use crate::tensor::{Contents, Shape};

#[derive(Clone, Copy)]
pub enum Mode<'a> {
    Import,
    /// One node for each operator, with the shapes that the file records.
    AsStored,
    /// As Avior 0.1.0 imported: the same, with shape arithmetic folded. The function is given each
    /// operator as a foreign node, and says whether that version kept it so.
    FirstRelease(&'a dyn Fn(&Graph, &Node) -> bool),
}

/// What the graphs of one file share.
pub struct Translation<'a> {
    subgraphs: &'a [Subgraph],
    mode: Mode<'a>,
    steps_left: usize,
    /// How many subgraphs lie around the one at hand.
    depth: usize,
}

/// One graph being made.
struct Translator<'a, 't> {
    file: &'t mut Translation<'a>,
    graph: Graph,
    folder: ShapeFolder,
    /// The run-time tensors that have a value so far.
    computed: HashSet<TensorId>,
    /// By subgraph and tensor: the constants and states that all runs of an inlined subgraph share.
    shared: HashMap<(i64, TensorId), TensorId>,
    has_inlined: bool,
    lists: lists::Lists,
    /// The run-time tensors that an `ethos-u` operator has listed as its results so far.
    from_npu: HashSet<TensorId>,
}

/// One run of a subgraph.
struct Scope<'a> {
    subgraph: &'a Subgraph,
    /// Its number, if it is inlined. Otherwise its tensors are the graph's own.
    inlined: Option<i64>,
    /// The tensors of the graph that stand for others of the subgraph.
    values: HashMap<TensorId, TensorId>,
}

impl<'a> Translation<'a> {
    pub fn new(subgraphs: &'a [Subgraph], mode: Mode<'a>) -> Self {
        Self { subgraphs, mode, steps_left: INNER_STEPS, depth: 0 }
    }

    /// `subgraph` as a graph, whose inputs have the given `shapes` or else their own.
    pub fn graph(&mut self, subgraph: &Subgraph, shapes: &[Option<Shape>]) -> Result<Graph> {
        let mut graph = subgraph.graph.clone();
        if graph.inputs.iter().chain(&graph.outputs).any(|&id| subgraph.traits(id).is_list) {
            return Err(lists::unsupported("stay inside the model and its unrolled loops"));
        }
        for (&id, shape) in subgraph.graph.inputs.iter().zip(shapes) {
            shape.iter().for_each(|shape| graph[id].ty.shape = shape.clone());
        }
        let (folder, computed) = (ShapeFolder::new(&graph), graph.inputs.iter().copied().collect());
        let mut translator = Translator {
            file: self,
            graph,
            folder,
            computed,
            shared: HashMap::new(),
            has_inlined: false,
            lists: lists::Lists::default(),
            from_npu: HashSet::new(),
        };
        let mut scope = Scope { subgraph, inlined: None, values: HashMap::new() };
        for &input in &subgraph.graph.inputs {
            translator.value(&mut scope, input)?;
        }
        translator.run(&mut scope)?;
        translator.finish(&mut scope)
    }
}

impl Translator<'_, '_> {
    fn run(&mut self, scope: &mut Scope) -> Result<()> {
        for (index, stored) in scope.subgraph.operators.iter().enumerate() {
            let mut operator = stored.clone();
            for id in operator.inputs.iter_mut().flatten().chain(&mut operator.outputs) {
                *id = self.value(scope, *id)?;
            }
            self.check_order(&operator).map_err(|error| Error {
                message: format!("operator {index} {}", error.message),
                ..error
            })?;
            let place = || format!("operator {index} ({})", stored.code.name.escape_debug());
            self.operator(scope, stored, &operator).map_err(|error| error.at(place()))?;
            if operator.code.name == "ethos-u" {
                self.from_npu.extend(&operator.outputs);
            }
            self.computed.extend(operator.outputs);
            self.graph.remarks.truncate(MAX_REMARKS);
        }
        Ok(())
    }

    /// `operator` is `stored` on the graph's tensors.
    fn operator(
        &mut self,
        scope: &mut Scope,
        stored: &Operator,
        operator: &Operator,
    ) -> Result<()> {
        if matches!(operator.builtin_name(), "IF" | "WHILE") {
            return self.control(scope, stored, operator);
        }
        let mut tensors = stored.inputs.iter().flatten().chain(&stored.outputs);
        if tensors.any(|&id| scope.subgraph.traits(id).is_list) {
            return self.on_lists(scope, stored, operator);
        }
        match self.file.mode {
            Mode::Import => return self.import(scope, stored, operator),
            Mode::AsStored => self.graph.nodes.push(operators::as_stored(operator, &self.graph)),
            Mode::FirstRelease(was_foreign) => {
                let mut node = operators::foreign_node(operator, &self.graph);
                if !was_foreign(&self.graph, &node) {
                    node = operators::as_stored(operator, &self.graph);
                }
                self.folder.fold_or_push(&mut self.graph, node);
            }
        }
        Ok(())
    }

    /// The tensor of the graph that stands for `id` of the subgraph.
    fn value(&mut self, scope: &mut Scope, id: TensorId) -> Result<TensorId> {
        let tensor = &scope.subgraph.graph[id];
        if scope.subgraph.traits(id).is_handle {
            let message = format!("the `resource` {:?} is not just read and assigned", tensor.name);
            return Err(Error::new(message).help("use variables outside loops and branches"));
        }
        if let Some(&known) = scope.values.get(&id) {
            return Ok(known);
        }
        let Some(number) = scope.inlined else { return Ok(id) };
        let mut add = || self.graph.add_tensor(tensor.clone());
        let own = match tensor.contents {
            Contents::Runtime => add(),
            _ => *self.shared.entry((number, id)).or_insert_with(add),
        };
        scope.values.insert(id, own);
        Ok(own)
    }

    fn has_value(&self, id: TensorId) -> bool {
        self.graph[id].contents != Contents::Runtime || self.computed.contains(&id)
    }

    fn fault(&self, verb: &str, id: TensorId, cause: &str) -> Error {
        Error::damaged(format!("{verb} tensor {} ({:?}), {cause}", id.0, self.graph[id].name))
    }

    fn check_order(&self, operator: &Operator) -> Result<()> {
        let unread = match operator.code.name.as_str() {
            // An NPU run's scratch operands are bare memory.
            "ethos-u" => 0..4,
            // The result's own shape does instead.
            "RESHAPE" => 1..2,
            _ => 0..0,
        };
        let inputs = operator.inputs.iter().enumerate().filter(|(at, _)| !unread.contains(at));
        if let Some(id) = inputs.filter_map(|(_, id)| *id).find(|&id| !self.has_value(id)) {
            return Err(self.fault("reads", id, "which has no value yet"));
        }
        let mut written = HashSet::new();
        // Vela lists a concatenation with each NPU run that writes a part of it.
        let is_shared = |id| operator.code.name == "ethos-u" && self.from_npu.contains(&id);
        let is_rewritten = |&&id: &&TensorId| {
            self.graph[id].contents != Contents::State
                && (self.has_value(id) && !is_shared(id) || !written.insert(id))
        };
        match operator.outputs.iter().find(is_rewritten) {
            Some(&id) => Err(self.fault("writes", id, "which has a value already")),
            None => Ok(()),
        }
    }

    /// The values of the subgraph's outputs, once it has run.
    fn outputs(&mut self, scope: &mut Scope) -> Result<Vec<TensorId>> {
        let outputs = scope.subgraph.graph.outputs.iter().map(|&id| self.value(scope, id));
        let outputs: Vec<_> = outputs.collect::<Result<_>>()?;
        match outputs.iter().find(|&&id| !self.has_value(id)) {
            Some(&id) => Err(self.fault("the model returns", id, "which nothing computes")),
            None => Ok(outputs),
        }
    }

    fn finish(mut self, scope: &mut Scope) -> Result<Graph> {
        // An output keeps its own name even where it is only another tensor.
        let (values, mut copied) = (self.outputs(scope)?, HashSet::new());
        for (&own, value) in scope.subgraph.graph.outputs.iter().zip(values) {
            if own != value && copied.insert(own) {
                let (name, ty) = (self.graph[own].name.clone(), self.graph.ty(value).clone());
                let op = Op::Reshape(Reshape::to(&ty.shape));
                self.graph[own].ty = ty;
                self.graph.nodes.push(Node { name, op, inputs: vec![value], outputs: vec![own] });
            }
        }
        // What was computed only for its shape, or for a loop that is gone, is no layer of the user's.
        let has_remains = (self.has_inlined || self.folder.folded_count() > 0)
            && !matches!(self.file.mode, Mode::FirstRelease(_));
        let mut graph = if has_remains { self.graph.without_dead_nodes() } else { self.graph };
        if let operators @ 1.. = self.folder.folded_count() {
            graph.remarks.push(remarks::folded_shapes(operators, &graph));
        }
        Ok(graph)
    }
}
