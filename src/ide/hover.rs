//! What is known about the word under the pointer, as Markdown.

use super::cursor::{Typing, binding_of, callee_of_label, word_at};
use super::{Document, code, figures};
use crate::analysis::Model;
use crate::analysis::cost::Cost;
use crate::analysis::target::is_known;
use crate::db::{Db, WeightsFile};
use crate::diagnostics::counted;
use crate::diagnostics::{byte_size, grouped, share};
use crate::ethosu::binary::Layout;
use crate::ethosu::legality::manual::page_with_limits;
use crate::formats::weights::Entry;
use crate::graph::{Placement, TensorId};
use crate::ops::{Activation, Attribute, manual};
use crate::sema::expand::Local;
use crate::sema::resolve::Binding;
use crate::sema::scope::weights_file;
use crate::sema::source::parse;
use crate::sema::{ItemId, Site};
use crate::syntax::lexer::Token;
use crate::syntax::tree::ItemKind;
use crate::syntax::{Span, with_line_feeds};
use crate::tensor::{Element, TensorType};

const RULE: &str = "\n\n---\n\n";

pub fn hover(document: Document<'_>, offset: usize) -> Option<(Span, String)> {
    let db = document.db;
    let site = word_at(db, document.file(), offset)?;
    let text = match binding_of(db, site) {
        Some(Binding::Local(name)) => local(document, site.item.at(name))?,
        Some(Binding::Item(item)) => definition(document, item),
        Some(Binding::Operator(signature)) => {
            let page = page_with_limits(signature);
            layer_at(document, site).into_iter().chain([page]).collect::<Vec<_>>().join(RULE)
        }
        Some(Binding::Builtin(builtin)) => builtin.doc().to_owned(),
        Some(Binding::Word(_)) => return None,
        None if site.node == site.item.syntax(db).head() => definition(document, site.item),
        None => attribute(db, site).or_else(|| path_part(document, site))?,
    };
    Some((site.locate(db).span, text))
}

fn local(document: Document<'_>, name: Site) -> Option<String> {
    Some(match document.local(name)? {
        (model, Local::Tensor(id)) => tensor(document, model, *id),
        (_, Local::Path(file, key)) => entry(document.db, *file, key)?,
        (_, Local::Other(description)) => code(description.replace('`', "")),
    })
}

/// The first layer that the call of `callee` gives.
fn layer_at(document: Document<'_>, callee: Site) -> Option<String> {
    document.models().into_iter().find_map(|model| {
        let expansion = model.expansion(document.db);
        let node = expansion.origins.iter().position(|o| o.call.item.at(o.callee) == callee)?;
        Some(tensor(document, model, *expansion.graph.nodes[node].outputs.first()?))
    })
}

fn tensor(document: Document<'_>, model: Model, id: TensorId) -> String {
    let graph = &model.expansion(document.db).graph;
    let mut facts = type_facts(&graph[id].ty);
    if let Some(node) = graph.nodes.iter().position(|node| node.outputs.contains(&id))
        && is_known(document.db, model.unit)
    {
        facts.extend(layer_facts(document, model, node, id));
        facts.extend(figures::loss(document.db, model, node).map(|loss| {
            let (part, decibels) = (share(loss.share_ppm.into(), 1_000_000), loss.decibels);
            format!("Quantization: {part} of the output's error; its result is at {decibels} dB")
        }));
        facts.extend(repeats(document, model, node));
    }
    listed(format!("{}: {}", graph[id].name, graph[id].ty), &facts)
}

/// For a layer in a `fn` or a loop: the layers that the same text gives, in each model.
fn repeats(document: Document<'_>, model: Model, node: usize) -> Option<String> {
    const LISTED: usize = 12;
    let (db, call) = (document.db, model.expansion(document.db).origins[node].call);
    let mut all = Vec::new();
    for model in document.models() {
        let (expansion, build) = (model.expansion(db), document.schedules.build(db, model));
        let nodes = expansion.origins.iter().enumerate().filter(|(_, origin)| origin.call == call);
        all.extend(nodes.map(|(node, _)| (&expansion.graph, build, node)));
    }
    let lines = all.iter().take(LISTED).map(|&(graph, build, node)| {
        let layer = &graph.nodes[node];
        let shape = layer.outputs.first().map(|&id| graph[id].ty.shape.to_string());
        let time = build.map(|build| format!(", {} of the time", figures::share(build, &[node])));
        let (name, model) = (code(&layer.name), code(&graph.name));
        format!(
            "\n  - {name} in {model}: {}{}",
            shape.unwrap_or_default(),
            time.unwrap_or_default()
        )
    });
    let rest = if all.len() > LISTED { "\n  - …" } else { "" };
    let list =
        format!("The first of {} layers from here:{}{rest}", all.len(), String::from_iter(lines));
    (all.len() > 1).then_some(list)
}

fn listed(title: String, facts: &[String]) -> String {
    facts.iter().fold(code(title) + "\n", |text, fact| format!("{text}\n- {fact}"))
}

fn type_facts(ty: &TensorType) -> Vec<String> {
    real_range(&ty.element)
        .into_iter()
        .chain([format!("Size: {}", byte_size(ty.bytes() as u64))])
        .collect()
}

fn real_range(element: &Element) -> Option<String> {
    let quantization = element.quantization.as_ref()?;
    if quantization.axis().is_some() {
        let scales = || quantization.scales().iter().copied();
        let (least, most) = (scales().fold(f32::MAX, f32::min), scales().fold(0.0, f32::max));
        return Some(format!("Quantized per channel, with scales from {least:?} to {most:?}"));
    }
    let (scale, zero) = (element.scale(), element.zero_point());
    let (low, high) = element.dtype.range().into_inner();
    let [low, high] = [low, high].map(|stored| (scale * (stored as f64 - zero as f64)) as f32);
    Some(format!("Real range: {low:?} to {high:?} (scale {:?}, zero point {zero})", scale as f32))
}

fn layer_facts(
    document: Document<'_>,
    model: Model,
    index: usize,
    result: TensorId,
) -> Vec<String> {
    let db = document.db;
    let (expansion, placement) = (model.expansion(db), model.placement(db).placements[index]);
    let node = &expansion.graph.nodes[index];
    let build = document.schedules.build(db, model).filter(|_| placement == Placement::Npu);
    let mut facts = vec![match (placement, build) {
        (Placement::Npu, Some(build)) => {
            let (cycles, share) =
                (grouped(build.cycles_of(index)), figures::share(build, &[index]));
            format!("`{}` on the NPU: about {cycles} cycles, {share} of the time", node.op.name())
        }
        (Placement::Npu, None) => format!("`{}` on the NPU", node.op.name()),
        (Placement::Cpu, _) => {
            let time = figures::cpu_time(db, model, &[index]);
            let cycles = model.cpu_cycles_of(db, index).map(grouped);
            let cycles = cycles.map(|cycles| format!(", {cycles} cycles of a Cortex-M55"));
            format!("`{}` on the CPU: {time}{}", node.op.name(), cycles.unwrap_or_default())
        }
        (Placement::None, _) => format!("`{}` is left out of the binary", node.op.name()),
    }];
    if let Some(Attribute::Activation(fused)) = node.op.attributes().get("activation")
        && *fused != Activation::None
    {
        facts.push(format!("Fused: `{fused}`"));
    }
    let macs = expansion.layers[index].as_ref().map_or(0, |layer| layer.op.macs(layer));
    facts.extend((macs > 0).then(|| format!("MACs: {}", grouped(macs))));
    let Some(build) = build else { return facts };
    if let Some(cost) = Cost::of(&expansion.graph, build, index).filter(|cost| cost.cycles > 0) {
        facts.push(format!("Time: {}; {}", cost.verdict(), cost.advice()));
    }
    let compiled = &build.compiled.nodes[index];
    let layout = node.outputs.iter().zip(&compiled.layouts).find(|(id, _)| **id == result);
    facts.push(match layout.and_then(|(_, layout)| *layout) {
        Some(Layout::Nhwc) => "Layout: NHWC".to_owned(),
        Some(Layout::Nhcwb16) => "Layout: NHCWB16".to_owned(),
        None => "Fused into the next layer, and never stored".to_owned(),
    });
    if compiled.weight_bytes > 0 {
        let estimate = if build.compiled.estimated { " (estimate)" } else { "" };
        facts.push(format!(
            "Encoded weights: {}{estimate}",
            byte_size(compiled.weight_bytes.into())
        ));
    }
    facts.extend(
        (compiled.live_bytes > 0)
            .then(|| format!("Arena in use: {}", byte_size(compiled.live_bytes))),
    );
    facts
}

fn attribute(db: &dyn Db, label: Site) -> Option<String> {
    let Binding::Operator(signature) = binding_of(db, callee_of_label(db, label)?)? else {
        return None;
    };
    Some(manual::attribute(signature.attribute(label.item.syntax(db).text(label.node))?))
}

fn path_part(document: Document<'_>, part: Site) -> Option<String> {
    let typing = Typing::at(document, part.locate(document.db).span.start);
    let (file, start) = typing.weights_path().filter(|_| typing.last() == Some(Token::Dot))?;
    let part = part.item.syntax(document.db).text(part.node);
    entry(
        document.db,
        file,
        &if start.is_empty() { part.to_owned() } else { format!("{start}.{part}") },
    )
}

fn entry(db: &dyn Db, file: WeightsFile, key: &str) -> Option<String> {
    let weights = file.contents(db).as_ref().ok()?;
    Some(match weights.entries.get(key) {
        Some(Entry::Tensor(ty, _)) => listed(format!("{key}: {ty}"), &type_facts(ty)),
        Some(Entry::Quantization(quantization)) => {
            let (scale, zero) = (quantization.scales()[0], quantization.zero_points()[0]);
            format!("{}: scale {scale:?}, zero point {zero}", code(key))
        }
        Some(Entry::Unusable(cause)) => code(cause),
        None => {
            let children = weights.children(key);
            let shown: Vec<_> = children.iter().take(20).map(code).collect();
            let rest = if children.len() > shown.len() { ", …" } else { "" };
            format!("{}: {}{rest}", counted(children.len(), "part"), shown.join(", "))
        }
    })
}

fn definition(document: Document<'_>, id: ItemId) -> String {
    let db = document.db;
    let parsed = &parse(db, id.file).items[id.index];
    let (start, text) = (parsed.span_of(parsed.item.head()).start, id.file.text(db));
    let end = parsed.item.function().map_or(parsed.span.end, |f| parsed.span_of(f.body).start);
    let header: Vec<_> = text[start..end.max(start)].split_whitespace().take(60).collect();
    let facts = match parsed.item.kind {
        ItemKind::Model(_) => Some(document.summary(Model { unit: document.unit, id })),
        ItemKind::Weights { .. } => {
            weights_file(db, id.file, id.index).and_then(|file| entry(db, file, ""))
        }
        _ => None,
    };
    let parts = [code(header.join(" ")), doc_comment(db, id), facts.unwrap_or_default()];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// The `///` lines above an item, as text: they cannot bring HTML, links or images into the editor.
pub(super) fn doc_comment(db: &dyn Db, id: ItemId) -> String {
    let before = &id.file.text(db)[..parse(db, id.file).items[id.index].span.start];
    let before = with_line_feeds(before);
    let lines = before.trim_end_matches([' ', '\t']).lines().rev();
    let mut lines: Vec<_> =
        lines.map_while(|line| line.trim().strip_prefix("///")).map(str::trim).collect();
    lines.reverse();
    lines
        .join("\n")
        .replace('\\', "\\\\")
        .replace('<', "\\<")
        .replace("](", "]\\(")
        .replace("![", "!\\[")
}
