//! Names for functions and for what is in them: from the source's module paths, or else from what
//! their layers are.

use std::collections::HashSet;

use super::idioms::{is_idiom, words};
use super::step::{Action, OperatorCall, Step};
use crate::import::names::{identifier, is_automatic, is_available};
use crate::ops::signature_named;

const MAX_LENGTH: usize = 24;

/// The scopes that the source's names of all layers among `steps` start with.
pub fn shared_scopes(steps: &[Step]) -> Vec<&str> {
    let paths = steps.iter().flat_map(Step::layers).map(|(_, layer)| {
        let path = layer.source.split(';').next().unwrap_or_default();
        let mut scopes = Vec::from_iter(path.split(['/', '.']));
        scopes.pop();
        scopes
    });
    let shared = paths.reduce(|mut shared, path| {
        shared.truncate(shared.iter().zip(&path).take_while(|(a, b)| a == b).count());
        shared
    });
    shared.unwrap_or_default()
}

pub fn without_number(name: &str) -> &str {
    name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_')
}

/// The names that would suit a function with these `instances`, the best first.
pub fn function_names(instances: &[&[Step]]) -> Vec<String> {
    let scopes = [instances[0], instances[instances.len() - 1]].map(shared_scopes);
    let [first, last] = scopes.each_ref().map(|scopes| {
        let named = scopes.iter().map(|scope| without_number(scope)).rfind(|it| !it.is_empty());
        named.filter(|name| !is_automatic(name)).map(|name| identifier(name, ""))
    });
    // A scope that holds every instance is the whole model's.
    let is_own = |name: &String| scopes[0] != scopes[1] && (1..=MAX_LENGTH).contains(&name.len());
    let module = first.filter(|name| Some(name) == last.as_ref()).filter(is_own);
    module.into_iter().chain([description(instances[0])]).collect()
}

fn description(steps: &[Step]) -> String {
    let (words, layers) = (words(steps), Vec::from_iter(steps.iter().flat_map(Step::layers)));
    let has =
        |name| words.contains(&name) || layers.iter().any(|(_, layer)| function(layer) == name);
    let (has_norm, has_softmax) =
        (has("rsqrt") || has("layer_norm"), has("softmax") || has("integer_softmax"));
    let is_added_back = words.last() == Some(&"add")
        && steps[steps.len() - 1].inputs.contains(steps[0].inputs.first().unwrap_or(&usize::MAX));
    let filters = Vec::from_iter(words.iter().copied().filter(|word| word.ends_with("conv2d")));
    let name = match words[..] {
        [only] if is_idiom(only) => only,
        _ if has_softmax && has_norm => "transformer_block",
        _ if has_softmax && (has("matmul") || has("dense")) => "attention",
        ["add", ..] if has_norm && !has("dense") => "add_and_norm",
        _ if has_norm && !has("dense") && filters.is_empty() => "layer_norm",
        [.., "add"] if has_norm && has("dense") => "dense_and_norm",
        _ if (has("logistic") || has("sigmoid")) && has("tanh") => "recurrent_cell",
        _ if has("split") && has("dense") && has("pack") => "batched_matmul",
        _ if is_added_back => "residual",
        [.., "add"] if filters.len() > 3 => "stage",
        _ if filters == ["conv2d", "depthwise_conv2d", "conv2d"] => "inverted_bottleneck",
        ["depthwise_conv2d", "conv2d"] | ["conv2d", "depthwise_conv2d"] => "separable_conv",
        ["conv2d", "logistic", "multiply"] => "conv_silu",
        ["mean", .., "multiply"] => "squeeze_excite",
        ["dense"] if has("transpose") => "split_heads",
        [first, second] => return format!("{}_{}", short(first), short(second)),
        [first, ..] => return format!("{}_block", short(first)),
        [] => return format!("{}_block", short(&layers[0].1.callee)),
    };
    name.to_owned()
}

/// The operator, or for a table the function that it is named after.
fn function(layer: &OperatorCall) -> &str {
    if layer.callee == "table" { without_number(&layer.name) } else { &layer.callee }
}

/// `conv` for `conv2d`.
fn short(word: &str) -> &str {
    word.trim_end_matches("_conv2d").trim_end_matches("2d")
}

fn stem(operator: &str) -> &str {
    signature_named(operator).map_or("parts", |signature| signature.stem)
}

/// What to call the result of a layer in a function, given its flat name in each instance: their
/// common last word, as `expand` for `block3_expand`, or else its operator's word.
pub fn local_stem(step: &Step, flat: &[&str]) -> Option<String> {
    let Action::Layer(layer) = &step.action else { return None };
    if layer.callee == "table" && flat.iter().all(|name| without_number(name) == function(layer)) {
        return Some(function(layer).to_owned());
    }
    let word = |name: &&str| Some(without_number(name).rsplit_once('_')?.1.to_owned());
    let words = HashSet::<_>::from_iter(flat.iter().map(word));
    // A numbered name, as `lstm_cell7`, is that of a scope around many layers.
    let has_namesakes = flat.iter().all(|name| without_number(name) != *name);
    let is_own = |word: &String| word.len() > 1 && !stem(&layer.callee).ends_with(word.as_str());
    let shared = (words.len() == 1 && !has_namesakes)
        .then(|| words.into_iter().flatten().find(is_own))
        .flatten();
    Some(shared.unwrap_or_else(|| stem(&layer.callee).to_owned()))
}

/// The longest start that a good part of `names` share and that ends in a number, as `block3` or
/// `layers_2_0` does, unless another of them lies beside it, as `layers_2_1_conv` would.
pub fn numbered_prefix<'a>(names: &[&'a str]) -> Option<&'a str> {
    let first_word = |name: &&'a str| without_number(name.split('_').next().unwrap_or_default());
    let has_words = |name: &&&str| without_number(name).contains('_');
    let sample = *names.iter().find(has_words)?;
    let kin = Vec::from_iter(names.iter().filter(|name| first_word(name) == first_word(&sample)));
    let is_shared = |prefix: &&str| {
        let rests = kin.iter().map(|name| name.strip_prefix(*prefix));
        rests.into_iter().all(|rest| rest.is_some_and(|it| it.is_empty() || it.starts_with('_')))
    };
    let starts = sample.rmatch_indices('_').map(|(at, _)| &sample[..at]);
    let mut numbered = starts.filter(|start| without_number(start) != *start);
    numbered.find(is_shared).filter(|_| 3 * kin.len() > names.len())
}

/// A name for each of `stems` that is not `taken`, and then is. Repeats are numbered.
pub fn allot(stems: &[String], taken: &mut HashSet<String>) -> Vec<String> {
    let mut counts = std::collections::HashMap::<&str, (usize, usize)>::new();
    stems.iter().for_each(|stem| counts.entry(stem).or_default().0 += 1);
    let names = stems.iter().map(|stem| {
        let (total, number) = counts.entry(stem).or_default();
        let mut name = if *total == 1 { stem.clone() } else { String::new() };
        while !is_available(&name) || !taken.insert(name.clone()) {
            *number += 1;
            name = format!("{stem}{number}");
        }
        name
    });
    names.collect()
}
