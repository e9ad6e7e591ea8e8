//! Quantizes the models that have calibration data.

use std::path::Path;

use super::{Session, watch};
use crate::analysis::Settings;
use crate::analysis::driver::Opened;
use crate::analysis::render::printable;
use crate::calibration::{self, Calibration, FloatModel};

impl Session<'_> {
    /// The quantized model; or the float one, if that has errors to show.
    pub(super) fn quantized(
        &mut self,
        path: &Path,
        settings: Settings,
        calibration: &Calibration,
    ) -> Result<Opened, String> {
        let out_dir = self.request.out_dir;
        let data = calibration
            .data
            .iter()
            .filter(|path| path.exists() && watch::can_be_watched(path, out_dir));
        self.report.inputs.extend(data.cloned());
        let (opened, read) = calibration::open(path, settings, calibration)?;
        self.report.inputs.extend(opened.files_read());
        let db = &opened.db;
        let model = match opened.models()[..] {
            _ if calibration::is_needless(&opened) => return Ok(opened),
            [only] => only,
            _ => {
                return Err(format!(
                    "`{}` holds several models, and `calibration` is for one",
                    path.display()
                ));
            }
        };
        let float =
            read.map_or_else(|| FloatModel::new(path, model.live_graph(db), calibration), Ok)?;
        let calibrated =
            float.calibrated(db, model, Some(&out_dir.join("avior-quantized")), &())?;
        let warning =
            |note: &String| printable(&format!("{}: {}", path.display(), note.replace('\n', "; ")));
        self.report.warnings.extend(calibrated.report.notes.iter().map(warning));
        Ok(calibrated.opened)
    }
}
