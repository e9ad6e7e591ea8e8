//! Fills the `@HOLES@` of a template.

/// In one pass, so that a value which looks like a hole stays as it is. A value's further lines
/// take the indentation of its first.
pub fn fill(template: &str, holes: &[(&str, String)]) -> String {
    let mut text = String::new();
    for (index, part) in template.split('@').enumerate() {
        if index % 2 == 0 {
            text += part;
            continue;
        }
        let (_, value) = holes.iter().find(|hole| hole.0 == part).expect("every hole has a value");
        let line = text.rsplit('\n').next().unwrap_or_default();
        let margin = format!("\n{}", &line[..line.len() - line.trim_start().len()]);
        text += &value.trim_end().replace('\n', &margin);
    }
    text
}

/// `lines` for a place that is one level in already.
pub fn indent(lines: &str) -> String {
    lines.trim_end().replace('\n', "\n    ")
}
