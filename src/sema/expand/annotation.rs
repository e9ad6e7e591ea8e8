//! Annotations: where layers may run, what a model may cost, and what firmware calls its tensors.

use super::Expander;
use super::value::Value;
use crate::diagnostics::{Problem, alternatives, counted};
use crate::graph::{Signature, TensorId};
use crate::sema::Site;
use crate::sema::arguments::Call;
use crate::sema::resolve::ANNOTATION;
use crate::syntax::tree::{Annotation, Argument, Node, NodeId};

const POLICIES: [(&str, Option<&str>, Policy); 3] = [
    ("require", Some("npu"), Policy::RequireNpu),
    ("allow", Some("cpu"), Policy::AllowCpu),
    ("cpu", None, Policy::ForceCpu),
];
const MODEL_ONLY: [&str; 4] = ["budget", "interface", "metadata", super::filled::TRAINED];

const BYTE_UNITS: &[(&str, f64)] =
    &[("B", 1.0), ("bytes", 1.0), ("KiB", 1024.0), ("MiB", 1_048_576.0), ("kB", 1e3), ("MB", 1e6)];
const NANOSECOND_UNITS: &[(&str, f64)] = &[("us", 1e3), ("µs", 1e3), ("ms", 1e6), ("s", 1e9)];

/// What to do about a layer that cannot run on the NPU. The innermost annotation decides.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Policy {
    #[default]
    WarnOfCpu,
    RequireNpu,
    AllowCpu,
    /// On the CPU even if the NPU could run it.
    ForceCpu,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Budget {
    /// In bytes.
    pub sram: Option<Limit>,
    pub flash: Option<Limit>,
    /// In nanoseconds.
    pub latency: Option<Limit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    pub amount: u64,
    pub site: Site,
}

impl Expander<'_> {
    /// Sets the policy for the layers that follow, and reports annotations that do not belong here.
    pub(super) fn apply_policy(&mut self, annotations: &[Annotation], on_model: bool) {
        let item = self.frame.item;
        let mut earlier = None;
        for Annotation { name: node, arguments } in annotations {
            let name = item.text(*node);
            let problem = |message| Problem::new(&ANNOTATION, *node, message);
            let Some(&(_, word, policy)) = POLICIES.iter().find(|known| known.0 == name) else {
                if !MODEL_ONLY.contains(&name) {
                    let known = || POLICIES.iter().map(|known| known.0).chain(MODEL_ONLY);
                    let unknown = problem(format!("unknown annotation `{name}`"));
                    self.report(
                        unknown
                            .label(format!("expected {}", alternatives(known())))
                            .suggest(name, known()),
                    );
                } else if !on_model {
                    self.report(
                        problem(format!("`{name}` applies to a whole model"))
                            .help("move it above `model`"),
                    );
                }
                continue;
            };
            let is_word = |a: &Argument| a.name.is_none() && Some(item.text(a.value)) == word;
            if arguments.len() != usize::from(word.is_some()) || !arguments.iter().all(is_word) {
                let spelling = word.map_or(name.to_owned(), |word| format!("{name}({word})"));
                self.report(
                    problem(format!("`{name}` has the wrong arguments"))
                        .help(format!("write `#[{spelling}]`")),
                );
            } else if let Some(first) = earlier.replace(*node) {
                let twice = problem("two annotations say where this runs".to_owned());
                self.report(twice.related(first, "the first").help("keep one"));
            }
            self.context.policy = policy;
        }
    }

    pub(super) fn apply_model_annotations(&mut self, annotations: &[Annotation]) {
        for annotation in annotations {
            match self.frame.item.text(annotation.name) {
                "budget" => self.budget(annotation),
                "interface" => self.interface(annotation),
                "metadata" => self.metadata(annotation),
                _ => None,
            };
        }
    }

    /// The annotation's arguments, which must be named, in the order of `names`.
    fn named<const COUNT: usize>(
        &mut self,
        annotation: &Annotation,
        names: [&str; COUNT],
    ) -> Option<[Option<NodeId>; COUNT]> {
        let Annotation { name: callee, arguments } = annotation;
        let arranged = match arguments.iter().find(|argument| argument.name.is_none()) {
            Some(bare) => Err(Problem::new(&ANNOTATION, bare.value, "this argument has no name")
                .help(format!("name it {}", alternatives(names)))
                .into()),
            None => Call { item: self.frame.item, callee: *callee, arguments }.arrange(&names, 0),
        };
        arranged.map_err(|problem| self.report(*problem)).ok()?.try_into().ok()
    }

    fn budget(&mut self, annotation: &Annotation) -> Option<()> {
        let [sram, flash, latency] = self.named(annotation, ["sram", "flash", "latency"])?;
        let earlier = self.out.budget;
        self.out.budget = Budget {
            sram: sram.and_then(|node| self.limit(node, BYTE_UNITS)).or(earlier.sram),
            flash: flash.and_then(|node| self.limit(node, BYTE_UNITS)).or(earlier.flash),
            latency: latency
                .and_then(|node| self.limit(node, NANOSECOND_UNITS))
                .or(earlier.latency),
        };
        Some(())
    }

    fn limit(&mut self, node: NodeId, units: &[(&str, f64)]) -> Option<Limit> {
        let names = || units.iter().map(|unit| unit.0);
        let site = self.frame.id.at(node);
        let Node::Quantity { number, unit } = self.frame.item[node] else {
            return match self.evaluate(node) {
                Value::Integer(bytes @ 0..) if units == BYTE_UNITS => {
                    Some(Limit { amount: bytes as u64, site })
                }
                other => {
                    self.mismatch(&format!("a number and {}", alternatives(names())), &other, node)
                }
            };
        };
        let written = self.frame.item.text(unit);
        let Some((_, factor)) = units.iter().find(|known| known.0 == written) else {
            let problem = Problem::new(&ANNOTATION, unit, format!("unknown unit `{written}`"));
            self.report(
                problem
                    .label(format!("expected {}", alternatives(names())))
                    .suggest(written, names()),
            );
            return None;
        };
        let value = self.evaluate(number);
        Some(Limit { amount: (self.number(&value, number)? * factor).round() as u64, site })
    }

    fn interface(&mut self, annotation: &Annotation) -> Option<()> {
        let [inputs, outputs, signature, input_keys, output_keys] = self
            .named(annotation, ["inputs", "outputs", "signature", "input_keys", "output_keys"])?;
        let (input_ids, output_ids) =
            (self.out.graph.inputs.clone(), self.out.graph.outputs.clone());
        for (node, ids) in [(inputs, &input_ids), (outputs, &output_ids)] {
            for (name, &id) in self.names_for(node, ids)?.into_iter().zip(ids) {
                self.out.graph[id].name = name;
            }
        }
        let node = signature?;
        let value = self.evaluate(node);
        self.out.graph.signature = Some(Signature {
            name: self.text(&value, node)?,
            inputs: self.names_for(input_keys, &input_ids)?,
            outputs: self.names_for(output_keys, &output_ids)?,
        });
        Some(())
    }

    fn metadata(&mut self, annotation: &Annotation) -> Option<()> {
        let [Some(name), Some(bytes)] = self.named(annotation, ["key", "bytes"])? else {
            let problem =
                Problem::new(&ANNOTATION, annotation.name, "`metadata` lacks an argument");
            self.report(problem.help("write `#[metadata(key: \"…\", bytes: w.…)]`"));
            return None;
        };
        let (text, value) = (self.evaluate(name), self.evaluate(bytes));
        let (name, id) = (self.text(&text, name)?, self.tensor(&value, bytes)?);
        let Some(data) = self.out.graph[id].contents.data().cloned() else {
            return self.mismatch("a constant", &value, bytes);
        };
        self.out.graph.metadata.push((name, data));
        Some(())
    }

    /// One name for each of `tensors`: those listed at `node`, or else their own.
    fn names_for(&mut self, node: Option<NodeId>, tensors: &[TensorId]) -> Option<Vec<String>> {
        let Some(node) = node else {
            return Some(tensors.iter().map(|&id| self.out.graph[id].name.clone()).collect());
        };
        let value = self.evaluate(node);
        let names = self.each(&value, node, Self::text)?;
        if names.len() != tensors.len() && self.out.complete {
            let (found, expected) =
                (counted(names.len(), "name"), counted(tensors.len(), "tensor"));
            let problem = Problem::new(&ANNOTATION, node, format!("{found} for {expected}"));
            self.report(problem.help("give one name for each, in order"));
        }
        (names.len() == tensors.len()).then_some(names)
    }
}
