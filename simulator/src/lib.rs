//! Decodes, verifies, executes and times Arm Ethos-U command streams.
