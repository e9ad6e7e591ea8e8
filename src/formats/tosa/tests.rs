//! Damaged files, round trips, and what an imported layer costs.
