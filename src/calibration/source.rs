//! The samples for one input: a `.npy` stack, or a folder of arrays or images.

use std::path::{Path, PathBuf};

use super::picture::{self, Frame};
use super::preparation::{Preparation, Resize};
use super::shapes::{Declared, mismatch, resolve, spelled};
use crate::files;
use crate::formats::npy::{self, Array, Header};
use crate::tensor::Shape;

const IMAGES: [&str; 3] = ["png", "jpg", "jpeg"];

/// Holds *items*, of which a sample takes one, or one for each row of a batch.
pub struct Source {
    path: PathBuf,
    kind: Kind,
    /// The input's.
    pub shape: Vec<usize>,
    items: usize,
    item_elements: usize,
}

enum Kind {
    Stack(Header),
    /// A stack whose items are not each in one piece.
    Columns(Array),
    Arrays(Vec<PathBuf>, Shape),
    Images(Vec<PathBuf>, Frame),
}

pub enum Item {
    Array(Array),
    Levels(Vec<f32>),
}

pub fn unusable(path: &Path) -> impl Fn(String) -> String {
    move |cause| format!("cannot use `{}`: {cause}", path.display())
}

fn has_extension(path: &Path, known: &[&str]) -> bool {
    path.extension().is_some_and(|own| known.iter().any(|known| own.eq_ignore_ascii_case(known)))
}

/// `path`, or the arrays and images below it in the order of their paths, but for hidden ones.
pub fn files_of(path: &Path) -> Result<Vec<PathBuf>, String> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let is_shown = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.')
    };
    let walk = walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
    let paths = walk.filter_entry(is_shown).map(|entry| entry.map(walkdir::DirEntry::into_path));
    let mut paths =
        paths.collect::<Result<Vec<_>, _>>().map_err(|error| unusable(path)(error.to_string()))?;
    paths.retain(|path| {
        path.is_file() && (has_extension(path, &IMAGES) || has_extension(path, &["npy"]))
    });
    Ok(paths)
}

impl Source {
    /// For the input `name`, whose shape is `wanted`.
    pub fn open(
        path: &Path,
        name: &str,
        wanted: &Declared,
        preparation: &Preparation,
    ) -> Result<Self, String> {
        let files = files_of(path)?;
        let images = files.iter().filter(|file| has_extension(file, &IMAGES)).count();
        let source = match files.first().cloned() {
            None => Err(unusable(path)("it holds no .npy, .png or .jpg file".to_owned())),
            Some(first) if images == files.len() => {
                Self::images(path, files, name, wanted, preparation).map_err(unusable(&first))
            }
            Some(_) if images > 0 => Err(unusable(path)(
                "it holds both arrays and images\nkeep one kind in a folder".to_owned(),
            )),
            Some(first) if path.is_dir() => {
                Self::arrays(path, files, name, wanted).map_err(unusable(&first))
            }
            Some(_) => Self::stack(path, name, wanted).map_err(unusable(path)),
        }?;
        match source.count() {
            0 if source.items == 0 => Err(unusable(path)("it holds no samples".to_owned())),
            0 => Err(unusable(path)(format!(
                "it has too few samples to fill the input `{name}`, {:?}, once",
                source.shape
            ))),
            _ => Ok(source),
        }
    }

    fn images(
        path: &Path,
        files: Vec<PathBuf>,
        name: &str,
        wanted: &Declared,
        preparation: &Preparation,
    ) -> Result<Self, String> {
        let asked = preparation.resize.and_then(|resize| match resize {
            Resize::To(size) => Some(size),
            Resize::Crop | Resize::Stretch => None,
        });
        let size =
            asked.map_or_else(|| picture::decode(&files::read(&files[0])?).map(|own| own.0), Ok)?;
        let takes = format!("the input `{name}` takes {}", spelled(wanted));
        let (frame, shape) = Frame::of(wanted, size).ok_or_else(|| {
            format!("{takes}, which is no image\nprepare the samples as in training, and save them with `numpy.save`")
        })?;
        if asked.is_some_and(|size| size != frame.size) {
            return Err(format!("`resize` asks for {}x{}, but {takes}", size[0], size[1]));
        }
        let (items, item_elements) = (files.len(), frame.elements());
        Ok(Self {
            path: path.to_owned(),
            kind: Kind::Images(files, frame),
            shape,
            items,
            item_elements,
        })
    }

    fn arrays(
        path: &Path,
        files: Vec<PathBuf>,
        name: &str,
        wanted: &Declared,
    ) -> Result<Self, String> {
        let item = npy::read(&files::read(&files[0])?)?.shape;
        let shape = resolve(wanted, &item).ok_or_else(|| mismatch(name, wanted, &item, 0))?;
        let (items, item_elements) = (files.len(), item.elements());
        Ok(Self {
            path: path.to_owned(),
            kind: Kind::Arrays(files, item),
            shape,
            items,
            item_elements,
        })
    }

    fn stack(path: &Path, name: &str, wanted: &Declared) -> Result<Self, String> {
        let (start, length) = files::read_part(path, 0, npy::MAX_START_BYTES)?;
        let header = Header::read(&start, length)?;
        let (whole, item) = (&header.shape[..], header.shape.get(1..).unwrap_or_default());
        let forms = [(whole.first().copied().unwrap_or(1), item), (1, whole)];
        let fitting =
            forms.into_iter().find_map(|(items, item)| Some((items, item, resolve(wanted, item)?)));
        let (items, item, shape) = fitting.ok_or_else(|| mismatch(name, wanted, item, 1))?;
        let item_elements = item.iter().product();
        let kind = match header.is_row_major {
            true => Kind::Stack(header),
            false => Kind::Columns(npy::read(&files::read(path)?)?),
        };
        Ok(Self { path: path.to_owned(), kind, shape, items, item_elements })
    }

    fn batch(&self) -> usize {
        (self.shape.iter().product::<usize>() / self.item_elements.max(1)).max(1)
    }

    /// Of samples.
    pub fn count(&self) -> usize {
        self.items / self.batch()
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn holds_images(&self) -> bool {
        matches!(self.kind, Kind::Images(..))
    }

    /// The items that make a sample.
    pub fn items(&self, sample: usize) -> std::ops::Range<usize> {
        sample * self.batch()..(sample + 1) * self.batch()
    }

    /// What a message calls an item.
    pub fn name(&self, item: usize) -> String {
        match &self.kind {
            Kind::Arrays(files, _) | Kind::Images(files, _) => {
                format!("`{}`", files[item].display())
            }
            _ => format!("row {item} of `{}`", self.path.display()),
        }
    }

    /// The error gives the cause alone.
    pub fn read(&self, item: usize, preparation: &Preparation) -> Result<Item, String> {
        let row = |type_name: &str, data: Vec<u8>| {
            Item::Array(Array {
                type_name: type_name.to_owned(),
                shape: [self.item_elements].into(),
                data,
            })
        };
        Ok(match &self.kind {
            Kind::Stack(header) => {
                let length = self.item_elements * header.width;
                let (mut data, _) =
                    files::read_part(&self.path, (header.bytes + item * length) as u64, length)?;
                if data.len() < length {
                    return Err("the file has become shorter".to_owned());
                }
                header.make_little_endian(&mut data);
                row(&header.type_name, data)
            }
            Kind::Columns(array) => {
                let length = array.data.len() / self.items;
                row(&array.type_name, array.data[item * length..][..length].to_vec())
            }
            Kind::Arrays(files, shape) => match npy::read(&files::read(&files[item])?)? {
                array if array.shape == *shape => Item::Array(array),
                array => {
                    return Err(format!(
                        "its shape is {}, but that of {} is {shape}",
                        array.shape,
                        self.name(0)
                    ));
                }
            },
            Kind::Images(files, frame) => {
                Item::Levels(frame.read(&files::read(&files[item])?, preparation)?)
            }
        })
    }
}
