//! The graph of layers as SVG, laid out by dagre. It keeps its natural size and scrolls, so that
//! text stays readable however many layers there are.

use std::collections::{BTreeSet, HashMap};

use dagre::graph::{Graph, GraphOptions};
use dagre::{EdgeLabel, LayoutOptions, NodeLabel, Ranker};

use super::{LayerRow, escape, link};
use crate::sema::expand::Expansion;

const WIDTH: f64 = 208.0;
const HEIGHT: f64 = 40.0;
const MARGIN: f64 = 12.0;
const NAME_CHARACTERS: usize = 28;
/// Beyond these, a layout takes many seconds.
const MAX_BOXES: usize = 2000;
const MAX_ARROWS: usize = 4000;
/// dagre gives an arrow a box in each row that it passes, and slows down as their cube.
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

type Placed = Graph<NodeLabel, EdgeLabel>;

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

    pub fn to_svg(&self, layers: &[LayerRow]) -> String {
        let boxes = layers.len() + self.inputs.len();
        let is_drawable = (1..=MAX_BOXES).contains(&boxes) && self.arrows.len() <= MAX_ARROWS;
        let drawn = is_drawable.then(|| {
            let thread = std::thread::Builder::new().stack_size(LAYOUT_STACK_BYTES);
            std::thread::scope(|scope| {
                thread
                    .spawn_scoped(scope, || self.draw(layers, &self.lay_out(boxes)))
                    .ok()?
                    .join()
                    .ok()?
            })
        });
        drawn
            .flatten()
            .unwrap_or_else(|| format!("<p>Graphs of 1 to {MAX_BOXES} layers are drawn.</p>"))
    }

    fn lay_out(&self, boxes: usize) -> Placed {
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

    /// All but the longest. A box's nearest source is always among them, so it keeps its row.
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

    fn draw(&self, layers: &[LayerRow], placed: &Placed) -> Option<String> {
        let (mut right, mut bottom) = (0.0_f64, 0.0_f64);
        let mut shapes = String::new();
        for &(from, to) in &self.arrows {
            let points = course(placed, from, to)?;
            right = points.iter().fold(right, |right, point| right.max(point.0));
            let points: Vec<_> = points.iter().map(|(x, y)| format!("{x:.0},{y:.0}")).collect();
            shapes += &format!("<polyline class=\"arrow\" points=\"{}\"/>\n", points.join(" "));
        }
        let slowest = layers.iter().map(|layer| layer.cycles).max().unwrap_or(0).max(1) as f64;
        let first_input = layers.len();
        let layers = layers.iter().map(|layer| {
            let detail = format!("{} {}", layer.operator, layer.shape);
            (
                layer.line,
                card(layer.placement.name(), &layer.name, &detail, layer.cycles as f64 / slowest),
            )
        });
        let inputs =
            self.inputs.iter().map(|(name, ty)| (self.inputs_line, card("input", name, ty, 0.0)));
        for (index, (line, card)) in layers.chain(inputs).enumerate() {
            let centre = placed.node(&index.to_string())?;
            let (x, y) = (centre.x? - WIDTH / 2.0, centre.y? - HEIGHT / 2.0);
            (right, bottom) = (right.max(x + WIDTH), bottom.max(y + HEIGHT));
            if index == first_input {
                // A wide graph opens scrolled to its start.
                shapes += &format!(
                    "<rect id=\"start\" tabindex=\"-1\" autofocus x=\"{x:.0}\" y=\"{y:.0}\" width=\"{WIDTH}\" height=\"1\"/>"
                );
            }
            shapes +=
                &link(line, &format!("<g transform=\"translate({x:.0} {y:.0})\">{card}</g>\n"));
        }
        let (width, height) = (right + MARGIN, bottom + MARGIN);
        Some(format!(
            "<svg width=\"{width:.0}\" height=\"{height:.0}\" viewBox=\"0 0 {width:.0} {height:.0}\" \
             style=\"min-width:{:.0}px\" role=\"img\" aria-label=\"The layers\">\n{shapes}</svg>",
            width * 0.7
        ))
    }
}

/// The corners of an arrow: as dagre routed it, or else round the right of its two boxes.
fn course(placed: &Placed, from: usize, to: usize) -> Option<Vec<(f64, f64)>> {
    let [from, to] = [from, to].map(|index| index.to_string());
    if let Some(edge) = placed.edge(&from, &to, None) {
        return Some(edge.points.iter().map(|point| (point.x, point.y)).collect());
    }
    let side = |name| placed.node(name).and_then(|node| Some((node.x? + WIDTH / 2.0, node.y?)));
    let (start, end) = (side(&from)?, side(&to)?);
    let x = start.0.max(end.0) + BEND;
    Some(vec![start, (x, start.1 + HEIGHT / 2.0), (x, end.1 - HEIGHT / 2.0), end])
}

/// One box, with a bar along its foot for its `share` of the slowest layer's time.
fn card(class: &str, name: &str, detail: &str, share: f64) -> String {
    let place = if class == "cpu" { "CPU · " } else { "" };
    // The end of a long name tells layers apart.
    let hidden = (name.chars().count() + place.chars().count()).saturating_sub(NAME_CHARACTERS);
    let short = if hidden > 0 {
        format!("…{}", name.chars().skip(hidden + 1).collect::<String>())
    } else {
        name.into()
    };
    format!(
        "<g class=\"node {class}\"><title>{}: {detail}</title><rect width=\"{WIDTH}\" height=\"{HEIGHT}\" rx=\"4\"/>\
         <rect class=\"time\" y=\"{}\" width=\"{:.0}\" height=\"3\"/><text x=\"8\" y=\"16\">{place}{}</text>\
         <text class=\"detail\" x=\"8\" y=\"31\">{}</text></g>",
        escape(name),
        HEIGHT - 3.0,
        share * WIDTH,
        escape(&short),
        detail.chars().take(38).collect::<String>()
    )
}
