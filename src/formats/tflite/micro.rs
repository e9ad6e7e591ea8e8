//! The kernels that TensorFlow Lite Micro needs for a file, by their names in its op resolver.

use super::error::Result;
use super::operator::Code;
use super::state;
use crate::graph::Graph;

/// What follows `Add` in the methods of `MicroMutableOpResolver`, for builtin operators.
const BUILTINS: &str = "\
    Abs Add AddN ArgMax ArgMin AssignVariable AveragePool2D BatchMatMul BatchToSpaceNd \
    BroadcastArgs BroadcastTo CallOnce Cast Ceil Concatenation Conv2D Cos CumSum DepthToSpace \
    DepthwiseConv2D Dequantize Div DynamicUpdateSlice Elu EmbeddingLookup Equal Exp ExpandDims \
    Fill Floor FloorDiv FloorMod FullyConnected Gather GatherNd Greater GreaterEqual HardSwish If \
    L2Normalization L2Pool2D LeakyRelu Less LessEqual Log LogSoftmax LogicalAnd LogicalNot \
    LogicalOr Logistic MaxPool2D Maximum Mean Minimum MirrorPad Mul Neg NotEqual Pack Pad PadV2 \
    Prelu Quantize ReadVariable ReduceAll ReduceMax ReduceMin Relu Relu6 Reshape ResizeBilinear \
    ResizeNearestNeighbor ReverseV2 Round Rsqrt SelectV2 Shape Sin Slice Softmax SpaceToBatchNd \
    SpaceToDepth Split SplitV Sqrt Square SquaredDifference Squeeze StridedSlice Sub Sum Svdf \
    Tanh Transpose TransposeConv UnidirectionalSequenceLSTM Unpack VarHandle While ZerosLike";

/// The same for custom operators whose code is `Signal` and then this name.
const SIGNAL: &str = "\
    Delay Energy FftAutoScale FilterBank FilterBankLog FilterBankSpectralSubtraction \
    FilterBankSquareRoot Framer Irfft OverlapAdd PCAN Rfft Stacker Window";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kernel {
    /// What follows `Add` in the resolver's method, if TensorFlow Lite Micro has the kernel.
    pub method: Option<&'static str>,
    /// The operator's name in the file.
    pub name: String,
}

/// Each kernel that the written form of `graph` calls, once.
pub fn kernels(graph: &Graph) -> Result<Vec<Kernel>> {
    let exports = state::export(graph)?.into_iter().map(|(_, export)| export);
    let operators = exports.flat_map(|export| export.operators.into_iter().chain(export.setup));
    let codes = operators.map(|operator| operator.code);
    let mut kernels =
        Vec::from_iter(codes.map(|code| Kernel { method: method(&code), name: code.name }));
    kernels.sort();
    kernels.dedup();
    Ok(kernels)
}

/// How many resource variables the written form of `graph` has.
pub fn resource_variables(graph: &Graph) -> Result<usize> {
    Ok(state::export(graph)?[0].1.handles.len())
}

fn method(code: &Code) -> Option<&'static str> {
    if !code.custom {
        let name = code.name.replace('_', "");
        return BUILTINS.split(' ').find(|method| method.eq_ignore_ascii_case(&name));
    }
    match code.name.as_str() {
        "ethos-u" => Some("EthosU"),
        "CIRCULAR_BUFFER" => Some("CircularBuffer"),
        "TFLM_DECODE" => Some("Decode"),
        "TFLite_Detection_PostProcess" => Some("DetectionPostprocess"),
        name => SIGNAL.split(' ').find(|&method| name.strip_prefix("Signal") == Some(method)),
    }
}

#[cfg(test)]
mod tests {
    use super::super::builtins::operator_name;
    use super::*;

    #[test]
    fn every_builtin_method_belongs_to_one_operator() {
        let code = |number| Code { name: operator_name(number), custom: false, version: 1 };
        let mut found = Vec::from_iter((0..256).filter_map(|number| method(&code(number))));
        found.sort();
        assert_eq!(found, Vec::from_iter(BUILTINS.split(' ')));
    }
}
