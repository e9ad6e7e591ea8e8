//! Gives a retrained model's numbers the keys that the edited text already uses.

use std::collections::BTreeMap;

use super::printer::METADATA;
use crate::formats::weights::{Origin, Weights};

/// `old` with each imported entry replaced by its counterpart in `new`, or else every way in which
/// the two models differ. Entries that the user added are kept.
pub fn update(old: &Weights, new: &Weights) -> Result<Weights, Vec<String>> {
    if old.origins.is_empty() && !new.origins.is_empty() {
        return Err(vec!["the weights file does not record where its keys came from".to_owned()]);
    }
    let mut unmatched: BTreeMap<&str, (&String, &Origin)> =
        new.origins.iter().map(|(key, origin)| (origin.place.as_str(), (key, origin))).collect();
    let mut updated = Weights { losses: new.losses.clone(), ..old.clone() };
    let mut differences = Vec::new();
    for (key, Origin { place, structure }) in &old.origins {
        match unmatched.remove(place.as_str()) {
            Some((new_key, now)) if now.structure == *structure => {
                updated.entries.insert(key.clone(), new.entries[new_key].clone());
            }
            Some((_, now)) => differences.push(format!(
                "`{key}` ({place}) was in {structure}, which is now {}",
                now.structure
            )),
            None if place.starts_with(METADATA) => {}
            None => differences.push(format!("`{key}` ({place}) of {structure} is gone")),
        }
    }
    let added = unmatched.into_values().map(|(_, new)| new);
    let added = added.filter(|new| !new.place.starts_with(METADATA));
    differences.extend(added.map(|new| format!("{} of {} is new", new.place, new.structure)));
    // A layer such as a slice is all in the text, so an update could not follow its change.
    for (place, structure) in &old.keyless {
        match new.keyless.get(place) {
            Some(now) if now == structure => {}
            Some(now) => differences.push(format!("{place} was {structure}, and is now {now}")),
            None => differences.push(format!("{place}, {structure}, is gone")),
        }
    }
    if differences.is_empty() { Ok(updated) } else { Err(differences) }
}
