//! Short names for an imported model's tensors.
//!
//! A converter's name is a path of scopes and TensorFlow operations, often several joined by `;`.
//! The scopes that the model's author chose are kept. A layer without any is numbered by its kind.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use crate::formats::tosa::MODULE_PREFIX;
use crate::graph::{Graph, TensorId};
use crate::sema::builtins::{Builtin, word_named};
use crate::syntax::lexer::is_name;
use crate::tensor::Contents;

const MAX_LENGTH: usize = 24;
const MAX_SCOPE_LENGTH: usize = 12;

/// What frameworks call a layer or a scope that its author left unnamed, less any number.
const AUTOMATIC: &str = "activation add args average_pooling batch_normalization batchnorm bias \
    concat concatenate conv conv2d convolution dense depthwise_conv2d dropout flatten functional \
    global_average_pooling identity input inputs lambda leaky_re_lu max_pooling model mul multiply \
    output pad partitioned_call re_lu relu reshape sequential softmax split strided_slice sub \
    tf_op_layer tfl transpose truediv unknown zero_padding";

/// The weights file's name in the text.
pub const WEIGHTS: &str = "w";

/// A name for each tensor that is not a constant.
pub fn tensor_names(graph: &Graph) -> HashMap<TensorId, String> {
    let mut wanted: Vec<(TensorId, String)> = Vec::new();
    for (position, &id) in graph.inputs.iter().enumerate() {
        let key = graph.signature.as_ref().and_then(|signature| signature.inputs.get(position));
        let name = key.unwrap_or(&graph[id].name);
        let chosen = chosen_name(name.strip_prefix("serving_default_").unwrap_or(name));
        wanted.push((id, chosen.unwrap_or_else(|| "input".to_owned())));
    }
    let states = (0..graph.tensors.len()).map(TensorId);
    let states = states.filter(|&id| graph[id].contents == Contents::State);
    wanted.extend(states.map(|id| (id, "memory".to_owned())));
    for node in &graph.nodes {
        let stem = node.op.signature().stem;
        let module = node.name.strip_prefix(MODULE_PREFIX);
        let module =
            module.map(|path| if path.is_empty() { stem.to_owned() } else { module_name(path) });
        let name = |id| {
            module
                .clone()
                .or_else(|| chosen_name(&graph[id].name))
                .unwrap_or_else(|| stem.to_owned())
        };
        wanted.extend(node.outputs.iter().map(|&id| (id, name(id))));
    }
    number_repeats(wanted)
}

fn number_repeats(wanted: Vec<(TensorId, String)>) -> HashMap<TensorId, String> {
    let mut totals: HashMap<&str, usize> = HashMap::new();
    wanted.iter().for_each(|(_, name)| *totals.entry(name).or_default() += 1);
    let mut counts: HashMap<&str, usize> = HashMap::new();
    let mut taken = HashSet::new();
    let mut names = HashMap::new();
    for (id, stem) in &wanted {
        let mut name = stem.clone();
        let mut is_free = totals[stem.as_str()] == 1 && is_available(stem);
        while !is_free || !taken.insert(name.clone()) {
            let count = counts.entry(stem).or_default();
            *count += 1;
            let gap = if stem.ends_with(|c: char| c.is_ascii_digit()) { "_" } else { "" };
            name = format!("{stem}{gap}{count}");
            is_free = is_available(&name);
        }
        names.entry(*id).or_insert(name);
    }
    names
}

pub fn is_available(name: &str) -> bool {
    is_name(name) && name != WEIGHTS && Builtin::named(name).is_none() && word_named(name).is_none()
}

/// The path of a PyTorch module, less as many of its outer parts as make it too long.
fn module_name(mut path: &str) -> String {
    while let Some((_, inner)) = path.split_once(['.', '_']).filter(|_| path.len() > MAX_LENGTH) {
        path = inner;
    }
    let words = path.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let name = words.collect::<Vec<_>>().join("_").to_lowercase();
    // `number_repeats` numbers a keyword or a built-in's name.
    if is_name(&format!("{name}1")) { name } else { identifier(&format!("layer{name}"), "layer") }
}

/// The part of a converter's name that a person chose, if there is one and it is short.
fn chosen_name(name: &str) -> Option<String> {
    let path = name.split([';', ':']).next()?;
    let mut scopes: Vec<_> = path.split('/').collect();
    if scopes.len() > 2 || scopes.len() == 2 && !is_operation(scopes[1]) {
        scopes.remove(0);
    }
    // A long scope around several layers would be repeated five times on each of their lines.
    let block;
    if scopes[0].len() > MAX_SCOPE_LENGTH && scopes.get(1).is_some_and(|s| !is_operation(s)) {
        let stem = scopes[0].trim_end_matches(|c: char| c.is_ascii_digit());
        block = format!("block{}", &scopes[0][stem.len()..]);
        scopes[0] = &block;
    }
    let last = scopes.len() - 1;
    let is_chosen = |&(index, scope): &(usize, &str)| {
        !(is_automatic(scope) || index == last && is_operation(scope))
    };
    let scopes: Vec<_> = scopes.into_iter().enumerate().filter(is_chosen).map(|s| s.1).collect();
    let name = identifier(&scopes.join("_"), "");
    (1..=MAX_LENGTH).contains(&name.chars().count()).then_some(name)
}

/// TensorFlow's own operations are in camel case.
fn is_operation(scope: &str) -> bool {
    scope.starts_with(|c: char| c.is_ascii_uppercase())
}

pub fn is_automatic(scope: &str) -> bool {
    let scope = scope.to_lowercase();
    let scope = scope.strip_suffix("_int8").unwrap_or(&scope);
    let stem = scope.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
    let stem = stem.strip_suffix("2d").or(stem.strip_suffix("1d")).unwrap_or(stem);
    static STEMS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
        let words = AUTOMATIC.split_ascii_whitespace();
        words.flat_map(|word| [word, word.strip_suffix("2d").unwrap_or(word)]).collect()
    });
    stem.is_empty() || scope.contains('.') || STEMS.contains(stem)
}

/// `text` in snake case; `fallback` if that is no name.
pub fn identifier(text: &str, fallback: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let name = words.collect::<Vec<_>>().join("_").to_lowercase();
    if is_name(&name) && Builtin::named(&name).is_none() { name } else { fallback.to_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_only_what_an_author_chose() {
        let cases = [
            ("Net/expanded_conv_3/project/Relu6;Net/other/Conv2D", Some("block3_project")),
            ("model/stem/BiasAdd", Some("stem")),
            ("functional_1/activation_2/Relu;functional_1/conv2d_2/Conv2D", None),
            ("model/average_pooling2d/AvgPool", None),
            ("StatefulPartitionedCall:0", None),
            ("input_1_int8", None),
            ("mfcc", Some("mfcc")),
            ("a\"; let\n", Some("a")),
            ("", None),
        ];
        for (name, expected) in cases {
            assert_eq!(chosen_name(name).as_deref(), expected, "{name}");
        }
    }

    #[test]
    fn a_module_keeps_its_innermost_parts() {
        let paths = ["fc", "0.1", "backbone.features.12.block.0.conv", "relu", "?"];
        assert_eq!(
            paths.map(module_name),
            ["fc", "layer0_1", "features_12_block_0_conv", "relu", "layer"]
        );
    }

    #[test]
    fn numbers_avoid_reserved_and_taken_names() {
        let wanted = ["conv", "conv2", "conv", "w", "relu", "conv"].map(str::to_owned);
        let names = number_repeats((0..).map(TensorId).zip(wanted).collect());
        let names: Vec<_> = (0..6).map(|id| names[&TensorId(id)].as_str()).collect();
        assert_eq!(names, ["conv1", "conv2", "conv3", "w1", "relu1", "conv4"]);
    }
}
