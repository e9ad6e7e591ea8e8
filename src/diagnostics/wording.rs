//! Small pieces of English that many messages need.

use std::fmt::Display;

/// The candidate that `written` is most likely a misspelling of.
pub fn near_miss<'a>(
    written: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let written = written.to_lowercase();
    let length = written.chars().count();
    let limit = length.div_ceil(3).min(4);
    candidates
        .into_iter()
        .filter(|candidate| candidate.chars().count().abs_diff(length) <= limit)
        .map(|candidate| (strsim::osa_distance(&written, &candidate.to_lowercase()), candidate))
        .filter(|&(distance, _)| distance <= limit && distance < length)
        .min()
        .map(|(_, candidate)| candidate)
}

/// "`a`, `b` or `c`".
pub fn alternatives<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| format!("`{item}`")).collect();
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} or {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// Whether `character` would command a terminal, break a line, or reorder the text around it.
pub fn is_unprintable(character: char) -> bool {
    let sets_direction = matches!(
        character,
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
    );
    character.is_control() || sets_direction || matches!(character, '\u{2028}' | '\u{2029}')
}

/// "1 tensor", "2 tensors".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// "512 B", "20.4 KiB". Rounded up, so that a need which is typed in as a budget is met. A budget
/// is rounded to whole bytes, so less than half a byte does not count.
pub fn byte_size(count: u64) -> String {
    match count {
        0..1024 => format!("{count} B"),
        _ => format!("{:.1} KiB", ((count as f64 - 0.5) * 10.0 / 1024.0).ceil() / 10.0),
    }
}

/// "12.5 µs", "3.25 ms". Rounded up, as [`byte_size`] is.
pub fn duration(nanoseconds: u64) -> String {
    match nanoseconds {
        ..100_000 => format!("{:.1} µs", nanoseconds.div_ceil(100) as f64 / 10.0),
        _ => format!("{:.2} ms", nanoseconds.div_ceil(10_000) as f64 / 100.0),
    }
}

/// `part` as a percentage of `whole`.
pub fn share(part: u64, whole: u64) -> String {
    match 100.0 * part as f64 / whole.max(1) as f64 {
        0.0 => "0%".to_owned(),
        ..0.1 => "<0.1%".to_owned(),
        percent => format!("{percent:.1}%"),
    }
}

/// 1234567 as "1,234,567".
pub fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}
