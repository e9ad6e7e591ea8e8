//! A table for the terminal or for Markdown.

use super::Format;
use crate::analysis::render::printable;
use crate::ide::code;

/// A name from the user's files, which stays text in Markdown.
pub fn name(text: &str, format: Format) -> String {
    match format {
        Format::Markdown => code(text).replace('|', "\\|"),
        _ => printable(text),
    }
}

/// The first row is the headings. The first `words` columns align left, and the figures right.
pub fn table(rows: &[Vec<String>], words: usize, format: Format) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths = Vec::from_iter((0..rows[0].len()).filter_map(width));
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, &width))| {
            if column < words { format!("{cell:width$}") } else { format!("{cell:>width$}") }
        });
        match format {
            Format::Markdown => format!("| {} |\n", Vec::from_iter(cells).join(" | ")),
            _ => format!("{}\n", Vec::from_iter(cells).join("  ").trim_end()),
        }
    };
    let rule = (0..widths.len()).map(|column| if column < words { " --- |" } else { " ---: |" });
    let rule = (format == Format::Markdown).then(|| format!("|{}\n", String::from_iter(rule)));
    [line(&rows[0])].into_iter().chain(rule).chain(rows[1..].iter().map(line)).collect()
}
