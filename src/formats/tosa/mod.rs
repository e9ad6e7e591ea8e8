//! TOSA 1.0 graphs, in Arm's FlatBuffers serialization.
//!
//! `read` turns bytes into a block in TOSA's own terms, and `import` that into a graph. Writing
//! goes the other way, through `export` and `write`.

#[cfg(any(feature = "cli", test))]
mod export;
mod import;
mod read;
mod sampling;
mod schema;
#[cfg(test)]
mod tests;
#[cfg(any(feature = "cli", test))]
mod write;

use super::error::{Error, Result};
use super::flatbuffer::File;
use crate::graph::Graph;
use crate::passes::{self, integer};

/// Whether `bytes` claim to be a TOSA graph.
pub fn is_tosa(bytes: &[u8]) -> bool {
    bytes.get(4..8) == Some(schema::IDENTIFIER.as_bytes())
}

pub fn read(bytes: &[u8]) -> Result<Graph> {
    if !is_tosa(bytes) {
        return Err(Error::new("this is not a TOSA graph: bytes 4 to 7 are not `TOSA`")
            .help("pass the binary that Arm's serializer or `tosa-translate --serialize` wrote"));
    }
    Ok(passes::run(import::graph(&read::block(&File::new(bytes))?)?, integer::FIRST_RELEASE))
}

/// `graph` has passed its checks.
#[cfg(any(feature = "cli", test))]
pub fn write(graph: &Graph) -> Result<Vec<u8>> {
    write::file(&export::block(graph)?)
}
