//! From bytes to blocks, in TOSA's own terms: operators refer to values by name.

use std::collections::HashMap;

use super::schema::{self, block, location, operator, region, root, shape, tensor, version};
use crate::formats::error::{Error, Result};
use crate::formats::flatbuffer::{File, Table};
use crate::graph::Tensor;
use crate::tensor::{Blob, Contents, DType, Element, Shape, TensorType};

pub struct Blocks<'a> {
    pub main: Block<'a>,
    /// By name. A fault in one matters only if a branch or a loop runs it.
    others: HashMap<String, Result<Block<'a>>>,
}

pub struct Block<'a> {
    pub name: String,
    pub tensors: HashMap<String, Declared<'a>>,
    pub shapes: HashMap<String, Vec<i64>>,
    pub operators: Vec<Operator<'a>>,
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
}

/// A tensor that is judged only when it is used, so that an operator we lack is reported first.
pub struct Declared<'a> {
    table: Table<'a>,
    data: &'a [u8],
}

pub struct Operator<'a> {
    pub code: u32,
    pub attributes: Option<Table<'a>>,
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    /// What the exporter says of the operator's origin.
    pub location: &'a [u8],
}

impl Operator<'_> {
    /// Empty for a code that we do not know.
    pub fn name(&self) -> &'static str {
        schema::operator_name(self.code).unwrap_or_default()
    }
}

impl<'a> Blocks<'a> {
    pub fn named(&self, name: &str) -> Result<&Block<'a>> {
        let missing = || Error::damaged(format!("there is no block {name:?}"));
        let found = self.others.get(name).ok_or_else(missing)?.as_ref();
        found.map_err(|error| error.clone().at(format!("block {name:?}")))
    }

    /// The main block last.
    pub fn all(&self) -> Vec<&Block<'a>> {
        let mut all: Vec<_> = self.others.values().flatten().collect();
        all.sort_by_key(|block| &block.name);
        all.push(&self.main);
        all
    }
}

pub fn blocks<'a>(file: &'a File<'a>) -> Result<Blocks<'a>> {
    let top = file.root().map_err(|error| error.at("the header"))?;
    check_version(top)?;
    let regions = top.tables(root::REGIONS)?;
    let main = main_of(&regions, region::NAME)?.tables(region::BLOCKS)?;
    let main = block(file, main_of(&main, block::NAME)?)?;
    let mut others = HashMap::new();
    for region in regions {
        for table in region.tables(region::BLOCKS)? {
            let name = table.string(block::NAME)?;
            if let Some(twin) = others.get_mut(&name) {
                *twin = Err(Error::damaged("two blocks have that name"));
            } else if name != main.name {
                others.insert(name, block(file, table));
            }
        }
    }
    Ok(Blocks { main, others })
}

fn block<'a>(file: &'a File<'a>, own: Table<'a>) -> Result<Block<'a>> {
    let tensors = own.tables(block::TENSORS)?.into_iter().map(|table| {
        let name = table.string(tensor::NAME)?;
        // Its data is only a first value, and plain IDENTITY operators may read and write it.
        if table.scalar(tensor::VARIABLE, 0_u8)? != 0 {
            return Err(Error::new(format!(
                "{name:?} is a variable, and Avior reads no TOSA state"
            ))
            .help("export the state as an input and an output"));
        }
        let data = match table.scalar::<u64>(tensor::OFFSET, 0)? {
            0 | 1 => table.bytes(tensor::DATA, 1)?,
            offset => file.take(offset as usize, table.scalar::<u64>(tensor::SIZE, 0)? as usize)?,
        };
        Ok((name, Declared { table, data }))
    });
    let shapes = own.tables(block::SHAPES)?.into_iter().map(|table| {
        let extents = DType::I64.integers(table.bytes(shape::DATA, 1)?);
        let rank = table.scalar::<u32>(shape::RANK, 0)? as usize;
        Ok((table.string(shape::NAME)?, extents.take(rank).collect()))
    });
    let operators = own.tables(block::OPERATORS)?.into_iter().map(|table| {
        Ok(Operator {
            code: table.scalar(operator::CODE, 0)?,
            attributes: table.table(operator::ATTRIBUTES)?,
            inputs: table.strings(operator::INPUTS)?,
            outputs: table.strings(operator::OUTPUTS)?,
            location: table
                .table(operator::LOCATION)?
                .map_or(Ok(&[][..]), |place| place.bytes(location::TEXT, 1))?,
        })
    });
    Ok(Block {
        name: own.string(block::NAME)?,
        tensors: tensors.collect::<Result<_>>().map_err(|error| error.at("the tensors"))?,
        shapes: shapes.collect::<Result<_>>().map_err(|error| error.at("the shapes"))?,
        operators: operators.collect::<Result<_>>().map_err(|error| error.at("the operators"))?,
        inputs: own.strings(block::INPUTS)?,
        outputs: own.strings(block::OUTPUTS)?,
    })
}

/// Arm's tools stamp 1.1 by default, which only adds operators and types to 1.0.
fn check_version(top: Table) -> Result<()> {
    let table = top.table(root::VERSION)?.ok_or_else(|| Error::damaged("it has no version"))?;
    let [major, minor, patch] =
        [version::MAJOR, version::MINOR, version::PATCH].map(|slot| table.scalar(slot, -1_i32));
    let (major, minor, patch) = (major?, minor?, patch?);
    let help = match (major, minor) {
        (1, 0 | 1) => return Ok(()),
        (..=0, _) => "export the model again with tools for TOSA 1.0",
        _ => "export the model as TOSA 1.0, or update Avior",
    };
    let draft = if table.scalar(version::DRAFT, 1_u8)? == 0 { "" } else { " (a draft)" };
    let message =
        format!("it is TOSA {major}.{minor}.{patch}{draft}, and Avior reads TOSA 1.0 and 1.1");
    Err(Error::new(message).help(help))
}

/// The region or block that is called `main`, or else the first.
fn main_of<'a>(tables: &[Table<'a>], name: u16) -> Result<Table<'a>> {
    let main = tables.iter().find(|table| table.bytes(name, 1).is_ok_and(|name| name == b"main"));
    main.or(tables.first()).copied().ok_or_else(|| Error::damaged("it holds no graph"))
}

impl Declared<'_> {
    pub fn stored_bytes(&self) -> usize {
        self.data.len()
    }

    pub fn is_constant(&self) -> bool {
        !self.data.is_empty()
    }

    pub fn ty(&self) -> Result<TensorType> {
        let code = self.table.scalar(tensor::TYPE, 0)?;
        let dtype = match schema::type_of(code) {
            Some((_, Some(dtype))) => dtype,
            Some((name, None)) => {
                return Err(Error::new(format!("Avior has no type for {name}"))
                    .help("export the model for TOSA's integer profile"));
            }
            None => return Err(Error::damaged(format!("there is no type {code}"))),
        };
        let extents = self.table.vector::<i32>(tensor::SHAPE)?;
        if self.table.scalar(tensor::UNRANKED, 0_u8)? != 0 || extents.iter().any(|&e| e < 1) {
            return Err(Error::new("its shape is dynamic or empty")
                .help("export the model with every extent fixed"));
        }
        let shape = Shape(extents.into_iter().map(|extent| extent as usize).collect());
        require_addressable(&shape)?;
        Ok(TensorType::new(Element::plain(dtype), shape))
    }

    pub fn constant(&self, name: &str) -> Result<Tensor> {
        let ty = self.ty()?;
        let (count, is_packed) =
            (ty.shape.elements(), self.table.scalar(tensor::TYPE, 0)? == schema::INT4);
        let needed = match ty.dtype() {
            _ if is_packed => count.div_ceil(2),
            DType::I64 => count * schema::INT48_BYTES,
            _ => ty.bytes(),
        };
        // Arm's serializer pads the data to whole words.
        let data = self.data.get(..needed).ok_or_else(|| {
            Error::damaged(format!("`{ty}` takes {needed} bytes, not {}", self.data.len()))
        })?;
        let bytes: Vec<u8> = match ty.dtype() {
            _ if is_packed => {
                let halves = data.iter().flat_map(|&byte| [byte << 4, byte]);
                halves.map(|half| (half as i8 >> 4) as u8).take(count).collect()
            }
            DType::I64 => data.chunks_exact(schema::INT48_BYTES).flat_map(widen_48_bits).collect(),
            _ => data.to_vec(),
        };
        Ok(Tensor::new(name, ty, Contents::Constant(Blob::new(bytes))))
    }
}

fn widen_48_bits(bytes: &[u8]) -> [u8; 8] {
    let sign = (bytes[5] as i8 >> 7) as u8;
    std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(sign))
}

pub fn require_addressable(shape: &Shape) -> Result<()> {
    if shape.rank() > Shape::MAX_RANK {
        return Err(Error::new(format!("a tensor of rank {} has too many axes", shape.rank())));
    }
    match shape.elements() > Shape::MAX_ELEMENTS {
        true => Err(Error::new(format!("a tensor of shape {shape} is too large"))),
        false => Ok(()),
    }
}
