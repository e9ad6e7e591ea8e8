//! `avior vela`: the build behind Vela's flags, defaults and file names, for existing scripts.

mod flags;
mod tables;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use flags::{Container, DEFAULT_NPU, Flags, unless_default};

use super::layers::{self, LayerFigures};
use super::output_format::OutputFormat;
use super::{Failure, Outcome, destination, output};
use crate::analysis::Settings;
use crate::analysis::build::Build;
use crate::analysis::driver::{Opened, Purpose};
use crate::ethosu::legality::manual::page_with_limits;
use crate::ethosu::target::{ConfigFile, StateForm, TargetOptions};
use crate::firmware::raw;
use crate::formats::tflite;
use crate::graph::{Graph, Node, Placement};
use crate::import;
use crate::inspect::disassemble;
use crate::ops::{Op, SIGNATURES};

/// Scripts compare what `--version` and `--api-version` print with the Vela that they need.
const VELA_VERSION: &str = "5.2.0";
const VELA_API_VERSION: &str = "1.5";

/// Compile with Vela's command line, defaults and output files
#[derive(clap::Parser)]
#[command(name = "vela")]
pub struct Vela {
    #[command(flatten)]
    flags: Flags,
}

impl Vela {
    pub fn run(mut self) -> Outcome {
        if let Some(answer) = self.answer() {
            return answer;
        }
        self.flags.require_supported()?;
        if let Some(ignored) = Some(&self.flags.internal.0).filter(|names| !names.is_empty()) {
            let names = Vec::from_iter(ignored.iter().map(|name| format!("`--{name}`")));
            output::note(&format!(
                "ignored, as only Vela's own algorithms need it: {}",
                names.join(", ")
            ));
        }
        let network = self.flags.network.take().unwrap_or_default();
        let opened = self.open(&network)?;
        let model = opened.checked(|_| true)?;
        let build = opened.binary(model, Purpose::Run, None)?;
        let layers = layers::figures(&opened.db, model, &build);

        let files = self.files(&network, &model.live_graph(&opened.db), &build, &layers)?;
        let paths = Vec::from_iter(files.iter().map(|(path, _)| path.clone()));
        let read = [vec![network], self.flags.target.config.clone(), opened.files_read()];
        destination::check(&paths, &read.concat())?;
        destination::write(&Vec::from_iter(
            files.iter().map(|(path, bytes)| (&**path, &bytes[..])),
        ))?;
        self.describe(&build, &layers)?;
        paths.iter().for_each(|path| output::result(&format!("Wrote {}", path.display())));
        Ok(())
    }

    /// For the flags that ask a question, and compile nothing.
    fn answer(&self) -> Option<Outcome> {
        let flags = &self.flags;
        if flags.version || flags.api_version {
            output::result(if flags.version { VELA_VERSION } else { VELA_API_VERSION });
            let own = env!("CARGO_PKG_VERSION");
            output::status(&format!("Avior {own}, with the command line of Vela {VELA_VERSION}"));
        } else if flags.supported_ops_report {
            let pages = Vec::from_iter(SIGNATURES.iter().map(|op| page_with_limits(op)));
            let path = Path::new("SUPPORTED_OPS.md");
            let written = destination::write(&[(path, pages.join("\n").as_bytes())]);
            return Some(written.map(|()| output::result(&format!("Wrote {}", path.display()))));
        } else if flags.list_config_files {
            output::result(&format!("Available config files:\n{}", ConfigFile::STANDARD));
        } else {
            return flags.list_configs.as_deref().map(list_configs);
        }
        Some(Ok(()))
    }

    /// Vela reads no `avior.toml` or `Cargo.toml`, so only the flags count.
    fn open(&self, network: &Path) -> Outcome<Opened> {
        let given = self.flags.target.options()?;
        let mut options = TargetOptions {
            system_config: unless_default(given.system_config.clone()),
            memory_mode: unless_default(given.memory_mode.clone()),
            ..given
        };
        if options.leaves_npu_open() {
            options.accelerator_config = Some(DEFAULT_NPU.to_owned());
            output::note(&format!(
                "building for Vela's default NPU, {DEFAULT_NPU}\n`--accelerator-config` names \
                 another; NXP's own Vela assumes the i.MX93's ethos-u65-256"
            ));
        }
        options.resolve()?;
        let tensor_alignment = self.flags.cpu_tensor_alignment.map(u64::from);
        let mut settings = Settings { options, tensor_alignment, ..Settings::default() };
        settings.outputs_in_arena = self.flags.output_format != Container::Tflite;
        let opened = if import::is_foreign(network) {
            let shapes = &self.flags.shapes;
            let graph = import::read_shaped(network, &shapes.input_shape, &shapes.outputs)?;
            settings.on_cpu = ignored_operators(&graph, &self.flags.ignore_ops);
            // Vela leaves resource variables to the runtime, so a firmware made for it keeps those.
            let has_variables = graph.nodes.iter().any(|node| matches!(node.op, Op::Variable(_)));
            if has_variables && self.flags.output_format == Container::Tflite {
                settings.options.state_form.get_or_insert_with(|| "variables".to_owned());
            }
            Opened::import(&graph, network, settings)?
        } else if self.flags.ignore_ops.is_empty() {
            Opened::open(network, settings)?
        } else {
            let message = "`--ignore-ops` names TFLite's operators\nin text, mark a layer `#[cpu]`";
            return Err(Failure::Usage(message.to_owned()));
        };
        opened.only(self.flags.model.as_ref(), network)
    }

    fn files(
        &self,
        network: &Path,
        source: &Graph,
        build: &Build,
        layers: &[LayerFigures],
    ) -> Outcome<Vec<(PathBuf, Vec<u8>)>> {
        let (flags, found) = (&self.flags, &build.inspection);
        let stem = network.file_stem().unwrap_or_default();
        let path = |suffix: &str| {
            let mut name = stem.to_owned();
            name.push(suffix);
            flags.output_dir.join(name)
        };
        let format = match flags.output_format {
            Container::Tflite => OutputFormat::Tflite,
            Container::Raw => OutputFormat::Raw,
        };
        let failed = |cause| format!("cannot compile `{}`: {cause}", network.display());
        let has_state = build.compiled.graph.states().next().is_some();
        if flags.separate_persistent_region && has_state {
            return Err(failed("Avior cannot keep state in a region of its own".to_owned()).into());
        }
        let is_kept = found.target.state_form == Some(StateForm::InPlace);
        if flags.output_format == Container::Raw && has_state && !is_kept {
            return Err(failed(raw::STATE_AT_RISK.to_owned()).into());
        }
        // A result may be a part of a larger tensor, which alone is aligned.
        let alignment = flags.cpu_tensor_alignment.unwrap_or(1) as usize;
        let mut planned = build.compiled.graph.tensors.iter();
        if let Some(odd) = planned.find(|t| t.arena_offset.is_some_and(|at| at % alignment != 0)) {
            return Err(
                failed(format!("{:?} cannot be aligned to {alignment} bytes", odd.name)).into()
            );
        }
        let binary = path(&format!("_vela.{}", format.extension()));
        let bytes = format.encode(&binary, source, build).map_err(failed)?;
        let summary = tables::summary(&stem.to_string_lossy(), found, layers);
        // The name comes from a user's `.ini` file.
        let system = found.target.system_config.replace(std::path::is_separator, "_");
        let mut files = vec![(binary, bytes), (path(&format!("_summary_{system}.csv")), summary)];
        if flags.verbose_performance || flags.verbose_all {
            files.push((path("_per-layer.csv"), tables::per_layer(found, layers)));
        }
        Ok(files)
    }

    /// Ends with the summary, whose first line names the NPU.
    fn describe(&self, build: &Build, layers: &[LayerFigures]) -> Outcome {
        let (flags, found) = (&self.flags, &build.inspection);
        let wants = |flag: bool| flag || flags.verbose_all;
        if wants(flags.verbose_config) {
            output::result(&format!("{:#?}", found.target));
        }
        if wants(flags.verbose_register_command_stream) {
            output::result(&disassemble(&build.compiled.graph).map_err(|e| e.to_string())?);
        }
        if wants(flags.verbose_tensor_format) {
            output::result(&found.layouts());
        }
        if wants(flags.verbose_performance) {
            output::result(&layers::table(layers));
        }
        let on_cpu = layers.iter().filter(|layer| layer.placement == Placement::Cpu);
        for layer in on_cpu.filter(|_| flags.show_cpu_operations) {
            output::result(&format!("CPU: {} = {}", layer.op, layer.name));
        }
        output::result(&found.to_string());
        Ok(())
    }
}

fn list_configs(path: &Path) -> Outcome {
    let sections = ConfigFile::section_names(super::target_flags::read_config(path)?)?;
    let lines = sections.iter().map(|name| format!("\n   {name}"));
    output::result(&format!(
        "Configurations defined in {}:{}",
        path.display(),
        String::from_iter(lines)
    ));
    Ok(())
}

/// The operators of `graph`, by Avior's names, that are among `builtins` in a TFLite file.
fn ignored_operators(graph: &Graph, builtins: &[String]) -> BTreeSet<&'static str> {
    let examples = graph.nodes.iter().filter(|_| !builtins.is_empty());
    let examples = BTreeMap::from_iter(examples.map(|node| (node.op.name(), node)));
    let is_ignored = |node: &Node| {
        let alone = Graph { nodes: vec![node.clone()], ..graph.clone() };
        let kernels = tflite::kernels(&alone).unwrap_or_default();
        kernels.iter().any(|kernel| builtins.contains(&kernel.name))
    };
    examples.into_iter().filter(|(_, node)| is_ignored(node)).map(|(name, _)| name).collect()
}
