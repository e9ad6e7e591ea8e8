//! Runs a model's compile-time code (`fn` calls, loops, arithmetic), which leaves its typed graph.
//!
//! This walk is cheap and is repeated when the model or a `fn` that it calls changes. The work on
//! each layer is not: it goes through the queries of [`super::layer`].

mod annotation;
mod arithmetic;
mod attribute;
mod control;
mod expression;
pub mod filled;
mod operator;
mod origin;
mod part;
mod subgraph;
mod trained;
mod types;
mod value;
mod weights;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

pub use annotation::{Budget, Limit, Policy};
pub use origin::{Caller, Origin};
use value::{Value, WRONG_KIND};
pub use weights::MISSING_WEIGHT;

use super::resolve::{Resolution, resolve};
use super::{Finding, ItemId, Site};
use crate::db::{Db, SourceFile, WeightsFile};
use crate::diagnostics::{LIMIT_EXCEEDED, Problem};
use crate::graph::{Graph, Tensor, TensorId};
use crate::ops::Layer;
use crate::syntax::tree::{Function, Item, Node, NodeId, Parameter};
use crate::tensor::{Contents, Quantization};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Expansion {
    /// Lacks the layers that have no type. Whole only if the file has no errors.
    pub graph: Graph,
    /// For each node of the graph.
    pub origins: Vec<Origin>,
    /// For each node: its layer, if that passed the QNN checks.
    pub layers: Vec<Option<Arc<Layer>>>,
    /// Where each input, constant and state tensor is written.
    pub sources: HashMap<TensorId, Site>,
    /// What each local name stands for; in a `fn` or a loop, the first time round.
    pub locals: HashMap<Site, Local>,
    /// The names of the inputs and outputs in the text, which `#[interface]` does not change.
    pub input_names: Vec<String>,
    pub output_names: Vec<String>,
    /// The nodes whose readers were handed an equal, earlier tensor.
    pub cancelled: Vec<usize>,
    pub budget: Budget,
    /// Whether every value was computed. If not, an error says why.
    pub complete: bool,
    pub findings: Vec<Finding>,
}

/// The values of local names that the editor has a use for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Local {
    Tensor(TensorId),
    Path(WeightsFile, String),
    /// A description.
    Other(String),
}

#[salsa::tracked]
pub fn expand(db: &dyn Db, file: SourceFile, index: usize) -> Expansion {
    let Some(function) = super::source::item(db, file, index).and_then(Item::function) else {
        return Expansion::default();
    };
    let mut expander = Expander::new(db, ItemId { file, index });
    expander.function(function, true);
    expander.out
}

struct Expander<'db> {
    db: &'db dyn Db,
    frame: Frame<'db>,
    context: Context,
    out: Expansion,
    /// `None` while the `const` is being evaluated.
    constants: HashMap<ItemId, Option<Value>>,
    /// The tensors taken from weights files so far.
    loaded: HashMap<(WeightsFile, String), TensorId>,
    /// A mistake in a `fn` is one mistake, however often it is called.
    reported: HashSet<(Site, String)>,
    /// The scales and zero points taken from weights files so far.
    trained: HashSet<Quantization>,
    depth: usize,
    steps: usize,
    /// By the errors about paths in weights files.
    keys_walked: usize,
    /// A limit was hit; everything from then on is skipped.
    exhausted: bool,
}

/// The item being evaluated.
struct Frame<'db> {
    id: ItemId,
    item: &'db Item,
    names: &'db Resolution,
    locals: HashMap<NodeId, Value>,
}

impl<'db> Frame<'db> {
    fn new(db: &'db dyn Db, id: ItemId) -> Self {
        Self {
            id,
            item: id.syntax(db),
            names: resolve(db, id.file, id.index),
            locals: HashMap::new(),
        }
    }
}

/// What the enclosing `let`s, loops and calls hand down to a layer.
#[derive(Clone, Default)]
struct Context {
    /// The start of its name, such as `body.2.`.
    prefix: String,
    /// The value of the innermost `let`. A `fn` called there adds nothing to the prefix.
    named: Option<Site>,
    caller: Option<Arc<Caller>>,
    policy: Policy,
}

impl<'db> Expander<'db> {
    fn new(db: &'db dyn Db, id: ItemId) -> Self {
        Self {
            db,
            frame: Frame::new(db, id),
            context: Context::default(),
            out: Expansion { complete: true, ..Expansion::default() },
            constants: HashMap::new(),
            loaded: HashMap::new(),
            reported: HashSet::new(),
            trained: HashSet::new(),
            depth: 0,
            steps: 0,
            keys_walked: 0,
            exhausted: false,
        }
    }

    /// Expands a model, or a `fn` that is a subgraph.
    fn function(&mut self, function: &Function, is_model: bool) {
        let item = self.frame.item;
        self.out.graph.name = item.text(function.name).to_owned();
        self.out.complete = function.parameters.is_some();
        self.apply_policy(&item.annotations, is_model);
        for parameter in function.parameters.iter().flatten() {
            let input = self.input(parameter);
            self.define(parameter.name, input);
        }
        let result = self.evaluate(function.body);
        let site = match item[function.body] {
            Node::Block { result: Some(result), .. } => result,
            _ => function.name,
        };
        let results = match &result {
            Value::List(list) if !list.items.is_empty() => &list.items[..],
            single => std::slice::from_ref(single),
        };
        for result in results {
            let output = self.tensor(result, site);
            self.out.graph.outputs.extend(output);
        }
        self.make_names_unique();
        self.take_trained_values(&item.annotations);
        let graph = &self.out.graph;
        let names = |ids: &[TensorId]| ids.iter().map(|&id| graph[id].name.clone()).collect();
        (self.out.input_names, self.out.output_names) =
            (names(&graph.inputs), names(&graph.outputs));
        self.cancel_layout_pairs();
        self.apply_model_annotations(&item.annotations);
    }

    fn input(&mut self, parameter: &Parameter) -> Value {
        let name = self.frame.item.text(parameter.name);
        let Some(written) = parameter.ty else {
            let problem =
                Problem::new(&WRONG_KIND, parameter.name, format!("`{name}` has no type"));
            return self.fail(problem.help(format!("write `{name}: i8(0.5, 0)[1, 8, 8, 3]`, say")));
        };
        let value = self.evaluate(written);
        let Some(ty) = self.tensor_type(&value, written) else { return Value::Poison };
        let id = self.add_source(Tensor::new(name, ty, Contents::Runtime), parameter.name);
        self.out.graph.inputs.push(id);
        Value::Tensor(id)
    }

    fn define(&mut self, name: NodeId, value: Value) {
        let site = self.frame.id.at(name);
        if !self.out.locals.contains_key(&site) && value != Value::Poison {
            let local = match &value {
                Value::Tensor(id) => Local::Tensor(*id),
                Value::Path(file, key) => Local::Path(*file, key.to_string()),
                other => Local::Other(self.describe(other)),
            };
            self.out.locals.insert(site, local);
        }
        self.frame.locals.insert(name, value);
    }

    /// Adds a tensor that no layer computes.
    fn add_source(&mut self, tensor: Tensor, node: NodeId) -> TensorId {
        let id = self.out.graph.add_tensor(tensor);
        self.out.sources.insert(id, self.frame.id.at(node));
        id
    }

    /// Numbers the tensors that share a name, and names each layer after its first result.
    fn make_names_unique(&mut self) {
        let graph = &mut self.out.graph;
        let mut uses: HashMap<String, usize> = HashMap::with_capacity(graph.tensors.len());
        for tensor in &mut graph.tensors {
            while let Some(count) = uses.get_mut(&tensor.name) {
                *count += 1;
                tensor.name = format!("{}_{count}", tensor.name);
            }
            uses.insert(tensor.name.clone(), 1);
        }
        for node in &mut graph.nodes {
            if let Some(first) = node.outputs.first() {
                node.name.clone_from(&graph.tensors[first.0].name);
            }
        }
    }

    fn report(&mut self, problem: Problem<NodeId>) {
        let finding = problem.map_place(|node| self.frame.id.at(node));
        self.report_finding(Caller::explain(&self.context.caller, finding));
    }

    fn report_finding(&mut self, finding: Finding) {
        /// A loop can turn one mistake into endless different messages.
        const MAX_FINDINGS: usize = 500;
        if self.exhausted && *finding.rule != LIMIT_EXCEEDED {
            return;
        }
        let is_new = self.reported.insert((finding.place, finding.message.clone()));
        let is_first_error =
            || finding.is_error() && !self.out.findings.iter().any(Finding::is_error);
        if is_new && (self.out.findings.len() < MAX_FINDINGS || is_first_error()) {
            self.out.findings.push(finding);
        }
    }

    fn fail(&mut self, problem: Problem<NodeId>) -> Value {
        self.report(problem);
        self.poison()
    }

    /// The value of something whose error has been reported.
    fn poison(&mut self) -> Value {
        self.out.complete = false;
        Value::Poison
    }
}
