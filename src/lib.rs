//! A language, language server and compiler for quantized neural networks on Arm Ethos-U.

mod ethosu;
