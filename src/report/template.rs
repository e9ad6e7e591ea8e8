//! The report's markup, which is all in `templates/`. Every value is escaped on its way in.

use std::fmt::Write;

use serde::Serialize;
use upon::{Engine, Value, fmt};

use crate::analysis::render::printable;

macro_rules! templates {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("templates/", $name)))),*] };
}

pub fn render(name: &str, values: impl Serialize) -> String {
    let mut engine = Engine::new();
    engine.set_default_formatter(&escape);
    engine.add_formatter("prose", prose);
    let all = templates![
        "page.html",
        "page.css",
        "findings.html",
        "times.html",
        "layers.html",
        "link.html",
        "chart.svg",
        "diagram.svg"
    ];
    for (name, source) in all {
        engine.add_template(name, source).expect("the templates are well formed");
    }
    engine.template(name).render(values).to_string().expect("the values fit the templates")
}

/// A float is a coordinate or a percentage, for which two decimals are enough.
fn escape(out: &mut fmt::Formatter<'_>, value: &Value) -> fmt::Result {
    match value {
        Value::String(text) => {
            let text = printable(text).replace('&', "&amp;").replace('"', "&quot;");
            Ok(out.write_str(&text.replace('<', "&lt;").replace('>', "&gt;"))?)
        }
        Value::Float(number) => Ok(write!(out, "{}", (number * 100.0).round() / 100.0)?),
        _ => fmt::default(out, value),
    }
}

/// A message, with what stands between backticks as code.
fn prose(out: &mut fmt::Formatter<'_>, value: &Value) -> fmt::Result {
    let Value::String(text) = value else { return escape(out, value) };
    for (index, part) in text.split('`').enumerate() {
        let (open, close) = if index % 2 == 1 { ("<code>", "</code>") } else { ("", "") };
        out.write_str(open)?;
        escape(out, &part.into())?;
        out.write_str(close)?;
    }
    Ok(())
}
