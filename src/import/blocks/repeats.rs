//! Finds the runs of steps that repeat, and turns each into calls of one function.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use super::idioms;
use super::naming::shared_scopes;
use super::step::{Action, Body, Step, Value};

/// A `fn` with a wider interface is harder to read than its layers.
const MAX_INPUTS: usize = 3;
const MAX_RESULTS: usize = 2;
const MAX_PARAMETERS: usize = 4;
const MAX_FUNCTIONS: usize = 16;
/// With this many runs, one can be left out.
const MANY_RUNS: usize = 8;
const MAX_STEPS: usize = 256;
/// Limits the length of a run in a very long model, so that one search extends runs this often.
const MAX_EXTENSIONS: usize = 500_000;
/// The lines of a `fn` apart from its body, and the least that it must save to be worth a name.
const OVERHEAD_LINES: usize = 5;
/// A run that repeats more often is preferred if it covers this share of the steps that the widest
/// choice covers. That picks one block over a group of several.
const NEARLY: f64 = 0.75;

/// The steps of the model or of one function's first call.
struct Sequence<'a> {
    function: Option<usize>,
    steps: &'a [Step],
    /// For each step, a number that is equal for equal [`Step::pattern`]s.
    patterns: Vec<usize>,
    /// The step that gives each value, and the value's position among its results.
    writers: HashMap<Value, (usize, usize)>,
    /// The last step that reads each value; past the end for a result of the whole.
    last_readers: HashMap<Value, usize>,
}

/// A run of steps, as it grows from `start`.
#[derive(Clone)]
struct Run {
    sequence: usize,
    start: usize,
    inputs: Vec<Value>,
    /// The results that later steps read.
    results: Vec<Value>,
}

struct Candidate {
    length: usize,
    /// In order, and not overlapping.
    runs: Vec<Run>,
}

/// Gives the number of functions.
pub fn extract(body: &mut Body) -> usize {
    for function in 0..MAX_FUNCTIONS {
        let sequences = sequences(body, function);
        let chosen = idiom(&sequences).or_else(|| choose(&sequences));
        let Some(Candidate { length, runs }) = chosen else { return function };
        let places = runs.iter().rev().map(|run| (sequences[run.sequence].function, run.start));
        let places = Vec::from_iter(places);
        let (writers, first) = (&sequences[runs[0].sequence].writers, &runs[0]);
        let results = first.results.iter().map(|it| (writers[it].0 - first.start, writers[it].1));
        let cut = Cut { function, length, places, results: results.collect() };
        cut.apply(None, &mut body.steps);
    }
    MAX_FUNCTIONS
}

/// Every call of `function` among `steps`, at any depth.
pub fn calls(steps: &[Step], function: usize) -> Vec<&Step> {
    let found = steps.iter().flat_map(|step| match &step.action {
        Action::Call { function: own, .. } if *own == function => vec![step],
        Action::Call { steps, .. } => calls(steps, function),
        Action::Layer(_) => Vec::new(),
    });
    found.collect()
}

/// For each literal, its values in each of `instances`.
pub fn literal_columns<'a>(instances: &[&'a [Step]]) -> Vec<Vec<&'a str>> {
    let literals = |steps: &&'a [Step]| Vec::from_iter(steps.iter().flat_map(Step::literals));
    let rows = Vec::from_iter(instances.iter().map(literals));
    (0..rows[0].len()).map(|column| rows.iter().map(|row| row[column].0).collect()).collect()
}

fn sequences(body: &Body, functions: usize) -> Vec<Sequence<'_>> {
    let bodies =
        (0..functions).filter_map(|function| match calls(&body.steps, function).first()? {
            Step { action: Action::Call { steps, .. }, results, .. } => {
                Some((Some(function), steps, results))
            }
            _ => None,
        });
    let mut numbers = HashMap::new();
    let all = [(None, &body.steps, &body.outputs)].into_iter().chain(bodies);
    let all = all.map(|(function, steps, outputs)| {
        let (mut patterns, mut writers, mut last_readers) =
            (Vec::new(), HashMap::new(), HashMap::new());
        for (at, step) in steps.iter().enumerate() {
            let next = numbers.len();
            patterns.push(*numbers.entry(step.pattern()).or_insert(next));
            writers.extend(step.results.iter().zip(0..).map(|(&value, nth)| (value, (at, nth))));
            last_readers.extend(step.inputs.iter().map(|&value| (value, at)));
        }
        last_readers.extend(outputs.iter().map(|&value| (value, steps.len())));
        Sequence { function, steps, patterns, writers, last_readers }
    });
    all.collect()
}

/// The model's equal runs of one idiom, which are worth a name even if there is only one.
fn idiom(sequences: &[Sequence<'_>]) -> Option<Candidate> {
    let (model, mut alike) = (&sequences[0], BTreeMap::<_, Vec<Run>>::new());
    // From the end, so that a run takes in no more of the movers before it than it needs.
    let mut end = model.steps.len();
    for start in (0..end).rev() {
        let closed = idioms::lengths(&model.steps[start..end]).into_iter().find_map(|length| {
            let mut run = Run { sequence: 0, start, inputs: Vec::new(), results: Vec::new() };
            let tokens = (1..=length).map(|length| run.extend(model, length));
            let tokens = tokens.collect::<Option<Vec<_>>>()?;
            let gives_last = run.results == model.steps[start + length - 1].results;
            (run.inputs.len() == 1 && gives_last).then_some((tokens, run))
        });
        if let Some((tokens, run)) = closed {
            alike.entry(tokens).or_default().push(run);
            end = start;
        }
    }
    let all = alike.into_iter().map(|(tokens, runs)| Candidate {
        length: tokens.len(),
        runs: runs.into_iter().rev().collect(),
    });
    all.filter(|it| parameters(it.instances(sequences)) <= MAX_PARAMETERS)
        .max_by_key(Candidate::coverage)
}

/// Grows all runs step by step, in groups of those that are still equal.
fn candidates(sequences: &[Sequence<'_>]) -> Vec<Candidate> {
    let starts = sequences.iter().enumerate().flat_map(|(sequence, own)| {
        let run = move |start| Run { sequence, start, inputs: Vec::new(), results: Vec::new() };
        (0..own.steps.len()).map(run)
    });
    let (mut groups, mut found) = (vec![Vec::from_iter(starts)], Vec::new());
    for length in 1..=MAX_STEPS.min(MAX_EXTENSIONS / groups[0].len().max(1)) {
        let mut next = BTreeMap::<_, Vec<Run>>::new();
        for (group, runs) in groups.into_iter().enumerate() {
            for mut run in runs {
                if let Some(token) = run.extend(&sequences[run.sequence], length) {
                    next.entry((group, token)).or_default().push(run);
                }
            }
        }
        groups = next.into_values().filter(|runs| runs.len() > 1).collect();
        for runs in groups.iter().filter(|_| length > 1) {
            found.extend(closed(sequences, runs, length));
        }
    }
    found
}

impl Run {
    /// Takes in its `length`th step, and describes that by its pattern and where its inputs come from.
    fn extend(
        &mut self,
        sequence: &Sequence<'_>,
        length: usize,
    ) -> Option<(usize, Vec<[usize; 2]>)> {
        let at = self.start + length - 1;
        let step = sequence.steps.get(at).filter(|_| length < sequence.steps.len())?;
        // A layer that only changes a state stays in the model's body, beside that state.
        if matches!(&step.action, Action::Layer(layer) if layer.is_effect) {
            return None;
        }
        let sources = step.inputs.iter().map(|value| match sequence.writers.get(value) {
            Some(&(writer, nth)) if writer >= self.start => [at - writer, nth],
            _ => {
                if !self.inputs.contains(value) {
                    self.inputs.push(*value);
                }
                [0, self.inputs.iter().position(|input| input == value).unwrap_or_default()]
            }
        });
        let sources = sources.collect();
        self.results.extend(&step.results);
        self.results.retain(|value| sequence.last_readers.get(value).is_some_and(|&it| it > at));
        (self.inputs.len() <= MAX_INPUTS).then_some((sequence.patterns[at], sources))
    }
}

/// The sets of `runs` that can be calls of one function: those with the same few results.
fn closed(sequences: &[Sequence<'_>], runs: &[Run], length: usize) -> Vec<Candidate> {
    let mut by_results = BTreeMap::<Vec<_>, Vec<Run>>::new();
    for run in runs.iter().filter(|run| (1..=MAX_RESULTS).contains(&run.results.len())) {
        let writers = run.results.iter().map(|value| sequences[run.sequence].writers[value]);
        let alike = by_results.entry(writers.map(|(at, nth)| (at - run.start, nth)).collect());
        let alike = alike.or_default();
        if alike
            .last()
            .is_none_or(|it| it.sequence != run.sequence || it.start + length <= run.start)
        {
            alike.push(run.clone());
        }
    }
    let sets = by_results.into_values().filter(|runs| runs.len() > 1);
    sets.map(|runs| Candidate { length, runs }).collect()
}

impl Candidate {
    fn instances<'a>(&self, sequences: &[Sequence<'a>]) -> impl Iterator<Item = &'a [Step]> {
        self.runs.iter().map(|run| &sequences[run.sequence].steps[run.start..][..self.length])
    }

    fn coverage(&self) -> usize {
        self.length * self.runs.len()
    }

    fn is_worthwhile(&self, sequences: &[Sequence<'_>]) -> bool {
        let first = self.instances(sequences).next().unwrap_or_default();
        let lines = first.iter().map(|step| match &step.action {
            Action::Layer(layer) => layer.lines,
            Action::Call { .. } => 1,
        });
        // A run of calls alone is a list of blocks, which reads better as it is.
        first.iter().any(|step| matches!(step.action, Action::Layer(_)))
            && (self.runs.len() - 1) * lines.sum::<usize>() >= self.runs.len() + OVERHEAD_LINES
            && parameters(self.instances(sequences)) <= MAX_PARAMETERS
            && is_connected(first)
    }
}

/// Whether `steps` are one piece of the graph, and not neighbours by chance.
fn is_connected(steps: &[Step]) -> bool {
    let mut pieces: Vec<HashSet<Value>> = Vec::new();
    for step in steps {
        let mut own = HashSet::from_iter(step.inputs.iter().chain(&step.results).copied());
        for joined in Vec::from_iter(pieces.extract_if(.., |piece| !piece.is_disjoint(&own))) {
            own.extend(joined);
        }
        pieces.push(own);
    }
    pieces.len() == 1
}

fn parameters<'a>(instances: impl Iterator<Item = &'a [Step]>) -> usize {
    let columns = literal_columns(&Vec::from_iter(instances)).into_iter();
    HashSet::<_>::from_iter(columns.filter(|all| all.iter().any(|it| *it != all[0]))).len()
}

fn choose(sequences: &[Sequence<'_>]) -> Option<Candidate> {
    let is_worthwhile = |it: &Candidate| it.is_worthwhile(sequences);
    let mut all = candidates(sequences);
    all.sort_by_key(|it| Reverse(it.coverage()));
    all.drain(..all.iter().position(is_worthwhile)?);
    let least = NEARLY * all[0].coverage() as f64;
    all.retain(|it| it.coverage() as f64 >= least);
    let rank =
        |it: &Candidate| (Reverse(it.runs.len()), it.runs[0].results.len(), Reverse(it.length));
    all.sort_by_key(rank);
    let best = rank(all.iter().find(|it| is_worthwhile(it))?);
    // Of the rotations of one block, the right one has the narrowest interface, lies in one of the
    // source's scopes, and starts with a layer that has weights.
    let rotations = all.into_iter().filter(|it| rank(it) == best && is_worthwhile(it));
    let mut chosen = rotations.min_by_key(|it| {
        let first = it.instances(sequences).next().unwrap_or_default();
        let callee = &first[0].layers()[0].1.callee;
        let is_weighted = callee.contains("conv") || callee == "dense";
        let interface = it.runs[0].inputs.len() + parameters(it.instances(sequences));
        (interface, Reverse(shared_scopes(first).len()), !is_weighted)
    })?;
    // A model's stem often resembles its blocks by chance, and would cost them a parameter.
    let without_first = || parameters(chosen.instances(sequences).skip(1));
    if chosen.runs.len() >= MANY_RUNS && without_first() < parameters(chosen.instances(sequences)) {
        chosen.runs.remove(0);
    }
    Some(chosen)
}

/// Where a new function is cut out.
struct Cut {
    function: usize,
    length: usize,
    /// The function, or `None` for the model, and the first step there. The last place first.
    places: Vec<(Option<usize>, usize)>,
    /// The step and the position of each result.
    results: Vec<(usize, usize)>,
}

impl Cut {
    /// `steps` are those of the model, or of a call of `owner`.
    fn apply(&self, owner: Option<usize>, steps: &mut Vec<Step>) {
        for step in steps.iter_mut() {
            if let Action::Call { function, steps } = &mut step.action {
                self.apply(Some(*function), steps);
            }
        }
        for &(_, start) in self.places.iter().filter(|place| place.0 == owner) {
            let run = Vec::from_iter(steps.drain(start..start + self.length));
            let mut seen = HashSet::<_>::from_iter(run.iter().flat_map(|step| &step.results));
            let inputs =
                run.iter().flat_map(|step| &step.inputs).filter(|value| seen.insert(value));
            let inputs = inputs.copied().collect();
            let results = self.results.iter().map(|&(at, nth)| run[at].results[nth]).collect();
            let action = Action::Call { function: self.function, steps: run };
            steps.insert(start, Step { inputs, results, action });
        }
    }
}
