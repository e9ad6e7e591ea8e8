//! Quantizes a model on its way to the compiler, unless an earlier build has.

use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use super::{FloatModel, Heading, name_as_in_text};
use crate::analysis::Model;
use crate::analysis::driver::Opened;
use crate::db::Db;
use crate::ethosu::cache::Disk;
use crate::ethosu::host::Monitor;
use crate::files;
use crate::formats::tflite;
use crate::quantize::report::Report;
use crate::quantize::{Quantized, Samples};

pub struct Calibrated {
    /// The quantized model, with the float one's name, target and annotations.
    pub opened: Opened,
    pub report: Report,
    pub is_from_cache: bool,
}

impl FloatModel {
    /// As [`Self::quantize`]. The last result for each model and NPU is kept below `cache`.
    pub fn calibrated(
        &self,
        db: &dyn Db,
        model: Model,
        cache: Option<&Path>,
        monitor: &dyn Monitor,
    ) -> Result<Calibrated, String> {
        let (name, npu) = (model.id.name(db), model.target(db).npu.name());
        let place = xxh3_128(format!("{:?} {name} {npu}", files::identity(&self.path)).as_bytes());
        let (disk, key) =
            (cache.map(|own| Disk::new(&own.join(format!("{place:032x}")))), self.key(db, model)?);
        let cannot = |cause: String| format!("cannot quantize `{}`: {cause}", self.path.display());
        type Kept = (Arc<[u8]>, Arc<[u8]>);
        let kept: Option<Kept> = disk.as_ref().and_then(|disk| disk.load(key));
        let is_from_cache = kept.is_some();
        let (file, report) = match kept {
            Some(entry) => entry,
            None => {
                let Quantized { graph, report } = self.quantize(db, model, monitor)?;
                let file = tflite::write(&graph).map_err(|error| cannot(error.to_string()))?;
                let report =
                    serde_json::to_vec(&report).map_err(|error| cannot(error.to_string()))?;
                let entry: (Arc<[u8]>, Arc<[u8]>) = (file.into(), report.into());
                if let Some(disk) = disk {
                    disk.store(key, &entry);
                    disk.keep_only([key].into_iter());
                }
                entry
            }
        };
        // A first build reads the entry back too, so that later ones cannot differ from it.
        let graph = tflite::read(file.to_vec(), &[]).map_err(|error| cannot(error.to_string()))?;
        let mut report =
            serde_json::from_slice(&report).map_err(|error| cannot(error.to_string()))?;
        let path = self.path.with_file_name(format!("{name}.quantized"));
        let mut opened = Opened::import(&graph, &path, model.unit.settings(db).clone())?;
        let text = opened.unit.file(&opened.db).contents(&opened.db).clone()?;
        opened.edit(&path, Heading::of(db, model).above(&text));
        name_as_in_text(&mut report, &graph, &opened);
        Ok(Calibrated { opened, report, is_from_cache })
    }

    /// A hash of all that the result depends on.
    fn key(&self, db: &dyn Db, model: Model) -> Result<u128, String> {
        let mut hash = Xxh3::new();
        hash.update(format!("{:?} {:?}", self.graph, self.goal(db, model)).as_bytes());
        let data = &self.data;
        let samples = (0..data.count())
            .into_par_iter()
            .map(|index| Ok(xxh3_128(&data.read(index)?.concat())));
        for sample in samples.collect::<Vec<Result<_, String>>>() {
            hash.update(&sample?.to_le_bytes());
        }
        Ok(hash.digest128())
    }
}
