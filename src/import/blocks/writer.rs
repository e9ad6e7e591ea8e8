//! Writes the functions and the model's statements, and moves each key to where the text reads it.

use std::collections::{HashMap, HashSet};

use super::naming::{allot, function_names, local_stem, numbered_prefix};
use super::repeats::{calls, literal_columns};
use super::rescale;
use super::step::{Action, Argument, Body, Step, Term, Value};
use super::wrap::WIDTH;
use crate::formats::weights::Weights;
use crate::import::names::{WEIGHTS, is_available};
use crate::ops::SIGNATURES;

/// The parameter that holds a function's part of the weights file.
const PART: &str = "p";
/// Fewer equal calls in a row read better as they are.
const LEAST_ROUNDS: usize = 3;
/// These are written into the next layer's call, and get no name.
const NAMELESS: [&str; 3] = ["reshape", "transpose", rescale::NAME];

pub struct Writer<'a> {
    body: &'a Body,
    functions: Vec<Function<'a>>,
    /// Every name in the text so far.
    taken: HashSet<String>,
    readers: HashMap<Value, usize>,
}

struct Function<'a> {
    name: String,
    /// The first call, and the steps of every call.
    call: &'a Step,
    instances: Vec<&'a [Step]>,
    /// The name of each parameter, and the index of a literal that it stands for.
    parameters: Vec<(String, usize)>,
    /// How the body spells each literal: as it is, or by a parameter.
    literals: Vec<String>,
    /// The part of the keys that belongs to each step.
    parts: Vec<String>,
}

type Names = HashMap<Value, String>;

impl<'a> Writer<'a> {
    pub fn new(body: &'a Body, functions: usize, mut taken: HashSet<String>) -> Self {
        let functions =
            (0..functions).map(|index| Function::new(calls(&body.steps, index), &mut taken));
        let (functions, mut readers) = (functions.collect(), HashMap::new());
        let inputs = body.steps.iter().flat_map(Step::layers).flat_map(|(step, _)| &step.inputs);
        inputs.chain(&body.outputs).for_each(|&value| *readers.entry(value).or_default() += 1);
        Self { body, functions, taken, readers }
    }

    /// The definitions of the functions, and the model's statements.
    pub fn write(mut self, weights: &mut Weights) -> (String, String) {
        let definitions = (0..self.functions.len()).map(|index| self.define(index)).collect();
        let mut moves = Vec::new();
        let statements = self.statements(&mut moves);
        let (mut entries, mut origins) = (Vec::new(), Vec::new());
        for (old, new) in moves {
            entries.extend(weights.entries.remove(old).map(|entry| (new.clone(), entry)));
            origins.extend(weights.origins.remove(old).map(|origin| (new, origin)));
        }
        weights.entries.extend(entries);
        weights.origins.extend(origins);
        (definitions, statements)
    }

    fn define(&mut self, index: usize) -> String {
        let function = &self.functions[index];
        let (call, steps) = (function.call, function.instances[0]);
        // Which layers go nameless depends on the length of lines, and so on a first naming.
        let (_, nameless) = self.lines(function, &self.locals(function, &HashSet::new()), None);
        let names = self.locals(function, &nameless);
        let (lines, _) = self.lines(function, &names, Some(&nameless));
        let inputs = call.inputs.iter().map(|value| names[value].as_str());
        let literals = function.parameters.iter().map(|(name, _)| name.as_str());
        let parameters =
            Vec::from_iter(inputs.chain(has_keys(call).then_some(PART)).chain(literals));
        let text = format!("fn {}({}) {{\n{lines}}}\n\n", function.name, parameters.join(", "));
        self.functions[index].parts = steps.iter().map(|step| part_of(step, &names)).collect();
        text
    }

    /// Names for the inputs and results in a function. The `nameless` steps come last, so that they
    /// leave no gaps in the others' numbers.
    fn locals(&self, function: &Function<'_>, nameless: &HashSet<usize>) -> Names {
        let steps = function.instances[0];
        let mut wanted =
            Vec::from_iter(function.call.inputs.iter().map(|&it| (false, it, "x".to_owned())));
        for (at, step) in steps.iter().enumerate() {
            for (nth, &value) in step.results.iter().enumerate() {
                let flat =
                    function.instances.iter().map(|it| &self.body.names[it[at].results[nth]][..]);
                let stem = local_stem(step, &Vec::from_iter(flat));
                let stem = stem.unwrap_or_else(|| self.short_name(step).to_owned());
                wanted.push((nameless.contains(&at), value, stem));
            }
        }
        wanted.sort_by_key(|it| it.0);
        let parameters = function.parameters.iter().map(|(name, _)| name.clone());
        let functions = self.functions.iter().map(|it| it.name.clone());
        let mut taken = parameters.chain(functions).chain([PART.to_owned()]).collect();
        let stems = Vec::from_iter(wanted.iter().map(|it| it.2.clone()));
        wanted.iter().map(|it| it.1).zip(allot(&stems, &mut taken)).collect()
    }

    /// The last word of the name of the function that `step` calls.
    fn short_name(&self, step: &Step) -> &str {
        let Action::Call { function, .. } = step.action else { return "" };
        let name = super::naming::without_number(&self.functions[function].name);
        // `conv2` would pass for one convolution.
        let is_apt =
            |word: &&str| is_available(word) && !SIGNATURES.iter().any(|it| it.stem == *word);
        name.rsplit('_').next().filter(is_apt).unwrap_or("block")
    }

    /// A function's body, and its nameless steps: those `given`, or else all that fit.
    fn lines(
        &self,
        function: &Function<'_>,
        names: &Names,
        given: Option<&HashSet<usize>>,
    ) -> (String, HashSet<usize>) {
        let (steps, results) = (function.instances[0], &function.call.results);
        let (mut calls, mut nameless) = (Vec::<(usize, String)>::new(), HashSet::new());
        let mut literals = &function.literals[..];
        for (at, step) in steps.iter().enumerate() {
            let own = literals.split_off(..step.literals().len()).unwrap_or_default();
            let part = format!("{PART}.{}", part_of(step, names));
            let mut inputs = Vec::from_iter(step.inputs.iter().map(|value| names[value].clone()));
            let mut text = self.call(step, &inputs, Some(&part), own);
            if let Some(input) = at.checked_sub(1).and_then(|it| self.nests_in(&steps[it], step)) {
                inputs[input].clone_from(&calls[calls.len() - 1].1);
                let nested = self.call(step, &inputs, Some(&part), own);
                let fits = || statement(step, names, &nested).trim_end().len() <= WIDTH;
                if given.map_or_else(fits, |given| given.contains(&(at - 1))) {
                    nameless.extend(calls.pop().map(|(at, _)| at));
                    text = nested;
                }
            }
            calls.push((at, text));
        }
        let last = calls.pop_if(|(at, _)| steps[*at].results == *results).map(|(_, text)| text);
        let lines = calls.iter().map(|(at, text)| statement(&steps[*at], names, text));
        let result = last.unwrap_or_else(|| grouped(results, names));
        (format!("{}    {result}\n", String::from_iter(lines)), nameless)
    }

    /// Which input of `outer` the step before it can be written as. No constant may come first,
    /// since the tensors would then be made in another order.
    fn nests_in(&self, inner: &Step, outer: &Step) -> Option<usize> {
        let Action::Layer(first) = &inner.action else { return None };
        let input = outer.inputs.iter().position(|value| inner.results == [*value])?;
        let is_only =
            NAMELESS.contains(&&first.callee[..]) && self.readers[&outer.inputs[input]] == 1;
        let leads = match &outer.action {
            Action::Layer(it) => {
                it.arguments[..input].iter().all(|it| matches!(it.term, Term::Input))
            }
            Action::Call { .. } => true,
        };
        (is_only && leads).then_some(input)
    }

    /// The call of `step`. Its keys lie under the path `part`, or else stay where they are.
    fn call(
        &self,
        step: &Step,
        inputs: &[String],
        part: Option<&str>,
        literals: &[String],
    ) -> String {
        let (callee, arguments): (_, Vec<_>) = match &step.action {
            Action::Call { function, .. } => {
                let Function { name, parameters, .. } = &self.functions[*function];
                let part = part.filter(|_| has_keys(step)).map(str::to_owned);
                let named =
                    parameters.iter().map(|(name, at)| format!("{name}: {}", literals[*at]));
                (name, inputs.iter().cloned().chain(part).chain(named).collect())
            }
            Action::Layer(layer) => {
                let (mut inputs, mut literals) = (inputs.iter(), literals.iter());
                let arguments =
                    layer.arguments.iter().filter_map(|Argument { before, term, after }| {
                        let text = match (term, part) {
                            (Term::Input, _) => inputs.next()?.clone(),
                            (Term::Key(key), Some(part)) => format!("{part}.{}", role(key)),
                            (Term::Part { .. }, Some(part)) => part.to_owned(),
                            (Term::Key(key) | Term::Part { name: key, .. }, None) => {
                                format!("{WEIGHTS}.{key}")
                            }
                            (Term::Fixed(text), _) => text.clone(),
                            (Term::Literal { default, .. }, _) => {
                                literals.next().filter(|&text| Some(&text[..]) != *default)?.clone()
                            }
                        };
                        Some(format!("{before}{text}{after}"))
                    });
                (&layer.callee, arguments.collect())
            }
        };
        format!("{callee}({})", arguments.join(", "))
    }

    fn statements(&mut self, moves: &mut Vec<(&'a str, String)>) -> String {
        let body = self.body;
        let rows = Vec::from_iter(body.steps.chunk_by(|a, b| self.continues(a, b)));
        let rows = rows
            .into_iter()
            .flat_map(|row| row.chunks(if row.len() < LEAST_ROUNDS { 1 } else { row.len() }));
        let rows = Vec::from_iter(rows);
        let names = self.model_names(&rows);
        let mut lines = Vec::<(&Step, String)>::new();
        for row in rows {
            let (step, last) = (&row[0], &row[row.len() - 1]);
            let literals = Vec::from_iter(step.literals().into_iter().map(|it| it.0.to_owned()));
            let mut inputs = Vec::from_iter(step.inputs.iter().map(|value| names[value].clone()));
            let key = part_of(last, &names);
            if row.len() > 1 {
                (0..).zip(row).for_each(|(i, it)| self.move_keys(it, &format!("{key}.{i}"), moves));
                let part = format!("{WEIGHTS}.{key}[i]");
                let call = self.call(step, &["x".to_owned()], Some(&part), &literals);
                let (rounds, first) = (row.len(), &inputs[0]);
                let text =
                    format!("for i in 0..{rounds} from x = {first} {{\n        {call}\n    }}");
                lines.push((last, text));
                continue;
            }
            let part = matches!(step.action, Action::Call { .. }).then(|| {
                self.move_keys(step, &key, moves);
                format!("{WEIGHTS}.{key}")
            });
            let mut text = self.call(step, &inputs, part.as_deref(), &literals);
            if let Some((inner, inner_text)) = lines.last()
                && let Some(input) = self.nests_in(inner, step)
            {
                inputs[input].clone_from(inner_text);
                let nested = self.call(step, &inputs, part.as_deref(), &literals);
                if statement(step, &names, &nested).trim_end().len() <= WIDTH {
                    lines.pop();
                    text = nested;
                }
            }
            lines.push((step, text));
        }
        lines.iter().map(|(step, text)| statement(step, &names, text)).collect()
    }

    /// Whether `next` can be the round of a loop that follows `step`.
    fn continues(&self, step: &Step, next: &Step) -> bool {
        let literals =
            |step: &Step| Vec::from_iter(step.literals().into_iter().map(|it| it.0.to_owned()));
        let uses = || {
            next.layers()
                .iter()
                .flat_map(|it| &it.0.inputs)
                .filter(|it| step.results == [**it])
                .count()
        };
        matches!(step.action, Action::Call { .. })
            && step.pattern() == next.pattern()
            && next.inputs.len() == 1
            && next.inputs == step.results
            && self.readers[&next.inputs[0]] == uses()
            && literals(step) == literals(next)
    }

    /// Layers and the model's outputs keep their flat names. Calls and loops get new ones.
    fn model_names(&mut self, rows: &[&[Step]]) -> Names {
        let body = self.body;
        let mut names: Names = (0..).zip(body.names.iter().cloned()).collect();
        let mut wanted = Vec::new();
        for row in rows.iter().filter(|row| matches!(row[0].action, Action::Call { .. })) {
            let inner =
                Vec::from_iter(row.iter().flat_map(Step::layers).flat_map(|it| &it.0.results));
            let inner = Vec::from_iter(inner.into_iter().map(|&value| &body.names[value][..]));
            let prefix = numbered_prefix(&inner);
            // A name that only the call's own layers had is free again.
            if let Some(own) = prefix.filter(|prefix| inner.contains(prefix))
                && !row[0].results.iter().any(|it| body.outputs.contains(it))
            {
                self.taken.remove(own);
            }
            let stem = match (prefix, row.len()) {
                (Some(prefix), _) if !self.taken.contains(prefix) => prefix,
                (_, 1) => self.short_name(&row[0]),
                _ => "blocks",
            };
            let results = row[row.len() - 1].results.iter().filter(|it| !body.outputs.contains(it));
            wanted.extend(results.map(|&value| (value, stem.to_owned())));
        }
        let (values, stems): (Vec<_>, Vec<_>) = wanted.into_iter().unzip();
        names.extend(values.into_iter().zip(allot(&stems, &mut self.taken)));
        names
    }

    fn move_keys(&self, step: &'a Step, part: &str, moves: &mut Vec<(&'a str, String)>) {
        match &step.action {
            Action::Layer(layer) => {
                let keys = layer.arguments.iter().flat_map(|argument| argument.term.keys());
                moves.extend(keys.map(|key| (key.as_str(), format!("{part}.{}", role(key)))));
            }
            Action::Call { function, steps } => {
                for (step, own) in steps.iter().zip(&self.functions[*function].parts) {
                    self.move_keys(step, &format!("{part}.{own}"), moves);
                }
            }
        }
    }
}

impl<'a> Function<'a> {
    fn new(calls: Vec<&'a Step>, taken: &mut HashSet<String>) -> Self {
        let instances = Vec::from_iter(calls.iter().filter_map(|call| match &call.action {
            Action::Call { steps, .. } => Some(&steps[..]),
            Action::Layer(_) => None,
        }));
        let mut suited = function_names(&instances);
        let best = suited.iter().position(|name| !taken.contains(name)).unwrap_or(suited.len() - 1);
        let name = allot(&[suited.swap_remove(best)], taken).remove(0);
        let (columns, arguments) = (literal_columns(&instances), calls[0].literals());
        let mut varying: Vec<usize> = Vec::new();
        for (at, column) in columns.iter().enumerate() {
            if column.iter().any(|it| *it != column[0])
                && varying.iter().all(|&it| columns[it] != *column)
            {
                varying.push(at);
            }
        }
        let label = |&at: &usize| match arguments[at].1.before.split_once(':') {
            Some((label, _)) => label.to_owned(),
            None => role(arguments[at].0).to_owned(),
        };
        let names = allot(&Vec::from_iter(varying.iter().map(label)), &mut HashSet::new());
        let parameters = Vec::from_iter(names.into_iter().zip(varying));
        let literals = columns.iter().map(|column| {
            let parameter = parameters.iter().find(|(_, at)| columns[*at] == *column);
            parameter.map_or(column[0], |(name, _)| name).to_owned()
        });
        let literals = literals.collect();
        Self { name, call: calls[0], instances, parameters, literals, parts: Vec::new() }
    }
}

fn has_keys(step: &Step) -> bool {
    let mut arguments = step.layers().into_iter().flat_map(|(_, layer)| &layer.arguments);
    arguments.any(|argument| !argument.term.keys().is_empty())
}

/// `filter` for `conv1.filter`.
fn role(key: &str) -> &str {
    key.rsplit('.').next().unwrap_or(key)
}

fn part_of(step: &Step, names: &Names) -> String {
    names[&step.results[0]].clone()
}

fn grouped(values: &[Value], names: &Names) -> String {
    let all = Vec::from_iter(values.iter().map(|value| names[value].as_str())).join(", ");
    if values.len() == 1 { all } else { format!("({all})") }
}

fn statement(step: &Step, names: &Names, value: &str) -> String {
    format!("    let {} = {value};\n", grouped(&step.results, names))
}
