//! The graph of layers, laid out by dagre. It keeps its natural size and scrolls, so that
//! text stays readable however many layers there are.

use std::collections::{BTreeSet, HashMap};

use dagre::graph::{Graph, GraphOptions};
use dagre::{EdgeLabel, LayoutOptions, NodeLabel, Ranker};
use serde::Serialize;

use super::LayerRow;
use crate::sema::expand::Expansion;

const WIDTH: f64 = 208.0;
const HEIGHT: f64 = 40.0;
const MARGIN: f64 = 12.0;
const NAME_CHARACTERS: usize = 28;
const DETAIL_CHARACTERS: usize = 38;
/// Beyond these, a layout takes many seconds.
pub(super) const MAX_BOXES: usize = 2000;
const MAX_ARROWS: usize = 4000;
/// dagre adds a dummy node for each row that an arrow crosses, and takes cubic time in their count.
const MAX_ROWS_PASSED: usize = 1000;
/// How far an arrow that is not laid out bends away from the boxes.
const BEND: f64 = 40.0;
/// dagre walks a chain of layers recursively.
const LAYOUT_STACK_BYTES: usize = 64 << 20;

/// Boxes are numbered: first the layers, then the model's inputs.
pub(super) struct Diagram {
    /// Name and type.
    inputs: Vec<(String, String)>,
    inputs_line: u32,
    arrows: BTreeSet<(usize, usize)>,
}

type Layout = Graph<NodeLabel, EdgeLabel>;

/// In pixels from the top left corner.
#[derive(Serialize)]
pub(super) struct Drawing {
    width: f64,
    height: f64,
    /// The middle of the first input.
    start: f64,
    card_width: f64,
    card_height: f64,
    /// The corners of each.
    arrows: Vec<Vec<(f64, f64)>>,
    cards: Vec<Card>,
}

#[derive(Default, Serialize)]
struct Card {
    x: f64,
    y: f64,
    class: &'static str,
    line: u32,
    title: String,
    name: String,
    detail: String,
    /// The length of the bar along its foot, which is full for the slowest layer.
    bar: f64,
}

impl Diagram {
    pub fn of(model: &Expansion, inputs_line: u32) -> Self {
        let graph = &model.graph;
        let mut sources: HashMap<_, _> = graph.inputs.iter().zip(graph.nodes.len()..).collect();
        let mut arrows = BTreeSet::new();
        for (index, node) in graph.nodes.iter().enumerate() {
            arrows.extend(node.inputs.iter().filter_map(|id| Some((*sources.get(id)?, index))));
            sources.extend(node.outputs.iter().map(|id| (id, index)));
        }
        let types = graph
            .inputs
            .iter()
            .map(|&id| format!("{}{}", graph[id].ty.dtype(), graph[id].ty.shape));
        Self { inputs: model.input_names.iter().cloned().zip(types).collect(), inputs_line, arrows }
    }

    /// `None` if there are no boxes, or too many.
    pub fn draw(&self, layers: &[LayerRow]) -> Option<Drawing> {
        let boxes = layers.len() + self.inputs.len();
        if !(1..=MAX_BOXES).contains(&boxes) || self.arrows.len() > MAX_ARROWS {
            return None;
        }
        let thread = std::thread::Builder::new().stack_size(LAYOUT_STACK_BYTES);
        let draw = || self.place(layers, &self.lay_out(boxes));
        std::thread::scope(|scope| thread.spawn_scoped(scope, draw).ok()?.join().ok()?)
    }

    fn lay_out(&self, boxes: usize) -> Layout {
        let mut graph =
            Graph::with_options(GraphOptions { directed: true, multigraph: true, compound: true });
        for index in 0..boxes {
            graph.set_node(
                index.to_string(),
                Some(NodeLabel { width: WIDTH, height: HEIGHT, ..Default::default() }),
            );
        }
        for (from, to) in self.arrows_to_route(boxes) {
            graph.set_edge(from.to_string(), to.to_string(), Some(EdgeLabel::default()), None);
        }
        let options = LayoutOptions {
            nodesep: 14.0,
            edgesep: 10.0,
            ranksep: 20.0,
            marginx: MARGIN,
            marginy: MARGIN,
            ranker: Ranker::TightTree,
            ..Default::default()
        };
        dagre::layout(&mut graph, Some(options));
        graph
    }

    /// All arrows but the longest. Each box keeps the one from its nearest source, and so its row.
    fn arrows_to_route(&self, boxes: usize) -> Vec<(usize, usize)> {
        let mut arrows: Vec<_> = self.arrows.iter().copied().collect();
        arrows.sort_by_key(|&(_, to)| to);
        let mut rows = vec![0; boxes];
        arrows.iter().for_each(|&(from, to)| rows[to] = rows[to].max(rows[from] + 1));
        let passed = |&(from, to): &(usize, usize)| rows[to] - rows[from] - 1;
        arrows.sort_by_key(passed);
        let mut total = 0;
        arrows.retain(|arrow| {
            total += passed(arrow);
            total <= MAX_ROWS_PASSED
        });
        arrows.sort_unstable();
        arrows
    }

    fn place(&self, layers: &[LayerRow], layout: &Layout) -> Option<Drawing> {
        let arrows = self.arrows.iter().map(|&(from, to)| course(layout, from, to));
        let arrows = arrows.collect::<Option<Vec<_>>>()?;
        let slowest = layers.iter().map(|layer| layer.cycles).max().unwrap_or(0).max(1) as f64;
        let layers = layers.iter().map(|layer| {
            let detail = format!("{} {}", layer.operator, layer.shape);
            let card = Card::new(layer.placement.name(), &layer.name, &detail, layer.line);
            Card { bar: WIDTH * layer.cycles as f64 / slowest, ..card }
        });
        let inputs =
            self.inputs.iter().map(|(name, ty)| Card::new("input", name, ty, self.inputs_line));
        let cards = layers.chain(inputs).enumerate().map(|(index, card)| {
            let centre = layout.node(&index.to_string())?;
            Some(Card { x: centre.x? - WIDTH / 2.0, y: centre.y? - HEIGHT / 2.0, ..card })
        });
        let cards = cards.collect::<Option<Vec<_>>>()?;
        let corners = arrows.iter().flatten().map(|corner| corner.0);
        let right = cards.iter().map(|card| card.x + WIDTH).chain(corners).fold(0.0, f64::max);
        let bottom = cards.iter().map(|card| card.y + HEIGHT).fold(0.0, f64::max);
        Some(Drawing {
            width: right + MARGIN,
            height: bottom + MARGIN,
            start: cards.get(cards.len() - self.inputs.len()).map_or(0.0, |card| card.x)
                + WIDTH / 2.0,
            card_width: WIDTH,
            card_height: HEIGHT,
            arrows,
            cards,
        })
    }
}

/// The corners of an arrow: as dagre routed it, or else round the right of its two boxes.
fn course(layout: &Layout, from: usize, to: usize) -> Option<Vec<(f64, f64)>> {
    let [from, to] = [from, to].map(|index| index.to_string());
    if let Some(edge) = layout.edge(&from, &to, None) {
        return Some(edge.points.iter().map(|point| (point.x, point.y)).collect());
    }
    let side = |name| layout.node(name).and_then(|node| Some((node.x? + WIDTH / 2.0, node.y?)));
    let (start, end) = (side(&from)?, side(&to)?);
    let x = start.0.max(end.0) + BEND;
    Some(vec![start, (x, start.1 + HEIGHT / 2.0), (x, end.1 - HEIGHT / 2.0), end])
}

impl Card {
    fn new(class: &'static str, name: &str, detail: &str, line: u32) -> Self {
        let place = if class == "cpu" { "CPU · " } else { "" };
        // The end of a long name tells layers apart.
        let hidden = (name.chars().count() + place.chars().count()).saturating_sub(NAME_CHARACTERS);
        let short = match hidden {
            0 => name.to_owned(),
            _ => format!("…{}", name.chars().skip(hidden + 1).collect::<String>()),
        };
        Self {
            class,
            line,
            title: format!("{name}: {detail}"),
            name: format!("{place}{short}"),
            detail: detail.chars().take(DETAIL_CHARACTERS).collect(),
            ..Self::default()
        }
    }
}
