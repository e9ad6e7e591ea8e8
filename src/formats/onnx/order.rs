//! Which nodes the outputs need, in which order, and whether Avior has their operators.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::operators::{self, Support};
use super::schema::Node;
use crate::formats::error::{Error, Result};

/// How many nodes a message names for one operator.
const NODES_NAMED: usize = 3;

/// The names that `node` reads, those that its branches take from outside included.
pub fn reads(node: &Node) -> Vec<&str> {
    let mut names: Vec<_> = node.inputs.iter().map(String::as_str).collect();
    for body in node.attributes.iter().filter_map(|attribute| attribute.body.as_deref()) {
        names.extend(body.nodes.iter().flat_map(reads));
        names.extend(body.outputs.iter().map(|output| output.name.as_str()));
    }
    names.retain(|name| !name.is_empty());
    names
}

/// The nodes that `outputs` depend on, each after those that it reads from. A file that is in
/// such an order, as the standard asks, keeps it.
pub fn needed<'a>(nodes: &'a [Node], outputs: &[&str]) -> Result<Vec<&'a Node>> {
    let mut writers = HashMap::new();
    for (index, node) in nodes.iter().enumerate() {
        for name in node.outputs.iter().filter(|name| !name.is_empty()) {
            if writers.insert(name.as_str(), index).is_some() {
                return Err(Error::damaged(format!("{name:?} has two sources")));
            }
        }
    }
    let writers_of = |names: &[&str]| -> Vec<usize> {
        names.iter().filter_map(|name| writers.get(name).copied()).collect()
    };
    let mut sources: Vec<Option<Vec<usize>>> = vec![None; nodes.len()];
    let mut pending = writers_of(outputs);
    while let Some(index) = pending.pop() {
        if sources[index].is_none() {
            pending.extend(&*sources[index].insert(writers_of(&reads(&nodes[index]))));
        }
    }
    let (mut ordered, mut is_met) = (Vec::new(), vec![false; nodes.len()]);
    for first in 0..nodes.len() {
        let mut path = vec![first];
        while let Some(&index) = path.last() {
            is_met[index] = true;
            match sources[index].as_mut().map(Vec::pop) {
                Some(Some(source)) if is_met[source] && sources[source].is_some() => {
                    let label = nodes[source].label();
                    return Err(Error::damaged(format!("{label:?} depends on its own result")));
                }
                Some(Some(source)) => path.push(source),
                finished => {
                    ordered.extend(finished.map(|_| &nodes[index]));
                    sources[index] = None;
                    path.pop();
                }
            }
        }
    }
    Ok(ordered)
}

/// Names every operator that Avior lacks, so that one attempt shows all the work. `inputs` are
/// the tensors that are known only at run time.
pub fn require_known<'a>(
    nodes: &[&'a Node],
    inputs: impl Iterator<Item = &'a str>,
    is_function: impl Fn(&Node) -> bool,
) -> Result<()> {
    let mut computed: HashSet<&str> = inputs.collect();
    let mut lacking: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for node in nodes {
        let is_computed = reads(node).iter().any(|name| computed.contains(name));
        if is_computed && !matches!(&*node.op, "Shape" | "Size") {
            computed.extend(node.outputs.iter().map(String::as_str));
        }
        let name = match operators::support(node) {
            _ if is_function(node) => continue,
            Support::Full => continue,
            // Whether a branch's results are constants shows only once it has been chosen.
            Support::Constants if !is_computed => continue,
            Support::Constants => format!("{} on computed values", full_name(node)),
            Support::None => full_name(node),
        };
        lacking.entry(name).or_default().push(node.label());
    }
    if lacking.is_empty() {
        return Ok(());
    }
    let listed = lacking.iter().map(|(name, labels)| {
        let shown: Vec<_> = labels.iter().take(NODES_NAMED).map(|l| format!("{l:?}")).collect();
        match labels.len() - shown.len() {
            0 => format!("{name} (in {})", shown.join(", ")),
            more => format!("{name} (in {} and {more} more)", shown.join(", ")),
        }
    });
    let plural = if lacking.len() == 1 { "" } else { "s" };
    let listed = listed.collect::<Vec<_>>().join(", ");
    Err(Error::new(format!("Avior lacks the ONNX operator{plural} {listed}")).help(CUT))
}

pub const CUT: &str =
    "`--outputs NAME…` ends the model at earlier tensors, and leaves the rest to the firmware";

pub fn full_name(node: &Node) -> String {
    match node.is_standard() {
        true => node.op.escape_debug().to_string(),
        false => format!("{}.{}", node.domain.escape_debug(), node.op.escape_debug()),
    }
}
