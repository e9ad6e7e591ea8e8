//! Names for functions and for what is in them: from the source's module paths, or else from what
//! their layers are.

use std::collections::HashSet;

use super::step::{Action, Step};
use crate::import::names::{identifier, is_automatic, is_available};
use crate::ops::signature_named;

const MAX_LENGTH: usize = 24;
/// These say nothing about what a block is.
const MOVERS: [&str; 5] = ["pad", "reshape", "slice", "split", "transpose"];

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
    let layers = steps.iter().flat_map(Step::layers);
    let operators =
        Vec::from_iter(layers.map(|(_, layer)| layer.callee.trim_start_matches("integer_")));
    let has = |name| operators.contains(&name);
    let computing = operators.iter().copied().filter(|&it| it != "pad" && it != "rescale");
    let last = &steps[steps.len() - 1];
    let is_added_back = operators.last() == Some(&"add")
        && last.inputs.contains(steps[0].inputs.first().unwrap_or(&usize::MAX));
    let name = match Vec::from_iter(computing)[..] {
        _ if has("softmax") && has("rsqrt") => "transformer_block",
        _ if has("softmax") && (has("matmul") || has("dense")) => "attention",
        ["add", ..] if has("rsqrt") && !has("dense") => "add_and_norm",
        _ if has("rsqrt") && !has("dense") => "layer_norm",
        _ if has("logistic") && has("tanh") => "recurrent_cell",
        _ if has("split") && has("dense") && has("pack") => "batched_matmul",
        _ if is_added_back => "residual",
        ["conv2d", "depthwise_conv2d", "conv2d"] => "inverted_bottleneck",
        ["depthwise_conv2d", "conv2d"] => "separable_conv",
        ["conv2d", "logistic", "multiply"] => "conv_silu",
        ["mean", .., "multiply"] => "squeeze_excite",
        ["dense", "reshape", "transpose"] => "split_heads",
        _ => {
            return format!(
                "{}_block",
                stem(operators.iter().find(|it| !MOVERS.contains(it)).unwrap_or(&operators[0]))
            );
        }
    };
    name.to_owned()
}

fn stem(operator: &str) -> &str {
    signature_named(operator).map_or("parts", |signature| signature.stem)
}

/// What to call the result of a layer in a function, given its flat name in each instance: their
/// common last word, as `expand` for `block3_expand`, or else its operator's word.
pub fn local_stem(step: &Step, flat: &[&str]) -> Option<String> {
    let Action::Layer(layer) = &step.action else { return None };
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

/// The first word of all of `names`, if it is one and has a number, as `block3` does.
pub fn numbered_prefix<'a>(mut names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let first = names.next()?.split_once('_')?.0;
    let is_shared = names.all(|name| name.split('_').next() == Some(first));
    (is_shared && without_number(first) != first).then_some(first)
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
