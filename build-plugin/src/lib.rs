//! Compiles neural networks for Arm Ethos-U from a Cargo build script.
//!
//! List the models in `Cargo.toml`:
//!
//! ```toml
//! [package.metadata.avior]
//! models = ["models/kws.tflite"]
//! target = "ethos-u55-128"
//! ```
//!
//! Call [`build`] from `build.rs`, and write `avior_rt::include_model!("kws");` in the crate.

#![warn(missing_docs)]

mod directives;
mod options;
#[cfg(all(test, unix))]
mod tests;
mod workspace;

use std::env;
use std::path::{Path, PathBuf};
use std::thread::available_parallelism;
use std::time::Instant;

use avior::plugin::Request;
pub use options::Options;
use toml::Table;

/// Compiles the models that `[package.metadata.avior]` lists. Errors fail the crate's build.
pub fn build() {
    Builder::new().build();
}

/// Settings in code. They override those in `Cargo.toml`.
///
/// ```no_run
/// use avior_build::{Builder, Options};
///
/// Builder::new()
///     .model("models/*.avior")
///     .options(Options::new().target("ethos-u55-256").sram_budget(256 * 1024))
///     .options_for("kws", Options::new().optimise("Size"))
///     .build();
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "nothing is compiled until `build`"]
pub struct Builder {
    models: Vec<String>,
    options: Options,
    overrides: Table,
}

impl Builder {
    /// A builder that changes nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a file or a glob, from the package's folder. Any of these replace `models`.
    pub fn model(mut self, path: impl AsRef<Path>) -> Self {
        self.models.push(path.as_ref().to_string_lossy().into_owned());
        self
    }

    /// Sets the options of every model.
    pub fn options(self, options: Options) -> Self {
        Self { options, ..self }
    }

    /// Sets the options of the file with this stem.
    pub fn options_for(mut self, stem: &str, options: Options) -> Self {
        self.overrides.insert(stem.to_owned(), options.into_table().into());
        self
    }

    /// Compiles the models. Call it once: it removes the code of models that it was not given.
    ///
    /// # Panics
    ///
    /// Outside a build script.
    pub fn build(self) {
        let started = Instant::now();
        let (package, out_dir) = (folder_from("CARGO_MANIFEST_DIR"), folder_from("OUT_DIR"));
        keep_to_cargo_jobs();
        let workspace = workspace::root(&package, &out_dir);
        let (workspace, settings) = (workspace.as_deref(), &self.into_settings());
        let request = Request { package: &package, workspace, settings, out_dir: &out_dir };
        let report = avior::plugin::build(request);
        print!("{}", directives::for_cargo(&report));
        eprintln!(
            "avior: encoded {} layers and wrote {} files in {:.1} ms",
            report.layers_encoded,
            report.files_written,
            started.elapsed().as_secs_f64() * 1e3
        );
    }

    /// In the form of `avior.toml`, so that both are checked and read alike.
    fn into_settings(self) -> String {
        let mut table = self.options.into_table();
        table.insert("models".to_owned(), self.models.into());
        table.insert("overrides".to_owned(), self.overrides.into());
        table.to_string()
    }
}

fn folder_from(variable: &str) -> PathBuf {
    let folder = env::var_os(variable);
    folder.unwrap_or_else(|| panic!("{variable} is not set: call this from build.rs")).into()
}

/// Weights are encoded on every core, unless Cargo was told to use fewer.
fn keep_to_cargo_jobs() {
    let jobs = env::var("NUM_JOBS").ok().and_then(|jobs| jobs.parse().ok());
    let is_fewer = |&jobs: &usize| available_parallelism().is_ok_and(|cores| jobs < cores.get());
    if let Some(jobs) = jobs.filter(is_fewer) {
        // This fails only if the script has set up the threads itself.
        _ = rayon_core::ThreadPoolBuilder::new().num_threads(jobs).build_global();
    }
}
