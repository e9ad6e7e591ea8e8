//! What the module calls a sketch's tensors, and the keys of its `state_dict`.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use super::real::has_weights;
use crate::graph::{Graph, Node, TensorId};
use crate::tensor::Contents;

/// Python's keywords, the names that the module's text uses, and the members of `nn.Module`.
const RESERVED: &str = "False None True and as assert async await break class continue def del \
    elif else except finally for from global if import in is lambda nonlocal not or pass raise \
    return try while with yield F Tensor float nn self super torch tuple T_destination add_module \
    apply bfloat16 buffers call_super_init children compile cpu cuda double dump_patches eval \
    extra_repr forward get_buffer get_extra_state get_parameter get_submodule half ipu \
    load_state_dict modules mtia named_buffers named_children named_modules named_parameters \
    parameters requires_grad_ set_extra_state set_submodule share_memory state_dict to to_empty \
    train training type xpu zero_grad";

/// Python reads names in NFKC, which makes `µ` and `μ` one. It leaves these alone in any order:
/// ASCII, most of Latin, Greek and Cyrillic, Hebrew, Arabic, kana, Han and Hangul.
const STABLE: [RangeInclusive<char>; 12] = [
    '0'..='z',
    '\u{c0}'..='\u{131}',
    '\u{141}'..='\u{148}',
    '\u{14a}'..='\u{17e}',
    '\u{388}'..='\u{3ce}',
    '\u{400}'..='\u{481}',
    '\u{5d0}'..='\u{5ea}',
    '\u{620}'..='\u{64a}',
    '\u{3041}'..='\u{3096}',
    '\u{30a1}'..='\u{30fc}',
    '\u{4e00}'..='\u{9fff}',
    '\u{ac00}'..='\u{d7a3}',
];

pub struct Names {
    /// A variable for each computed tensor, and an attribute for each constant that is no filter
    /// and no bias.
    tensors: HashMap<TensorId, String>,
    /// For a filter or a bias: the result of the first layer that has it, whose module holds it.
    owners: HashMap<TensorId, TensorId>,
}

impl Names {
    pub fn of(graph: &Graph) -> Self {
        let mut taken: HashSet<_> = RESERVED.split_ascii_whitespace().map(str::to_owned).collect();
        let mut names = Self { tensors: HashMap::new(), owners: HashMap::new() };
        let mut name = |id: TensorId, wanted: &str| {
            names.tensors.entry(id).or_insert_with(|| {
                let stem = identifier(wanted);
                let numbered = (2..).map(|number| format!("{stem}_{number}"));
                let mut spellings = [stem.clone(), format!("{stem}_")].into_iter().chain(numbered);
                spellings.find(|own| taken.insert(own.clone())).unwrap_or_default()
            });
        };
        graph.inputs.iter().for_each(|&id| name(id, &graph[id].name));
        for node in &graph.nodes {
            for (index, &id) in node.outputs.iter().enumerate() {
                name(id, if index == 0 { &node.name } else { &graph[id].name });
            }
        }
        for node in &graph.nodes {
            for (index, &id) in node.inputs.iter().enumerate() {
                if index > 0 && has_weights(graph, node) {
                    names.owners.entry(id).or_insert(node.outputs[0]);
                } else if graph[id].contents != Contents::Runtime {
                    name(id, &graph[id].name);
                }
            }
        }
        names
    }

    pub fn tensor(&self, id: TensorId) -> &str {
        self.tensors.get(&id).map_or("", String::as_str)
    }

    /// The result of the layer whose module holds operand `index` of the weighted `node`.
    pub fn owner(&self, node: &Node, index: usize) -> TensorId {
        self.owners[&node.inputs[index]]
    }
}

/// Python mangles names that start with underscores, and `nn.Module` has many of its own.
pub fn identifier(name: &str) -> String {
    let spelled = |c: char| match c {
        _ if !unicode_ident::is_xid_continue(c) => "_".to_owned(),
        _ if STABLE.iter().any(|letters| letters.contains(&c)) => c.to_string(),
        _ => format!("u{:04x}", u32::from(c)),
    };
    let plain = String::from_iter(name.chars().map(spelled));
    let is_usable =
        plain.starts_with(unicode_ident::is_xid_start) && !plain.starts_with("register_");
    if is_usable { plain } else { format!("layer_{plain}") }
}

#[cfg(test)]
mod tests {
    use super::identifier;

    #[test]
    fn a_name_that_python_would_normalise_is_spelled_out() {
        let names = ["\u{b5}", "\u{3bc}", "\u{fb01}n", "e\u{301}", "größe.層"];
        assert_eq!(names.map(identifier), ["u00b5", "\u{3bc}", "ufb01n", "eu0301", "größe_層"]);
    }
}
