//! Follows paths into weights files.

use super::Expander;
use super::value::{Value, WRONG_KIND};
use crate::db::WeightsFile;
use crate::diagnostics::{Place, Problem, alternatives, rule};
use crate::formats::weights::{Entry, Weights};
use crate::graph::{Tensor, TensorId};
use crate::ops::qnn;
use crate::ops::relation::check_size;
use crate::sema::scope::UNREADABLE_FILE;
use crate::syntax::lexer::is_name;
use crate::syntax::tree::{Node, NodeId};
use crate::tensor::{Contents, Quantization};

rule!(pub MISSING_WEIGHT, "missing-weight", Error);

/// How many of the parts that exist an error lists.
const LISTED: usize = 8;
/// Listing the parts and finding the nearest walks the file's keys. Once errors have walked this
/// many in all, further ones are reported without that help, so that the time stays linear.
const MAX_KEYS_WALKED: usize = 100_000;

impl<'db> Expander<'db> {
    pub(super) fn weights(&self, file: WeightsFile) -> Option<&'db Weights> {
        file.contents(self.db).as_ref().ok()
    }

    pub(super) fn is_tensor(&self, file: WeightsFile, key: &str) -> bool {
        let entry = self.weights(file).and_then(|weights| weights.entries.get(key));
        matches!(entry, Some(Entry::Tensor(..)))
    }

    pub(super) fn descend(
        &mut self,
        file: WeightsFile,
        key: &str,
        part: &str,
        node: NodeId,
    ) -> Option<Value> {
        let weights = self.weights(file)?;
        let longer = if key.is_empty() { part.to_owned() } else { format!("{key}.{part}") };
        if weights.reaches(&longer) {
            return Some(Value::Path(file, longer.into()));
        }
        let name = file.path(self.db).file_name().unwrap_or_default().display();
        let children = self.children(weights, key);
        let missing = Problem::new(&MISSING_WEIGHT, node, format!("`{name}` has no `{longer}`"));
        let mut problem = Problem { label: children.as_deref().map(what_follows), ..missing }
            .help("correct the path, or write `placeholder(type)` until the weights exist")
            .suggest(part, children.unwrap_or_default());
        // The part may have been computed, or may need quotes.
        let is_spelt = matches!(&self.frame.item[node], Node::Name(spelling) if spelling == part);
        problem.replacement = problem.replacement.filter(|meant| is_spelt && is_name(meant));
        Some(self.fail(problem))
    }

    /// The parts that can follow `key`, for an error. `None` past [`MAX_KEYS_WALKED`].
    fn children(&mut self, weights: &'db Weights, key: &str) -> Option<Vec<&'db str>> {
        (self.keys_walked < MAX_KEYS_WALKED).then(|| {
            self.keys_walked += weights.entries.len();
            weights.children(key)
        })
    }

    pub(super) fn load_tensor(
        &mut self,
        file: WeightsFile,
        key: &str,
        node: NodeId,
    ) -> Option<TensorId> {
        if let Some(&id) = self.loaded.get(&(file, key.to_owned())) {
            return Some(id);
        }
        let Entry::Tensor(ty, data) = self.entry(file, key, "a tensor", node)? else {
            let problem = Problem::new(&WRONG_KIND, node, format!("`{key}` is not a tensor"))
                .label("it holds only a scale and a zero point");
            self.fail(problem.help("use it in an element type, as in `i8(…)`"));
            return None;
        };
        if let Some(problem) = check_size(node, ty) {
            self.fail(problem);
            return None;
        }
        let mut ty = ty.clone();
        let stored = ty.element.quantization.take();
        ty.element.quantization =
            stored.map(|stored| self.trained_quantization(&stored, key, node));
        let problem = qnn::check_element(Place::Operator, &ty.element);
        if let Some(problem) = problem {
            self.report(
                problem.map_place(|_| node).note(format!("in `{key}` of the weights file")),
            );
        }
        let id = self.add_source(Tensor::new(key, ty, Contents::Constant(data.clone())), node);
        self.loaded.insert((file, key.to_owned()), id);
        Some(id)
    }

    pub(super) fn load_quantization(
        &mut self,
        file: WeightsFile,
        key: &str,
        node: NodeId,
    ) -> Option<Quantization> {
        let quantization = match self.entry(file, key, "a scale and a zero point", node)? {
            Entry::Quantization(quantization) => Some(quantization),
            Entry::Tensor(ty, _) => ty.element.quantization.as_ref(),
            Entry::Unusable(_) => None,
        };
        quantization.map(|stored| self.trained_quantization(stored, key, node)).or_else(|| {
            let problem = Problem::new(&MISSING_WEIGHT, node, format!("`{key}` is not quantized"));
            self.fail(
                problem.help(format!("store `{key}.scale` and `{key}.zero_point` beside it")),
            );
            None
        })
    }

    /// The usable entry at `key`, where `wanted` is expected.
    pub(super) fn entry(
        &mut self,
        file: WeightsFile,
        key: &str,
        wanted: &str,
        node: NodeId,
    ) -> Option<&'db Entry> {
        let weights = self.weights(file)?;
        let problem = match weights.entries.get(key) {
            Some(Entry::Unusable(cause)) => {
                Problem::new(&UNREADABLE_FILE, node, format!("cannot read `{key}`: {cause}"))
                    .help("write the weights file again with that corrected")
            }
            Some(entry) => return Some(entry),
            None => {
                let message = format!("expected {wanted}, found a group of weights");
                let label = self.children(weights, key).as_deref().map(what_follows);
                Problem { label, ..Problem::new(&MISSING_WEIGHT, node, message) }
                    .help("continue the path")
            }
        };
        self.fail(problem);
        None
    }
}

fn what_follows(children: &[&str]) -> String {
    match children.len() {
        0 => "the path cannot go on".to_owned(),
        1..=LISTED => format!("the path can go on with {}", alternatives(children)),
        count => format!("the path can go on with `{}` or {} others", children[0], count - 1),
    }
}
