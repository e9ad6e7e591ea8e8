//! The report, budget errors, `avior diff` and `avior sweep` say what to change.

use serde_json::Value;

use crate::folder::Folder;

/// `big` has a hundred times the MACs of any other layer, and 25 KiB of weights to fetch.
fn network(channels: usize) -> String {
    format!(
        "const Q = i8(0.05, 0);
model m(x: Q[1, 32, 32, 16]) {{
    let small = conv2d(x, placeholder(Q[16, 1, 1, 16]), out: Q);
    let big = conv2d(small, placeholder(Q[{channels}, 5, 5, 16]), out: Q);
    max_pool2d(big, size: 2, stride: 2)
}}"
    )
}

fn json(folder: &Folder, arguments: &str) -> Value {
    serde_json::from_str(&folder.run(0, &format!("{arguments} --format json"))).unwrap()
}

#[test]
fn a_report_over_budget_opens_with_the_slowest_layer_and_keeps_its_charts() {
    let folder = Folder::new();
    folder.write("a.avior", network(64).replace("model", "#[budget(sram: 1 KiB)] model"));
    folder.run(1, "report a.avior");
    let page = folder.text("a.html");
    let first = page.split_once("Slowest layers").unwrap().1.split_once("</li>").unwrap().0;
    assert!(first.contains(">big</a>") && first.contains("with more SRAM"), "{first}");
    for section in ["By operator", "Memory peak", "Arena over time", "SRAM against latency"] {
        assert!(page.contains(section), "{section}");
    }
    assert!(!page.contains('`'));
}

#[test]
fn a_report_has_errors_before_warnings_and_equal_layers_once() {
    let folder = Folder::new();
    let text = "const Q = i8(0.05, 0);
#[budget(latency: 1 us)]
model m(x: f32[1, 32, 32, 16]) {
    let body = for n in 0..6 from x = quantize(x, out: Q) {
        conv2d(x, placeholder(Q[16, 3, 3, 16]), padding: same, out: Q)
    };
    let last = max_pool2d(body, size: 2);
    last
}";
    folder.write("a.avior", text);
    folder.run(1, "report a.avior");
    let page = folder.text("a.html");
    assert!(page.find("remark error").unwrap() < page.find("remark warning").unwrap());
    let slowest = page.split_once("Slowest layers").unwrap().1.split_once("</ol>").unwrap().0;
    assert!(slowest.contains("and 5 more like it") && slowest.contains(">last<"), "{slowest}");
}

#[test]
fn budget_errors_name_attention_and_commands() {
    let folder = Folder::new();
    let text = "#[budget(flash: 100 B, latency: 1 us)]
model m(q: i8(0.05, 0)[1, 64, 32]) {
    matmul(q, q, transpose_right: true, out: i8(0.5, 0))
}";
    folder.write("a.avior", text);
    let printed = folder.run(1, "check a.avior");
    assert!(printed.contains("attention") && printed.contains("the most commands"), "{printed}");
}

#[test]
fn a_latency_error_offers_more_sram_only_if_that_would_do() {
    let folder = Folder::new();
    folder.write("a.avior", network(64));
    let quick = json(&folder, "diff a.avior a.avior")["before"]["nanoseconds"].as_u64().unwrap();
    let least = &json(&folder, "diff a.avior a.avior --optimise Size")["before"]["sram_bytes"];
    for (budget, is_enough) in [(quick.div_ceil(1000) + 1, true), (1, false)] {
        let budget = format!("#[budget(sram: {least} B, latency: {budget} us)] model");
        folder.write("a.avior", network(64).replace("model", &budget));
        let printed = folder.run(1, "check a.avior");
        assert_eq!(printed.contains("help: allow more SRAM"), is_enough, "{printed}");
    }
}

#[test]
fn a_latency_budget_alone_finds_the_sram_that_meets_it() {
    // The last layer's weights can be fetched during the first, as far as there is room for them.
    let text = "const Q = i8(0.05, 0);
model m(x: Q[1, 24, 24, 16]) {
    let busy = conv2d(x, placeholder(Q[16, 7, 7, 16]), padding: same, out: Q);
    dense(reshape(max_pool2d(busy, size: 3, stride: 3), shape: [1, 1024]), placeholder(Q[64, 1024]), out: Q)
}";
    let folder = Folder::new();
    let figures = |budget: &str, options: &str| {
        folder.write("a.avior", text.replace("model", &format!("{budget} model")));
        let totals = &json(&folder, format!("diff a.avior a.avior {options}").trim_end())["before"];
        ["sram_bytes", "nanoseconds"].map(|key| totals[key].as_u64().unwrap())
    };
    let ([_, usual], [most, quickest]) = (figures("", ""), figures("#[budget(sram: 1 MiB)]", ""));
    let allowed = usual.midpoint(quickest) / 1000;
    assert!((quickest..usual).contains(&(1000 * allowed)), "{quickest}, {usual}");
    for goal in ["--optimise Performance", "--optimise Size"] {
        let [sram, time] = figures(&format!("#[budget(latency: {allowed} us)]"), goal);
        folder.run(0, &format!("check a.avior {goal}"));
        assert!(time <= 1000 * allowed && sram < most, "{sram} bytes, {time} ns");
        assert!(figures(&format!("#[budget(sram: {} B)]", sram - 1), "")[1] > 1000 * allowed);
    }
}

#[test]
fn diff_agrees_with_a_build_and_names_the_layer_that_changed() {
    let folder = Folder::new();
    folder.write("a.avior", network(64));
    folder.write("b.avior", network(32));
    let built = json(&folder, "build b.avior --allow-placeholders -o b.tflite");
    let diff = json(&folder, "diff a.avior b.avior");
    assert_eq!(diff["layers"][0]["name"], "big");
    let compiled = json(&folder, "diff a.avior b.tflite");
    for field in ["cycles", "arena_bytes", "flash_bytes"] {
        assert_eq!([&diff["after"][field], &compiled["after"][field]], [&built[field]; 2]);
    }
    assert!(folder.run(0, "diff a.avior b.avior --format markdown").contains("\n| `big` "));
    assert!(folder.run(0, "diff a.avior a.avior").contains("No layer changed."));
}

#[test]
fn diff_matches_layers_whatever_their_names() {
    let folder = Folder::new();
    let source = |rounds: &str| {
        format!(
            "const Q = i8(0.1, 0);
model m(x: Q[1, 16, 16, 4]) {{
    for n in {rounds} from x = x {{
        max_pool2d(conv2d(x, tensor(Q[4, 1, 1, 4], n), out: Q), size: 2, padding: same)
    }}
}}"
        )
    };
    for (name, rounds) in [("old", "1..9"), ("new", "0..9")] {
        folder.write("source.avior", source(rounds));
        folder.run(0, &format!("export source.avior -o {name}.tflite"));
    }
    folder.run(0, "import old.tflite");
    assert!(folder.text("old.avior").contains("fn "));
    assert!(folder.run(0, "diff old.tflite old.avior").contains("No layer changed."));

    // The import numbers every layer anew after the two that came in front.
    let diff = json(&folder, "diff old.avior new.tflite");
    let only = |side: &str| {
        let layers = diff["layers"].as_array().unwrap().iter();
        Vec::from_iter(layers.filter(|it| it[side].is_null()).map(|it| it["name"].to_string()))
    };
    assert!(only("after").is_empty() && only("before").len() == 2, "{diff:#}");
    assert!(only("before").contains(&"\"conv1\"".to_owned()), "{diff:#}");

    folder.write("a.avior", network(64));
    folder.write("b.avior", network(32).replace("big", "wide"));
    let first = &json(&folder, "diff a.avior b.avior")["layers"][0];
    assert_eq!([&first["before"]["name"], &first["after"]["name"]], ["big", "wide"]);
}

#[test]
fn diff_times_compiled_files_for_their_own_boards_and_by_operation() {
    let folder = Folder::new();
    let built = json(&folder, "build digits.tflite -o board.tflite --board nuvoton-m55m1");
    folder.run(0, "build digits.tflite -o plain.tflite");
    let diff = json(&folder, "diff plain.tflite board.tflite");
    assert_eq!(diff["after"]["cycles"], built["cycles"]);
    let kinds = diff["operations"]["after"].as_object().unwrap().values();
    assert_eq!(built["cycles"], kinds.map(|kind| kind["cycles"].as_u64().unwrap()).sum::<u64>());
    let text = folder.run(0, "diff plain.tflite board.tflite");
    assert!(text.contains("\nconv ") && text.contains("does not record which layer"), "{text}");
}

#[test]
fn sweep_agrees_with_a_build_for_each_target() {
    let folder = Folder::new();
    let sweep = json(&folder, "sweep digits.tflite --on ethos-u55-32,NXP-imx93");
    for (index, flag) in ["--target ethos-u55-32", "--board nxp-imx93"].iter().enumerate() {
        let built = json(&folder, &format!("build digits.tflite -o out.tflite {flag}"));
        assert_eq!(sweep["targets"][index]["cycles"], built["cycles"]);
    }
}
