//! TOSA 1.0 graphs, in Arm's FlatBuffers serialization.
//!
//! `read` turns bytes into blocks in TOSA's own terms, and `import` those into a graph. Writing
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
use crate::passes::{self, control, integer};

/// Whether `bytes` claim to be a TOSA graph.
pub fn is_tosa(bytes: &[u8]) -> bool {
    bytes.get(4..8) == Some(schema::IDENTIFIER.as_bytes())
}

pub fn read(bytes: &[u8]) -> Result<Graph> {
    with_blocks(bytes, |blocks| {
        let mut graph = fused(control::flatten(import::graph(blocks)?));
        import::names::name_nodes(&mut graph, blocks);
        Ok(graph)
    })
}

fn fused(mut graph: Graph) -> Graph {
    graph.subgraphs = graph.subgraphs.into_iter().map(fused).collect();
    passes::run(graph, integer::IMPORT)
}

/// The layers that Avior 0.1.0 read, by which the weights files of its imports name their entries.
#[cfg(feature = "cli")]
pub fn read_as_first_release(bytes: &[u8]) -> Result<Graph> {
    with_blocks(bytes, |blocks| Ok(passes::run(import::graph(blocks)?, integer::FIRST_RELEASE)))
}

fn with_blocks(bytes: &[u8], import: impl FnOnce(&read::Blocks) -> Result<Graph>) -> Result<Graph> {
    if !is_tosa(bytes) {
        return Err(Error::new("this is not a TOSA graph: bytes 4 to 7 are not `TOSA`")
            .help("pass the binary that Arm's serializer or `tosa-translate --serialize` wrote"));
    }
    import(&read::blocks(&File::new(bytes))?)
}

/// `graph` has passed its checks.
#[cfg(any(feature = "cli", test))]
pub fn write(graph: &Graph) -> Result<Vec<u8>> {
    write::file(&export::block(graph)?)
}
