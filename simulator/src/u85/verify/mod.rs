//! The checks that need nothing but one chain or one transfer.

pub(super) mod blocks;
pub(super) mod chains;
pub(super) mod limits;
