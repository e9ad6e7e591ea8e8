//! Files that are damaged, hostile or beyond a limit. Values are judged in `tests/oracle`.

use std::fs;

use super::schema::*;
use super::{File, MAX_NODES, Message, Path};
use crate::graph::Graph;

fn node(op: &str, inputs: &[&str], output: &str) -> Node {
    let inputs = inputs.iter().map(|&name| name.into()).collect();
    Node { op: op.into(), inputs, outputs: vec![output.into()], ..Node::default() }
}

fn declared(name: &str) -> Declared {
    let shape = Shape { extents: vec![Extent { value: 2, symbol: String::new() }] };
    let tensor = TensorType { code: 1, shape: Some(shape) };
    Declared { name: name.into(), ty: Some(Type { tensor: Some(tensor) }) }
}

/// From the input `x` of two floats to the output `y`.
fn model(nodes: Vec<Node>, initializers: Vec<Stored>) -> ModelFile {
    let body =
        Body { nodes, initializers, inputs: vec![declared("x")], outputs: vec![declared("y")] };
    ModelFile {
        graph: Some(body),
        opsets: vec![Opset { domain: String::new(), version: 17 }],
        functions: Vec::new(),
    }
}

fn read_at(model: &ModelFile, path: &Path, outputs: &[&str]) -> Result<Graph, String> {
    let outputs: Vec<_> = outputs.iter().map(|&name| name.to_owned()).collect();
    let file = File::decode(model.encode_to_vec().into());
    file.and_then(|file| file.graph(path, &[vec![2]], &outputs)).map_err(|error| error.to_string())
}

fn refusal(model: &ModelFile) -> String {
    read_at(model, Path::new("net.onnx"), &[]).unwrap_err()
}

#[test]
fn every_unknown_operator_is_named_and_can_be_cut_off() {
    let nodes =
        [("Relu", "x", "kept"), ("Floor", "kept", "a"), ("TopK", "a", "b"), ("TopK", "b", "y")];
    let model = model(nodes.map(|(op, from, to)| node(op, &[from], to)).into(), Vec::new());
    let expected = r#"operators Floor on computed values (in "a"), TopK (in "b", "y");"#;
    assert!(refusal(&model).contains(expected), "{}", refusal(&model));
    let cut = read_at(&model, Path::new("net.onnx"), &["kept"]).unwrap();
    assert_eq!((cut.nodes.len(), &*cut[cut.outputs[0]].name), (1, "kept"));
    let misspelt = read_at(&model, Path::new("net.onnx"), &["kep"]).unwrap_err();
    assert!(misspelt.ends_with(r#"did you mean "kept"?"#));
}

#[test]
fn nodes_may_come_in_any_order_but_not_in_a_circle() {
    let backwards = model(vec![node("Tanh", &["a"], "y"), node("Exp", &["x"], "a")], Vec::new());
    let graph = read_at(&backwards, Path::new("net.onnx"), &[]).unwrap();
    assert_eq!(Vec::from_iter(graph.nodes.iter().map(|node| node.op.name())), ["exp", "tanh"]);
    let circle = model(vec![node("Tanh", &["a"], "y"), node("Exp", &["y"], "a")], Vec::new());
    assert!(refusal(&circle).contains("depends on its own result"));
}

#[test]
fn external_data_must_lie_in_the_models_folder() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("my models");
    fs::create_dir_all(folder.join("data")).unwrap();
    for path in [root.path().join("secret"), folder.join("data/w")] {
        fs::write(path, bytemuck::cast_slice(&[9_f32, 2.0, 3.0])).unwrap();
    }
    let read = |location: &str, offset: &str| {
        let entries = [("location", location), ("offset", offset)];
        let external =
            entries.map(|(key, value)| Entry { key: key.into(), value: value.into() }).into();
        let stored = Stored {
            name: "w".into(),
            code: 1,
            extents: vec![2],
            is_external: true,
            external,
            ..Stored::default()
        };
        read_at(
            &model(vec![node("Mul", &["x", "w"], "y")], vec![stored]),
            &folder.join("net.onnx"),
            &[],
        )
    };
    let graph = read("data/w", "4").unwrap();
    let values = graph[graph.nodes[0].inputs[1]].contents.data().unwrap();
    assert_eq!(&values[..], bytemuck::cast_slice::<f32, u8>(&[2.0, 3.0]));
    assert!(read("data/w", "8").unwrap_err().contains("beyond the end"));
    assert!(read("gone", "0").unwrap_err().contains("no such file"));
    let mut outside = vec![
        "../secret".to_owned(),
        "..\\secret".into(),
        root.path().join("secret").display().to_string(),
    ];
    #[cfg(unix)]
    std::os::unix::fs::symlink(root.path().join("secret"), folder.join("link")).unwrap();
    outside.extend(cfg!(unix).then(|| "link".into()));
    for location in outside {
        assert!(
            read(&location, "0").unwrap_err().contains("outside the model's folder"),
            "{location}"
        );
    }
}

#[test]
fn a_file_beyond_a_limit_is_refused() {
    let many = model(vec![Node::default(); MAX_NODES + 1], Vec::new());
    assert!(refusal(&many).contains("more than 100000 nodes"));

    let mut endless = model(vec![node("Again", &["x"], "y")], Vec::new());
    let (inputs, outputs, nodes) =
        (vec!["x".into()], vec!["y".into()], vec![node("Again", &["x"], "y")]);
    endless.functions.push(Function {
        name: "Again".into(),
        inputs,
        outputs,
        nodes,
        ..Function::default()
    });
    assert!(refusal(&endless).contains("nested more than 16 deep"));

    let shape = Stored {
        name: "s".into(),
        code: 7,
        extents: vec![1],
        wide: vec![1 << 30],
        ..Stored::default()
    };
    let huge = model(vec![node("ConstantOfShape", &["s"], "y")], vec![shape]);
    assert!(refusal(&huge).contains("limit of 64 MiB"));
}

#[test]
fn no_part_of_a_file_passes_for_the_whole() {
    let bytes = model(vec![node("Relu", &["x"], "y")], Vec::new()).encode_to_vec();
    for length in 0..bytes.len() {
        let file = File::decode(bytes[..length].to_vec().into());
        assert!(
            file.and_then(|file| file.graph(Path::new("a"), &[vec![2]], &[])).is_err(),
            "{length}"
        );
    }
}
