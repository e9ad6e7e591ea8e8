//! The back end's entry point.

use super::binary::Binary;
use super::error::BackendError;
use super::host::Host;
use super::program::Program;
use super::target::Target;

/// Schedules `program`, compresses its weights, plans its memory and emits its command streams.
///
/// The result depends on nothing but `program` and `target`. With a `host` that caches, a second
/// call compresses only the weights that changed, which makes it cheap enough for an editor.
pub fn generate(
    _program: &Program,
    _target: &Target,
    _host: &dyn Host,
) -> Result<Binary, BackendError> {
    Err(BackendError::Unsupported { node: 0, reason: "the emitter is not written yet".to_owned() })
}
