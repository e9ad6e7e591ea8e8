use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use super::calibration_flags::CalibrationFlags;
use super::deny::Deny;
use super::open::ModelArguments;
use super::output::Format;
use super::output_format::OutputFormat;
use super::progress::Progress;
use super::{Outcome, destination, layers, output, watch};
use crate::analysis::driver::{Opened, Purpose};
use crate::engine::verify;
use crate::ethosu::cache::Cache;
use crate::ethosu::host::Monitor;
use crate::files;
use crate::firmware::raw;

/// Compile a model into a verified NPU binary
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  avior build kws.tflite --target ethos-u55-128 -o kws_npu.tflite"
)]
pub struct Build {
    /// The file to write [default: NAME_avior.tflite, .h or .npz in the output folder]
    #[arg(short, long, value_name = "FILE", conflicts_with = "output_dir")]
    output: Option<PathBuf>,
    /// The output folder
    #[arg(long, value_name = "FOLDER", default_value = "output")]
    output_dir: PathBuf,
    #[arg(long, value_enum, default_value_t, ignore_case = true, value_name = "FORMAT")]
    output_format: OutputFormat,
    /// How to print the sizes and cycles. JSON also has each layer's
    #[arg(long, value_enum, default_value_t, ignore_case = true, conflicts_with = "watch")]
    format: Format,
    /// Also execute the binary on the simulator, and compare it with the reference kernels
    #[arg(long, conflicts_with = "allow_placeholders")]
    verify: bool,
    /// Build a sketch, to measure it. The binary computes nothing meaningful
    #[arg(long)]
    allow_placeholders: bool,
    /// Keep running, and build again whenever the model, its weights or its settings change
    #[arg(long)]
    watch: bool,
    #[command(flatten)]
    deny: Deny,
    #[command(flatten)]
    model: ModelArguments,
    #[command(flatten)]
    float: CalibrationFlags,
    /// The output is raw, and no flag says that its runtime keeps state in place.
    #[arg(skip)]
    risks_state: bool,
}

impl Build {
    pub fn run(mut self) -> Outcome {
        // The raw format has no other form of state, whatever the board prefers.
        if matches!(self.output_format, OutputFormat::Raw) {
            self.model.outputs_in_arena = true;
            self.risks_state = self.model.target.state_form.is_none();
            self.model.target.state_form.get_or_insert_with(|| "in-place".to_owned());
        }
        let path = self.output_path();
        destination::check(std::slice::from_ref(&path), &self.model.root_files())?;
        let open = || Ok(self.float.open(&self.model, std::slice::from_ref(&path))?.0);
        if self.watch {
            let roots = || [self.model.root_files(), self.float.files(&self.model)].concat();
            watch::watch(roots, open, |opened, cache| self.compile(opened, Some(cache), &path));
        }
        // The process ends here, which frees the database sooner than dropping it would.
        self.compile(&ManuallyDrop::new(open()?), None, &path)
    }

    fn compile(&self, opened: &Opened, cache: Option<&Cache>, path: &Path) -> Outcome {
        self.model.spare_inputs(opened, &[path.to_owned()])?;
        let (db, model) = (&opened.db, opened.checked(|_| true)?);
        self.deny.judge(&self.model.path, opened.diagnostics())?;
        let purpose = if self.allow_placeholders { Purpose::Measure } else { Purpose::Run };
        let build = opened.binary(model, purpose, cache)?;
        self.deny.judge(&self.model.path, &model.overspending(db, &build))?;
        let source = self.model.path.display();
        if self.verify {
            let line = Progress::new();
            let progress = move |share| line.share_done("Executing", share);
            let difference =
                verify::compare(&model.live_graph(db), &build.compiled.graph, &progress);
            // Erases the line before anything else is printed.
            drop(progress);
            let difference = difference
                .map_err(|error| format!("cannot execute `{source}` to verify it: {error}"))?;
            let cause = difference.map(|difference| format!("on the NPU, {difference}"));
            opened.show_findings(cause.map(|cause| *model.internal(db, cause)))?;
        }
        let bytes = self.output_format.encode(path, &model.live_graph(db), &build);
        let bytes = bytes.map_err(|error| format!("cannot compile `{source}`: {error}"))?;
        if self.risks_state && build.compiled.graph.states().next().is_some() {
            output::warning(raw::STATE_AT_RISK);
        }
        // Whatever watches the output need not be woken for nothing.
        if self.watch && files::read(path).is_ok_and(|old| old == bytes) {
            output::result(&format!("{} is up to date", path.display()));
            return Ok(());
        }
        destination::write(&[(path, &bytes)])?;
        let tell =
            if destination::is_standard_output(path) { output::status } else { output::result };
        let (found, path) = (&build.inspection, path.display());
        if self.format == Format::Json {
            let mut report = found.to_json();
            report["output"] = path.to_string().into();
            report["layers"] = layers::to_json(&layers::figures(db, model, &build));
            tell(&format!("{report:#}"));
        } else {
            let packing = build.compiled.peak.as_ref().map(|peak| format!("tensors    {peak}\n"));
            tell(&format!("{found}{}Wrote {path}", packing.unwrap_or_default()));
        }
        Ok(())
    }

    fn output_path(&self) -> PathBuf {
        let stem = self.model.path.file_stem().unwrap_or_default().to_string_lossy();
        let name = format!("{stem}_avior.{}", self.output_format.extension());
        self.output.clone().unwrap_or_else(|| self.output_dir.join(name))
    }
}
