//! IF and WHILE. One whose course is known when compiling is inlined; any other stays as it is.

use std::collections::HashMap;

use super::{Mode, Scope, Translator};
use crate::formats::tflite::error::{Error, Result};
use crate::formats::tflite::operator::Operator;
use crate::formats::tflite::subgraph::{Subgraph, subgraph_at};
use crate::graph::{Builder, TensorId};
use crate::ops::{Control, ControlKind, Op};
use crate::passes::control::{MAX_DEPTH, MAX_UNROLLED_NODES, decided};
use crate::tensor::Contents;

/// Unrolling leaves this many steps for the subgraphs that stay.
const RESERVED_STEPS: usize = 1 << 18;

impl<'a> Translator<'a, '_> {
    pub(super) fn control(
        &mut self,
        scope: &mut Scope,
        stored: &Operator,
        operator: &Operator,
    ) -> Result<()> {
        let kind =
            if operator.code.name == "IF" { ControlKind::Branch } else { ControlKind::Repeat };
        let numbers = [0, 1].map(|slot| operator.options.int(slot, 0));
        let inputs = operator.inputs.iter().copied().collect::<Option<Vec<_>>>();
        let is_state = |&id: &TensorId| self.graph[id].contents == Contents::State;
        let inputs = inputs.filter(|all| !all.is_empty() && !operator.outputs.iter().any(is_state));
        let inputs = inputs.ok_or_else(|| Error::damaged("its operands do not suit it"))?;
        if self.file.depth == MAX_DEPTH {
            return Err(Error::nested_too_deep(MAX_DEPTH));
        }
        let mark = self.mark();
        self.file.depth += 1;
        let results = self.inlined_or_kept(kind, numbers, &inputs);
        self.file.depth -= 1;
        let results = results?;

        let dtypes =
            |ids: &[TensorId]| ids.iter().map(|&id| self.graph[id].ty.dtype()).collect::<Vec<_>>();
        if dtypes(&results) != dtypes(&operator.outputs) {
            return Err(Error::damaged("its subgraphs give other results than it has"));
        }
        if let Mode::AsStored = self.file.mode {
            let node = self.graph.nodes.last_mut().expect("it was kept");
            node.outputs.clone_from(&operator.outputs);
            let bytes = |&id: &TensorId| self.graph[id].ty.bytes();
            let fits = results.iter().map(bytes).eq(operator.outputs.iter().map(bytes));
            return fits.then_some(()).ok_or_else(|| Error::new("its results change their shapes"));
        }
        let results = self.handed_over(&results, &operator.outputs)?;
        self.adopt(scope, stored, operator, results, mark, true)
    }

    fn inlined_or_kept(
        &mut self,
        kind: ControlKind,
        numbers: [i64; 2],
        inputs: &[TensorId],
    ) -> Result<Vec<TensorId>> {
        let mark = self.mark();
        let inlined = match (self.file.mode, kind) {
            (Mode::AsStored | Mode::FirstRelease(_), _) => None,
            (_, ControlKind::Repeat) => self.unrolled(numbers, inputs)?,
            (_, ControlKind::Branch) => {
                let chosen =
                    decided(&self.graph, &inputs[..1]).map(|holds| numbers[usize::from(!holds)]);
                chosen.map(|number| self.inline(number, &inputs[1..])).transpose()?
            }
        };
        self.has_inlined |= inlined.is_some();
        if let Some(results) = inlined {
            return Ok(results);
        }
        self.undo(mark);
        self.kept(kind, numbers, inputs)
    }

    /// `None` if the condition depends on run-time values, or the loop is too long.
    fn unrolled(
        &mut self,
        [condition, body]: [i64; 2],
        inputs: &[TensorId],
    ) -> Result<Option<Vec<TensorId>>> {
        let (mut values, steps) = (inputs.to_vec(), self.steps(condition)? + self.steps(body)?);
        while self.file.steps_left > RESERVED_STEPS + steps
            && self.graph.nodes.len() < MAX_UNROLLED_NODES
        {
            let flags = self.inline(condition, &values)?;
            match decided(&self.graph, &flags) {
                Some(true) => values = self.inline(body, &values)?,
                Some(false) => return Ok(Some(values)),
                None => break,
            }
        }
        Ok(None)
    }

    /// What it costs to visit a subgraph once.
    fn steps(&self, number: i64) -> Result<usize> {
        let Subgraph { graph, operators, .. } = subgraph_at(self.file.subgraphs, number)?;
        let operands = operators.iter().map(|each| 1 + each.inputs.len() + each.outputs.len());
        Ok(1 + graph.tensors.len()
            + graph.inputs.len()
            + graph.outputs.len()
            + operands.sum::<usize>())
    }

    pub(super) fn spend(&mut self, steps: usize) -> Result<()> {
        let left = self.file.steps_left.checked_sub(steps);
        self.file.steps_left = left.ok_or_else(Error::control_too_large)?;
        Ok(())
    }

    /// The subgraph `number`, which is about to be visited with these `arguments`.
    fn enter(&mut self, number: i64, arguments: &[TensorId]) -> Result<&'a Subgraph> {
        self.spend(self.steps(number)?)?;
        let subgraph = subgraph_at(self.file.subgraphs, number)?;
        let parameters = subgraph.graph.inputs.iter().map(|&id| subgraph.graph[id].ty.dtype());
        if !parameters.eq(arguments.iter().map(|&id| self.graph[id].ty.dtype())) {
            return Err(Error::damaged(format!("subgraph {number} takes other inputs")));
        }
        Ok(subgraph)
    }

    /// Runs a subgraph within the graph at hand, and gives its outputs.
    fn inline(&mut self, number: i64, arguments: &[TensorId]) -> Result<Vec<TensorId>> {
        let subgraph = self.enter(number, arguments)?;
        let mut scope = Scope { subgraph, inlined: Some(number), values: HashMap::new() };
        let parameters = subgraph.graph.inputs.iter().map(|&id| self.value(&mut scope, id));
        let parameters: Vec<_> = parameters.collect::<Result<_>>()?;
        let values = self.handed_over(arguments, &parameters)?;
        scope.values.extend(subgraph.graph.inputs.iter().copied().zip(values));
        let outputs = self.run(&mut scope).and_then(|()| self.outputs(&mut scope));
        outputs.map_err(|error| error.at(format_args!("subgraph {number}")))
    }

    /// The stored `values` with the elements of the tensors that the runtimes copy them to.
    pub(super) fn handed_over(
        &mut self,
        values: &[TensorId],
        targets: &[TensorId],
    ) -> Result<Vec<TensorId>> {
        let mut hand_over = |(&value, &target): (&TensorId, &TensorId)| {
            let (first, element) = (self.graph.nodes.len(), self.graph[target].ty.element.clone());
            let is_empty = self.graph[value].ty.bytes() == 0;
            let value =
                if is_empty { Ok(value) } else { self.graph.reinterpreted(value, &element) };
            for node in self.graph.nodes.split_off(first) {
                self.computed.extend(&node.outputs);
                self.folder.fold_or_push(&mut self.graph, node);
            }
            value.map_err(|problem| Error::new(problem.message))
        };
        values.iter().zip(targets).map(&mut hand_over).collect()
    }

    /// Appends a node that runs both subgraphs on the CPU.
    fn kept(
        &mut self,
        kind: ControlKind,
        numbers: [i64; 2],
        inputs: &[TensorId],
    ) -> Result<Vec<TensorId>> {
        let arguments = &inputs[usize::from(kind == ControlKind::Branch)..];
        let shapes: Vec<_> =
            arguments.iter().map(|&id| Some(self.graph[id].ty.shape.clone())).collect();
        let [first, second] = numbers.map(|number| {
            let subgraph = self.enter(number, arguments)?;
            let mut graph = self
                .file
                .graph(subgraph, &shapes)
                .map_err(|e| e.at(format_args!("subgraph {number}")))?;
            let is_compiled = graph.nodes.iter().any(|node| matches!(node.op, Op::EthosU(_)));
            if is_compiled || graph.states().next().is_some() {
                return Err(Error::new(format!("subgraph {number} keeps a state, or is compiled"))
                    .help("Avior needs both outside the loops and branches that stay on the CPU"));
            }
            self.graph.remarks.append(&mut graph.remarks);
            Ok(self.graph.add_subgraph(graph))
        });
        let op = Op::Control(Control { kind, subgraphs: [first?, second?] });
        let outputs = self.graph.apply_all(op, inputs).map_err(|problem| {
            Error::new(problem.message).help("Avior needs fixed shapes in loops and branches")
        })?;
        self.computed.extend(&outputs);
        Ok(outputs)
    }
}
