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

pub use self::import::names::{MODULE_PREFIX, is_generated};
use super::error::{Error, Result};
use super::flatbuffer::File;
use crate::graph::Graph;
use crate::passes::{self, integer};

/// Whether `bytes` claim to be a TOSA graph.
pub fn is_tosa(bytes: &[u8]) -> bool {
    bytes.get(4..8) == Some(schema::IDENTIFIER.as_bytes())
}

pub fn read(bytes: &[u8]) -> Result<Graph> {
    with_block(bytes, |block| {
        let mut graph = passes::run(import::graph(block)?, integer::IMPORT);
        import::names::name_nodes(&mut graph, block);
        Ok(graph)
    })
}

/// The layers that Avior 0.1.0 read, by which the weights files of its imports name their entries.
#[cfg(feature = "cli")]
pub fn read_as_first_release(bytes: &[u8]) -> Result<Graph> {
    with_block(bytes, |block| Ok(passes::run(import::graph(block)?, integer::FIRST_RELEASE)))
}

fn with_block(bytes: &[u8], import: impl FnOnce(&read::Block) -> Result<Graph>) -> Result<Graph> {
    if !is_tosa(bytes) {
        return Err(Error::new("this is not a TOSA graph: bytes 4 to 7 are not `TOSA`")
            .help("pass the binary that Arm's serializer or `tosa-translate --serialize` wrote"));
    }
    import(&read::block(&File::new(bytes))?)
}

/// `graph` has passed its checks.
#[cfg(any(feature = "cli", test))]
pub fn write(graph: &Graph) -> Result<Vec<u8>> {
    write::file(&export::block(graph)?)
}
