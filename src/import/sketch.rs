//! Fills a sketch: the weights file that `#[trained]` reads, and the two lines that name it.

use std::collections::HashMap;

use crate::formats::weights::{Entry, Weights};
use crate::graph::{Graph, TensorId};
use crate::ops::Op;
use crate::sema::expand::filled::{TRAINED, operand_key, result_key};
use crate::syntax::tree::ItemKind;
use crate::syntax::{self, ParsedItem, Span, quote};
use crate::tensor::{Blob, Element, TensorType};

/// The numbers of `quantized` under the keys of `sketch`, whose tensors have the same names. The text
/// calls its inputs `inputs`.
pub fn weights(sketch: &Graph, inputs: &[String], quantized: &Graph) -> Result<Weights, String> {
    let mut weights = Weights::default();
    let mut store = |key: String, ty: TensorType, data: Blob| {
        weights.entries.insert(key, Entry::Tensor(ty, data))
    };
    // An element is stored as its zero: a scalar with its type, scale and zero point.
    let zero = |element: &Element| {
        let mut bytes = Vec::new();
        element.dtype.push_integer(element.zero_point(), &mut bytes);
        (TensorType::new(element.clone(), []), Blob::new(bytes))
    };
    let mut elements: HashMap<TensorId, Element> = HashMap::new();
    for ((&id, &twin), name) in sketch.inputs.iter().zip(&quantized.inputs).zip(inputs) {
        let mut readers = sketch.nodes.iter().filter(|node| node.inputs.contains(&id));
        let stays_float = sketch[id].ty.dtype().is_float()
            && readers.all(|node| matches!(node.op, Op::Quantize(_)));
        let element = if stays_float { &sketch[id] } else { &quantized[twin] }.ty.element.clone();
        let (ty, data) = zero(&element);
        store(name.clone(), ty, data);
        elements.insert(id, element);
    }
    let twins = quantized.nodes.iter().map(|node| (&quantized[node.outputs[0]].name, node));
    let twins: HashMap<_, _> = twins.collect();
    for node in &sketch.nodes {
        let converts = matches!(node.op, Op::Dequantize(_) | Op::Quantize(_));
        let twin = twins.get(&sketch[node.outputs[0]].name);
        let twin = twin.filter(|twin| converts || twin.op.name() == node.op.name()).ok_or_else(|| {
            format!(
                "`{}` has no quantized form that is one `{}`\n`-o NAME.tflite` writes the model without the sketch's text",
                node.name,
                node.op.name()
            )
        })?;
        for (position, &operand) in twin.inputs.iter().enumerate().filter(|_| !converts) {
            let (key, tensor) =
                (operand_key(node, position).unwrap_or_default(), &quantized[operand]);
            let given = node.inputs.get(position).and_then(|id| elements.get(id));
            let (ty, data) = match tensor.contents.data() {
                Some(data) => (tensor.ty.clone(), data.clone()),
                None if given == Some(&tensor.ty.element) => continue,
                None => zero(&tensor.ty.element),
            };
            store(key, ty, data);
        }
        for (&id, &result) in node.outputs.iter().zip(&twin.outputs) {
            let is_float = matches!(node.op, Op::Dequantize(_));
            elements.insert(
                id,
                if is_float { &sketch[id] } else { &quantized[result] }.ty.element.clone(),
            );
        }
        if matches!(node.op, Op::Quantize(_)) || twin.op.attributes().out().is_some() {
            let (ty, data) = zero(&elements[&node.outputs[0]]);
            store(result_key(node), ty, data);
        }
    }
    Ok(weights)
}

fn model<'a>(items: &'a [ParsedItem], name: &str) -> Option<&'a ParsedItem> {
    let is_model = |own: &&ParsedItem| matches!(own.item.kind, ItemKind::Model(_));
    items.iter().filter(is_model).find(|own| own.item.text(own.item.head()) == name)
}

/// `text` as it was before the model called `name` was filled.
pub fn emptied(text: &str, name: &str) -> String {
    let items = syntax::parse(text).items;
    let spans = model(&items, name).and_then(|model| {
        let item = &model.item;
        let annotation = item.annotations.iter().find(|own| item.text(own.name) == TRAINED)?;
        let (at, file) = (model.span_of(annotation.name), item.text(annotation.arguments.first()?.value));
        let whole = text[..at.start].rfind('#')?..at.end + text[at.end..].find(']')? + 1;
        // Another model of the file may use the same weights.
        let uses = |own: &ParsedItem| own.item.nodes().filter(|(id, _)| own.item.text(*id) == file).count();
        let is_line = |own: &&ParsedItem| matches!(own.item.kind, ItemKind::Weights { name, .. } if own.item.text(name) == file);
        let line = items.iter().find(is_line).filter(|_| items.iter().map(uses).sum::<usize>() == 2);
        Some([whole].into_iter().chain(line.map(|line| line.span.clone())).collect())
    });
    let mut spans: Vec<Span> = spans.unwrap_or_default();
    spans.sort_by_key(|span| span.start);
    let mut text = text.to_owned();
    for Span { start, end } in spans.into_iter().rev() {
        let gap = text[end..].len() - text[end..].trim_start().len();
        text.replace_range(start..end + gap, "");
    }
    text
}

/// `text`, with the model called `name` taking its numbers from the file `weights`.
pub fn filled(text: &str, name: &str, weights: &str) -> String {
    let items = syntax::parse(text).items;
    let Some(model) = model(&items, name) else { return text.to_owned() };
    let is_free = |file: &String| {
        items.iter().all(|own| own.item.nodes().all(|(id, _)| own.item.text(id) != file))
    };
    let mut spellings =
        std::iter::once("learnt".to_owned()).chain((2..).map(|n| format!("learnt{n}")));
    let file = spellings.find(is_free).unwrap_or_default();
    let end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let head = model.span_of(model.item.head()).start;
    let keyword = text[..head].rfind("model").unwrap_or(model.span.start);
    // The comments above the model stay with it.
    let above = text[..model.span.start].split_inclusive('\n').rev();
    let comments = above.take_while(|line| line.trim_start().starts_with("//"));
    let start = model.span.start - comments.map(str::len).sum::<usize>();
    let (before, between, after) = (&text[..start], &text[start..keyword], &text[keyword..]);
    let path = quote(weights);
    format!("{before}weights {file} = {path};{end}{end}{between}#[{TRAINED}({file})]{end}{after}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn filling_adds_two_lines_and_emptying_takes_them_away() {
        let sketch = "const learnt = 1;\r\n\r\n/// A model.\r\n#[require(npu)]\r\nmodel m(x: f32[1]) { x }\r\n";
        let expected = "const learnt = 1;\r\n\r\nweights learnt2 = \"a b.safetensors\";\r\n\r\n\
                        /// A model.\r\n#[require(npu)]\r\n#[trained(learnt2)]\r\nmodel m(x: f32[1]) { x }\r\n";
        assert_eq!(filled(sketch, "m", "a b.safetensors"), expected);
        assert_eq!(emptied(expected, "m"), sketch);
        assert_eq!(emptied(sketch, "m"), sketch);
    }
}
