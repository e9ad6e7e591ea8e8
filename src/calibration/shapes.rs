//! Fits the shape of an array to that of an input, which may leave extents open.

/// `None` for an open extent.
pub type Declared = [Option<usize>];

/// The input's shape if an array of the shape `item` fills it, or one row of its batch.
pub fn resolve(wanted: &Declared, item: &[usize]) -> Option<Vec<usize>> {
    let without_ones = |shape: &[usize]| Vec::from_iter(shape.iter().copied().filter(|&n| n != 1));
    if let Some(fixed) = wanted.iter().copied().collect::<Option<Vec<_>>>() {
        let mut parts =
            [Some(&fixed[..]), fixed.get(1..).filter(|_| fixed.len() > 1)].into_iter().flatten();
        return parts.any(|part| without_ones(part) == without_ones(item)).then(|| fixed.clone());
    }
    let batch = [wanted[0].unwrap_or(1)];
    // Grey images are usually saved without their one channel.
    let forms = [&[item][..], &[&batch, item], &[&batch, item, &[1]], &[&batch, &[1], item]];
    let fits = |shape: &Vec<usize>| {
        shape.len() == wanted.len()
            && shape
                .iter()
                .zip(wanted)
                .all(|(&own, wanted)| own > 0 && wanted.is_none_or(|n| n == own))
    };
    forms.into_iter().map(<[_]>::concat).find(fits)
}

pub fn spelled(wanted: &Declared) -> String {
    let extents = wanted.iter().map(|extent| extent.map_or("?".to_owned(), |own| own.to_string()));
    format!("[{}]", extents.collect::<Vec<_>>().join(", "))
}

/// Why arrays of the shape `item` do not fit, and what to do. `axes` come before those of `item`
/// in the file.
pub fn mismatch(name: &str, wanted: &Declared, item: &[usize], axes: usize) -> String {
    let cause = format!(
        "a sample has the shape {item:?}, but the input `{name}` takes {}",
        spelled(wanted)
    );
    let moved = |is_last: bool| {
        let first = item.len().checked_sub(3)?;
        let mut order: Vec<_> = (0..axes + item.len()).collect();
        order[axes + first..].rotate_right(if is_last { 1 } else { 2 });
        resolve(wanted, &Vec::from_iter(order[axes..].iter().map(|&axis| item[axis - axes])))?;
        let [found, needed] = if is_last { ["last", "first"] } else { ["first", "last"] };
        Some(format!(
            "its channels come {found}, and the model's {needed}: save `data.transpose({order:?})`"
        ))
    };
    let help = moved(true).or_else(|| moved(false));
    format!(
        "{cause}\n{}",
        help.as_deref()
            .unwrap_or("stack the samples along a first axis, each in the input's shape")
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_open_extents_from_the_data() {
        let wanted = [None, Some(3), None, None];
        assert_eq!(resolve(&wanted, &[3, 48, 64]), Some(vec![1, 3, 48, 64]));
        assert_eq!(resolve(&wanted, &[2, 3, 48, 64]), Some(vec![2, 3, 48, 64]));
        assert_eq!(resolve(&[None, Some(1), None, None], &[5, 6]), Some(vec![1, 1, 5, 6]));
        assert_eq!(resolve(&wanted, &[48, 64, 3]), None);
        assert!(
            mismatch("x", &wanted, &[48, 64, 3], 1).ends_with("`data.transpose([0, 3, 1, 2])`")
        );
    }

    #[test]
    fn ignores_axes_of_one_and_fills_a_batch() {
        let grey = [1, 8, 6, 1].map(Some);
        assert_eq!(resolve(&grey, &[8, 6]), Some(vec![1, 8, 6, 1]));
        assert_eq!(resolve(&grey, &[6, 8]), None);
        assert_eq!(resolve(&[Some(4), Some(10)], &[10]), Some(vec![4, 10]));
    }
}
