//! Counts the queries that an edit makes salsa execute.

use std::path::Path;
use std::sync::{Arc, Mutex};

use super::{Fixture, sample_weights};
use crate::db::Database;

const SOURCE: &str = r#"weights w = "net.safetensors";

fn smooth(x) {
    avg_pool2d(x, size: 3, padding: same)
}

fn unrelated(x) { x }

model net(x: i8(0.5, 0)[1, 16, 16, 4]) {
    let small = max_pool2d(x, size: 2, stride: 2);
    let soft = smooth(small);
    let both = add(small, soft, out: i8(1.0, 0));
    let scores = dense(both, w.fc.filter, out: i8(w.fc.out));
    softmax(scores)
}
"#;
const LAYER_QUERIES: [&str; 3] = ["type_relation", "qnn_checks", "legality"];

struct Executed(Vec<String>);

impl Executed {
    fn after(change: impl FnOnce(&mut Fixture)) -> Self {
        let log = Arc::new(Mutex::new(Vec::new()));
        let sink = log.clone();
        let db = Database::observed(move |query| sink.lock().unwrap().push(query));
        let mut fixture = Fixture::in_database(db, SOURCE);
        assert_eq!(fixture.rendered(), "");
        let first = Self(std::mem::take(&mut log.lock().unwrap()));
        assert_eq!(first.layers(), [5; 3], "a fresh start checks each layer once");
        change(&mut fixture);
        assert_eq!(fixture.rendered(), "");
        Self(std::mem::take(&mut log.lock().unwrap()))
    }

    fn after_replacing(old: &str, new: &str) -> Self {
        assert!(SOURCE.contains(old));
        Self::after(|fixture| fixture.edit(&SOURCE.replace(old, new)))
    }

    fn count(&self, query: &str) -> usize {
        self.0.iter().filter(|executed| *executed == query).count()
    }

    fn layers(&self) -> [usize; 3] {
        LAYER_QUERIES.map(|query| self.count(query))
    }
}

#[test]
fn a_comment_recomputes_nothing_past_the_parse() {
    let mut executed = Executed::after_replacing("fn smooth", "// Blurs.\n\nfn   smooth").0;
    executed.sort();
    executed.dedup();
    assert_eq!(executed, ["item", "outline", "parse"]);
}

#[test]
fn a_rename_checks_no_layer() {
    let executed = Executed::after_replacing("small", "halved");
    assert_eq!((executed.layers(), executed.count("resolve")), ([0; 3], 1));
}

#[test]
fn a_layer_inserted_at_the_top_is_the_only_one_checked() {
    let inserted = "let x = max_pool2d(x, size: 5, padding: same);\n    let small";
    assert_eq!(Executed::after_replacing("let small", inserted).layers(), [1; 3]);
}

#[test]
fn an_edit_inside_a_fn_checks_only_that_layer() {
    let executed = Executed::after_replacing("size: 3", "size: 5");
    assert_eq!((executed.layers(), executed.count("resolve")), ([1; 3], 1));
}

#[test]
fn an_edit_inside_a_fn_that_is_not_called_leaves_the_model_alone() {
    let executed = Executed::after_replacing("{ x }", "{ softmax(x) }");
    assert_eq!((executed.count("expand"), executed.count("place")), (0, 0));
}

#[test]
fn a_new_type_ripples_only_as_far_as_types_change() {
    assert_eq!(Executed::after_replacing("i8(1.0, 0)", "i8(2.0, 0)").layers(), [2; 3]);
}

#[test]
fn new_weights_check_only_the_layer_that_reads_them() {
    let retrain =
        |f: &mut Fixture| f.db.set_weights(Path::new("net.safetensors"), sample_weights(2));
    let executed = Executed::after(retrain);
    assert_eq!((executed.layers(), executed.count("parse")), ([1; 3], 0));
}
