//! Finds a `dense` layer that regroups its input into rows which are not its samples.
//!
//! That has a defined result, and converters use it on purpose. In hand-written text it usually
//! means that the filter is of the wrong size.

use std::cell::LazyCell;
use std::collections::HashSet;

use super::Model;
use crate::db::Db;
use crate::diagnostics::{Place, Problem, grouped, rule};
use crate::ops::Op;
use crate::sema::Finding;
use crate::sema::scope::weights_files;
use crate::tensor::Contents;

rule!(REGROUPED_ROWS, "regrouped-rows", Warning);

impl Model {
    pub(super) fn regrouped_rows(self, db: &dyn Db) -> Vec<Finding> {
        let (expansion, graph) = (self.expansion(db), &self.expansion(db).graph);
        let imported = LazyCell::new(|| imported_operands(db, self));
        let findings = graph.nodes.iter().zip(&expansion.origins).filter_map(|(node, origin)| {
            let Op::Dense(dense) = &node.op else { return None };
            let [input, filter] = [0, 1].map(|operand| &graph[node.inputs[operand]]);
            let (shape, features) = (&input.ty.shape, filter.ty.shape.depth());
            let (rows, samples) = (shape.elements() / features, *shape.first()?);
            let operands = || format!("{shape}{}", filter.ty.shape);
            let is_meant = dense.keep_dims
                || [1, samples].contains(&rows)
                || filter.contents == Contents::Runtime
                || imported.contains(&operands());
            if is_meant {
                return None;
            }
            let sample = shape.elements() / samples;
            let message = format!(
                "weights for {} features split an input of shape {shape} into {} rows",
                grouped(features as u64),
                grouped(rows as u64)
            );
            let meant = match features == shape.depth() {
                true => "`keep_dims: true` applies them at each position".to_owned(),
                false => format!("if the rows are meant, `reshape` to [{rows}, {features}] first"),
            };
            let problem = Problem::new(&REGROUPED_ROWS, Place::Operand(1), message)
                .label(format!("each sample has {} values", grouped(sample as u64)))
                .help(format!("use weights of shape [units, {sample}]; {meant}"));
            Some(origin.locate(problem))
        });
        findings.collect()
    }
}

/// The shapes of the input and the filter, joined, of each `dense` that a weights file records as
/// imported.
fn imported_operands(db: &dyn Db, model: Model) -> HashSet<String> {
    let files = weights_files(db, model.id.file).into_iter();
    let origins = files.flat_map(|file| file.contents(db)).flat_map(|all| all.origins.values());
    let shapes = origins.filter_map(|origin| {
        let operands = origin.structure.strip_prefix("dense(")?.split_inclusive(']').take(2);
        operands.map(|operand| Some(&operand[operand.find('[')?..])).collect()
    });
    shapes.collect()
}
