//! The work of `avior-build`, which is the crate to use from `build.rs`.

#[cfg(feature = "float")]
mod float;
#[cfg(test)]
mod tests;
mod watch;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use bytes::Bytes;

use crate::analysis::driver::{Opened, Purpose};
use crate::analysis::kernels::NO_KERNEL;
use crate::analysis::render::{printable, render, worth_showing};
use crate::analysis::{Diagnostic, Model, locate};
use crate::db::Database;
use crate::diagnostics::{Problem, Severity};
use crate::ethosu::cache::Cache;
use crate::ethosu::host::Host;
use crate::files;
use crate::firmware::rust::{self, Choices, Module, Names};
use crate::project::{self, Options, ProjectError, STANDALONE, Search, stem};

/// Which package to build the models of.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// The folder of the package's manifest.
    pub package: &'a Path,
    /// The folder of its workspace's manifest.
    pub workspace: Option<&'a Path>,
    /// Settings in the form of `avior.toml`, which override the package's.
    pub settings: &'a str,
    /// Cargo's `OUT_DIR`.
    pub out_dir: &'a Path,
}

/// What became of a [`Request`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// Each of several lines, ready to show. If there are any, nothing was written.
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
    /// The files that were read, and the folders that globs search.
    pub inputs: Vec<PathBuf>,
    /// How many layers' weights were not in the cache.
    pub layers_encoded: usize,
    /// How many generated files changed.
    pub files_written: usize,
}

/// Compiles a package's models into the files that `avior_rt::include_model!` includes.
pub fn build(request: Request<'_>) -> Report {
    // The script of a Cargo that was killed runs on, and must not write its older result over ours.
    let _turn = files::lock(&request.out_dir.join("avior.lock"));
    let mut session = Session {
        request,
        search: Search::default(),
        cache: Cache::on_disk(&request.out_dir.join("avior-cache")),
        outputs: BTreeMap::new(),
        report: Report::default(),
    };
    if let Err(error) = session.build_project() {
        session.fail(error);
    }
    let Session { mut report, search, .. } = session;
    // Cargo takes a file that does not exist to have changed.
    report.inputs.extend(search.files.into_iter().filter(|path| path.exists()));
    report.inputs.sort();
    report.inputs.dedup();
    report
}

struct Session<'a> {
    request: Request<'a>,
    search: Search,
    cache: Cache,
    /// By file name.
    outputs: BTreeMap<String, Bytes>,
    report: Report,
}

impl Session<'_> {
    fn build_project(&mut self) -> Result<(), ProjectError> {
        let Request { package, workspace, settings, .. } = self.request;
        let project = self.search.in_package(package, workspace)?;
        let project = project.under(self.search.in_text(&package.join("build.rs"), settings)?);
        if project.patterns.is_empty() {
            let help = "add `models = [\"models/*.tflite\"]` under `[package.metadata.avior]`";
            let message = format!("`{}` lists no model", package.join("Cargo.toml").display());
            return Err(ProjectError::new(message).help(help));
        }
        let watched = watch::globs(&project, self.request.out_dir, &mut self.report.warnings);
        self.report.inputs.extend(watched);
        for path in project.models()? {
            self.report.inputs.extend(watch::links(&path, package, self.request.out_dir));
            refuse_nearer_settings(&path, package)?;
            if let Err(error) = self.build_file(&path, &project.options_for(&path)) {
                self.fail(error);
            }
        }
        if self.report.errors.is_empty() {
            self.write_outputs().map_err(ProjectError::new)?;
            self.report.layers_encoded = self.cache.sweep();
        }
        Ok(())
    }

    fn fail(&mut self, error: ProjectError) {
        let lines: Vec<_> = error.to_string().lines().map(printable).collect();
        let text = lines.join("\n  = help: ");
        // Every model of a package meets the same fault in its settings.
        if !self.report.errors.contains(&text) {
            self.report.errors.push(text);
        }
    }

    fn build_file(&mut self, path: &Path, options: &Options) -> Result<(), ProjectError> {
        self.report.inputs.push(files::identity(path));
        let mut settings = options.settings()?;
        // A board's default is for its vendor's runtime, and `avior-rt` keeps state in place.
        settings.options.state_form.get_or_insert_with(|| "in-place".to_owned());
        #[cfg(feature = "float")]
        let opened = match options.quantizing.clone().calibration() {
            Some(calibration) => self.quantized(path, settings, &calibration),
            None => Opened::open(path, settings),
        };
        #[cfg(not(feature = "float"))]
        let opened = Opened::open(path, settings);
        let opened = opened.map_err(ProjectError::new)?;
        let (db, models, diagnostics) = (&opened.db, opened.models(), opened.diagnostics());
        self.report.inputs.extend(opened.files_read());
        self.show(db, diagnostics);
        if diagnostics.iter().any(Diagnostic::is_error) {
            return Ok(());
        }
        if models.is_empty() {
            return Err(ProjectError::new(format!("`{}` holds no `model`", path.display())));
        }
        let mut names = Names::new(&[]);
        let mut source = String::new();
        for (index, model) in models.into_iter().enumerate() {
            let name = names.give(model.id.name(db), "model");
            match self.module(&opened, model, &name, &format!("{}-{index}", stem(path)), options) {
                Ok(module) => {
                    source += &module.source;
                    self.outputs.extend(module.files);
                }
                Err(errors) => self.show(db, &errors),
            }
        }
        self.outputs.insert(format!("{}.rs", stem(path)), source.into());
        Ok(())
    }

    fn module(
        &mut self,
        opened: &Opened,
        model: Model,
        module: &str,
        file_prefix: &str,
        options: &Options,
    ) -> Result<Module, Vec<Diagnostic>> {
        let (db, host) = (&opened.db, Host { cache: Some(&self.cache), ..Host::default() });
        let built = opened.build(model, Purpose::Firmware, &host);
        self.show(db, &built.warnings);
        let build = built.accepted()?;
        let source = options.self_test.unwrap_or(false).then(|| model.live_graph(db));
        let link_section = options.link_section.as_deref();
        let choices = Choices { module, file_prefix, link_section, self_test: source.as_ref() };
        rust::generate(&build, &choices).map_err(|error| {
            let message = format!("cannot generate code: {error}");
            vec![locate(db, Problem::new(&NO_KERNEL, model.site(db), message))]
        })
    }

    fn show(&mut self, db: &Database, diagnostics: &[Diagnostic]) {
        for diagnostic in worth_showing(diagnostics) {
            match diagnostic.severity {
                Severity::Error => self.report.errors.push(render(db, diagnostic, false)),
                Severity::Warning => self.report.warnings.push(render(db, diagnostic, false)),
                Severity::Note => {}
            }
        }
    }

    /// Writes the files that differ, and removes those of earlier builds.
    fn write_outputs(&mut self) -> Result<(), String> {
        let folder = self.request.out_dir.join("avior");
        let all: Vec<_> = self.outputs.iter().map(|(name, b)| (folder.join(name), b)).collect();
        // First, since many file systems take `Net.rs` of the last build for `net.rs` of this one.
        files::keep_only(&folder, &all.iter().map(|(path, _)| path.clone()).collect());
        let changed = all.iter().filter(|(path, bytes)| files::read(path).as_ref() != Ok(bytes));
        let changed: Vec<_> = changed.map(|(path, bytes)| (path.as_path(), &bytes[..])).collect();
        files::write_all(&changed)?;
        self.report.files_written = changed.len();
        Ok(())
    }
}

/// The editor and the command line take the nearest settings, and must agree with the build.
fn refuse_nearer_settings(model: &Path, package: &Path) -> Result<(), ProjectError> {
    let (model, package) = (files::identity(model), files::identity(&package.join("Cargo.toml")));
    let Some(package) = package.parent().filter(|folder| model.starts_with(folder)) else {
        return Ok(());
    };
    let between = model.ancestors().skip(1).take_while(|&folder| folder != package);
    let Some(nearer) = between.map(|folder| folder.join(STANDALONE)).find(|path| path.is_file())
    else {
        return Ok(());
    };
    let message = format!("the editor would take these settings for `{}`", stem(&model));
    let help = "Cargo takes the package's: move them to `overrides` there";
    Err(project::Place::new(&nearer, "", 0..0).error(message).help(help))
}
