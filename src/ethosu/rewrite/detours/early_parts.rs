//! A part of a concatenation that is made long before the rest, as in a U-Net, keeps all of the
//! result alive meanwhile. It can wait in a buffer of its own.

use super::{Crowd, Detour, Place};
use crate::ethosu::limits::EXTENT;
use crate::ethosu::program::{BufferId, Element, Shape, View};

pub fn find(crowd: &Crowd<'_>) -> impl Iterator<Item = Detour> {
    crowd.alive().into_iter().filter_map(|(id, users)| of_buffer(crowd, id, users))
}

fn of_buffer(crowd: &Crowd<'_>, id: BufferId, users: &[usize]) -> Option<Detour> {
    let first = &crowd.run[users[0]];
    let part = View { zero_point: 0, ..first.output };
    let sees_more = |&user: &usize| {
        let mut views = crowd.run[user].views().filter(|view| view.buffer == id);
        views.any(|view| View { zero_point: 0, ..*view } != part)
    };
    let until = users.iter().copied().find(sees_more)?;
    let buffer = crowd.program.buffer(id);
    let suits = until > crowd.peak.operation
        && part.element.bytes() == buffer.element_bytes
        && part.shape.elements() < buffer.shape.elements()
        && !first.kernel.is_transfer()
        && can_be_copied(&part);
    (suits && crowd.begins_here(id)).then_some(Detour {
        buffer: id,
        part,
        place: Place::Part,
        until,
    })
}

/// Whether pooling can write it: pixels in order, and no 32-bit data.
fn can_be_copied(view: &View) -> bool {
    let Shape { h, w, c } = view.shape;
    let pixel = i64::from(c) * i64::from(view.element.bytes());
    view.element != Element::I32
        && [h, w, c].iter().all(|&side| side as usize <= EXTENT)
        && (w == 1 || view.column_stride >= pixel)
        && (h == 1 || view.row_stride >= i64::from(w - 1) * view.column_stride + pixel)
}
