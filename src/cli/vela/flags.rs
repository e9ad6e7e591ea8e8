//! The flags of Vela 5.2, and which of them Avior cannot honour.

use std::path::PathBuf;

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches};

use crate::cli::shape_flags::ShapeFlags;
use crate::cli::target_flags::TargetFlags;
use crate::cli::{Failure, Outcome};
use crate::formats::tflite;

/// What Vela's system configuration and memory mode are called when the NPU is to choose them.
const INTERNAL_DEFAULT: &str = "internal-default";
pub const DEFAULT_NPU: &str = "ethos-u55-256";

/// These tune or trace Vela's own algorithms, and change no result. Some take a value.
const INTERNAL_SWITCHES: &str = "\
    verbose-graph verbose-quantization verbose-packing verbose-tensor-purpose verbose-schedule \
    verbose-allocation verbose-high-level-command-stream verbose-operators verbose-weights \
    verbose-cycle-estimate verbose-progress timing show-subgraph-io-summary enable-debug-db \
    force-symmetric-int-weights debug-force-legacy-core debug-force-regor disable-chaining \
    disable-fwd disable-cascading disable-buffering disable-ifm-reuse";
const INTERNAL_OPTIONS: &str =
    "tensor-allocator max-block-dependency recursion-limit hillclimb-max-iterations";

#[derive(clap::Args)]
#[command(
    // Python's argparse takes any unambiguous prefix of a flag, and the last of two values.
    infer_long_args = true,
    args_override_self = true,
    mut_arg("accelerator_config", |arg| arg.help(format!("The NPU [default: {DEFAULT_NPU}]"))),
    after_help = "Vela's other flags tune or trace its own algorithms. They are accepted, with a note.\n\n\
                  Example:\n  avior vela kws.tflite --accelerator-config ethos-u55-128"
)]
pub struct Flags {
    /// A .tflite, .tosa or .avior file
    #[arg(required_unless_present_any =
        ["version", "api_version", "supported_ops_report", "list_config_files", "list_configs"])]
    pub network: Option<PathBuf>,
    /// Where to write NAME_vela.tflite or NAME_vela.npz, and the summary
    #[arg(long, value_name = "FOLDER", default_value = "output")]
    pub output_dir: PathBuf,
    #[arg(long, value_enum, default_value = "tflite", value_name = "FORMAT")]
    pub output_format: Container,
    /// Which of the file's models or signatures, if it has several
    #[arg(long, value_name = "NAME")]
    pub model: Option<String>,
    /// TFLite operators to leave on the CPU, such as SOFTMAX,MEAN
    #[arg(long, value_name = "OP", value_delimiter = ',', value_parser = builtin)]
    pub ignore_ops: Vec<String>,
    /// The alignment of the tensors that the CPU sees: a power of two from 16
    #[arg(long, value_name = "BYTES", value_parser = alignment)]
    pub cpu_tensor_alignment: Option<u32>,
    /// List the layers that run on the CPU
    #[arg(long)]
    pub show_cpu_operations: bool,
    /// List each layer's figures, and write them to NAME_per-layer.csv
    #[arg(long)]
    pub verbose_performance: bool,
    /// Describe the memories
    #[arg(long)]
    pub verbose_config: bool,
    /// List the layout of each feature map
    #[arg(long)]
    pub verbose_tensor_format: bool,
    /// List every command
    #[arg(long)]
    pub verbose_register_command_stream: bool,
    /// The four flags above
    #[arg(long)]
    pub verbose_all: bool,
    /// Write SUPPORTED_OPS.md in the working folder
    #[arg(long)]
    pub supported_ops_report: bool,
    /// Name the configuration file that is built in
    #[arg(long)]
    pub list_config_files: bool,
    /// List the sections of a configuration file
    #[arg(long, value_name = "FILE")]
    pub list_configs: Option<PathBuf>,
    /// Print the version of Vela whose command line this is
    #[arg(long)]
    pub version: bool,
    #[arg(long, hide = true)]
    pub api_version: bool,
    #[arg(long, hide = true, value_parser = ["COP1", "COP2"], default_value = "COP1")]
    cop_format: String,
    #[arg(long, hide = true)]
    separate_io_regions: bool,
    /// ExecuTorch passes this flag of Vela 5.3 for a model whose state the delegate keeps.
    #[arg(long, hide = true)]
    pub separate_persistent_region: bool,
    #[arg(long, hide = true, default_value_t = TFLITE_EXP_RANGE)]
    experimental_softmax_int16_neg_exp_range: f64,
    #[command(flatten)]
    pub internal: Internal,
    #[command(flatten)]
    pub shapes: ShapeFlags,
    #[command(flatten)]
    pub target: TargetFlags,
}

/// How far below the largest score TFLite's 16-bit softmax still tells values apart.
const TFLITE_EXP_RANGE: f64 = 10.0;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Container {
    Tflite,
    Raw,
}

/// Vela takes a builtin's name in any letter case, and some without their underscores.
fn builtin(text: &str) -> Result<String, &'static str> {
    let plain = |name: &str| name.replace('_', "").to_ascii_uppercase();
    let mut names = (0..=u8::MAX).map(|code| tflite::operator_name(code.into()));
    names.find(|name| plain(name) == plain(text)).ok_or("TFLite has no such builtin operator")
}

fn alignment(text: &str) -> Result<u32, &'static str> {
    let bytes = text.parse().ok().filter(|bytes: &u32| (16..=1 << 20).contains(bytes));
    bytes
        .filter(|bytes| bytes.is_power_of_two())
        .ok_or("expected a power of two from 16 to 1048576")
}

/// The flags about Vela's own algorithms that were given.
pub struct Internal(pub Vec<&'static str>);

fn internal_flags() -> impl Iterator<Item = (&'static str, ArgAction)> {
    let switches = INTERNAL_SWITCHES.split(' ').map(|name| (name, ArgAction::SetTrue));
    switches.chain(INTERNAL_OPTIONS.split(' ').map(|name| (name, ArgAction::Set)))
}

impl clap::Args for Internal {
    fn augment_args(command: clap::Command) -> clap::Command {
        let hidden = |(name, action)| Arg::new(name).long(name).action(action).hide(true);
        command.args(internal_flags().map(hidden))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Internal {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let is_given = |name: &&str| matches.value_source(name) == Some(ValueSource::CommandLine);
        Ok(Self(internal_flags().map(|(name, _)| name).filter(is_given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|given| *self = given)
    }
}

impl Flags {
    /// Refuses a flag that would give a firmware something other than it expects.
    pub fn require_supported(&self) -> Outcome {
        let given = |name| self.internal.0.contains(&name);
        let (flag, cause) = if self.separate_io_regions {
            ("--separate-io-regions", "inputs and outputs always lie in the arena")
        } else if self.cop_format != "COP1" {
            ("--cop-format COP2", "command streams have the COP1 header, which Arm's driver reads")
        } else if self.experimental_softmax_int16_neg_exp_range != TFLITE_EXP_RANGE {
            ("--experimental-softmax-int16-neg-exp-range", "softmax always equals TFLite's")
        } else if given("force-symmetric-int-weights") && given("debug-force-legacy-core") {
            // Only Vela's legacy core heeds the flag.
            ("--force-symmetric-int-weights", "weights keep their zero points, to stay exact")
        } else {
            return Ok(());
        };
        Err(Failure::Usage(format!("Avior cannot honour `{flag}`: {cause}\nleave the flag out")))
    }
}

/// `None` for the name that stands for the NPU's default.
pub fn unless_default(name: Option<String>) -> Option<String> {
    name.filter(|name| name != INTERNAL_DEFAULT)
}
