//! The numbers that TFLite gives to its builtin operators and to their tables of options.

use std::sync::LazyLock;

/// In the order of their codes, from 0.
const OPERATORS: &str = "\
    ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE \
    EMBEDDING_LOOKUP FLOOR FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D \
    LOCAL_RESPONSE_NORMALIZATION LOGISTIC LSH_PROJECTION LSTM MAX_POOL_2D MUL RELU RELU_N1_TO_1 \
    RELU6 RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH SVDF TANH CONCAT_EMBEDDINGS \
    SKIP_GRAM CALL CUSTOM EMBEDDING_LOOKUP_SPARSE PAD UNIDIRECTIONAL_SEQUENCE_RNN GATHER \
    BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND TRANSPOSE MEAN SUB DIV SQUEEZE \
    UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE BIDIRECTIONAL_SEQUENCE_RNN EXP TOPK_V2 SPLIT \
    LOG_SOFTMAX DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM CAST PRELU MAXIMUM ARG_MAX MINIMUM LESS NEG \
    PADV2 GREATER GREATER_EQUAL LESS_EQUAL SELECT SLICE SIN TRANSPOSE_CONV SPARSE_TO_DENSE TILE \
    EXPAND_DIMS EQUAL NOT_EQUAL LOG SUM SQRT RSQRT SHAPE POW ARG_MIN FAKE_QUANT REDUCE_PROD \
    REDUCE_MAX PACK LOGICAL_OR ONE_HOT LOGICAL_AND LOGICAL_NOT UNPACK REDUCE_MIN FLOOR_DIV \
    REDUCE_ANY SQUARE ZEROS_LIKE FILL FLOOR_MOD RANGE RESIZE_NEAREST_NEIGHBOR LEAKY_RELU \
    SQUARED_DIFFERENCE MIRROR_PAD ABS SPLIT_V UNIQUE CEIL REVERSE_V2 ADD_N GATHER_ND COS WHERE \
    RANK ELU REVERSE_SEQUENCE MATRIX_DIAG QUANTIZE MATRIX_SET_DIAG ROUND HARD_SWISH IF WHILE \
    NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND SELECT_V2 DENSIFY SEGMENT_SUM \
    BATCH_MATMUL PLACEHOLDER_FOR_GREATER_OP_CODES CUMSUM CALL_ONCE BROADCAST_TO RFFT2D CONV_3D \
    IMAG REAL COMPLEX_ABS HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE REDUCE_ALL \
    CONV_3D_TRANSPOSE VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE BROADCAST_ARGS \
    RANDOM_STANDARD_NORMAL BUCKETIZE RANDOM_UNIFORM MULTINOMIAL GELU DYNAMIC_UPDATE_SLICE \
    RELU_0_TO_1 UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_SUM ATAN2 \
    UNSORTED_SEGMENT_MIN SIGN BITCAST BITWISE_XOR RIGHT_SHIFT STABLEHLO_LOGISTIC STABLEHLO_ADD \
    STABLEHLO_DIVIDE STABLEHLO_MULTIPLY STABLEHLO_MAXIMUM STABLEHLO_RESHAPE STABLEHLO_CLAMP \
    STABLEHLO_CONCATENATE STABLEHLO_BROADCAST_IN_DIM STABLEHLO_CONVOLUTION STABLEHLO_SLICE \
    STABLEHLO_CUSTOM_CALL STABLEHLO_REDUCE STABLEHLO_ABS STABLEHLO_AND STABLEHLO_COSINE \
    STABLEHLO_EXPONENTIAL STABLEHLO_FLOOR STABLEHLO_LOG STABLEHLO_MINIMUM STABLEHLO_NEGATE \
    STABLEHLO_OR STABLEHLO_POWER STABLEHLO_REMAINDER STABLEHLO_RSQRT STABLEHLO_SELECT \
    STABLEHLO_SUBTRACT STABLEHLO_TANH STABLEHLO_SCATTER STABLEHLO_COMPARE STABLEHLO_CONVERT \
    STABLEHLO_DYNAMIC_SLICE STABLEHLO_DYNAMIC_UPDATE_SLICE STABLEHLO_PAD STABLEHLO_IOTA \
    STABLEHLO_DOT_GENERAL STABLEHLO_REDUCE_WINDOW STABLEHLO_SORT STABLEHLO_WHILE \
    STABLEHLO_GATHER STABLEHLO_TRANSPOSE DILATE STABLEHLO_RNG_BIT_GENERATOR REDUCE_WINDOW \
    STABLEHLO_COMPOSITE STABLEHLO_SHIFT_LEFT STABLEHLO_CBRT STABLEHLO_CASE";

/// In the order of their tags, from 1. After the colon comes a character for each field: its width
/// in bytes, `v` for a vector of four-byte values, or `s` for a string.
const OPTION_TABLES: &str = "\
    Conv2D:1441441 DepthwiseConv2D:1444144 ConcatEmbeddings:4vv LSHProjection:1 Pool2D:144441 \
    SVDF:411 RNN:11 FullyConnected:11111 Softmax:4 Concatenation:41 Add:11 L2Norm:1 \
    LocalResponseNormalization:4444 LSTM:14411 ResizeBilinear:4411 Call:4 Reshape:v SkipGram:441 \
    SpaceToDepth:4 EmbeddingLookupSparse:1 Mul:1 Pad Gather:44 BatchToSpaceND SpaceToBatchND \
    Transpose Reducer:1 Sub:11 Div:1 Squeeze:v SequenceRNN:111 StridedSlice:444441 Exp TopKV2 \
    Split:4 LogSoftmax Cast:11 Dequantize MaximumMinimum ArgMax:1 Less Neg PadV2 Greater \
    GreaterEqual LessEqual Select Slice TransposeConv:14411 SparseToDense:1 Tile ExpandDims \
    Equal NotEqual Shape:1 Pow ArgMin:1 FakeQuant:4441 Pack:44 LogicalOr OneHot:4 LogicalAnd \
    LogicalNot Unpack:44 FloorDiv Square ZerosLike Fill BidirectionalSequenceLSTM:144111 \
    BidirectionalSequenceRNN:1111 UnidirectionalSequenceLSTM:144111 FloorMod Range \
    ResizeNearestNeighbor:11 LeakyRelu:4 SquaredDifference MirrorPad:1 Abs SplitV:4 Unique:1 \
    ReverseV2 AddN GatherNd Cos Where Rank ReverseSequence:44 MatrixDiag Quantize MatrixSetDiag \
    HardSwish If:44 While:44 DepthToSpace:4 NonMaxSuppressionV4 NonMaxSuppressionV5 ScatterNd \
    SelectV2 Densify SegmentSum BatchMatMul:111 Cumsum:11 CallOnce:4 BroadcastTo Rfft2d \
    Conv3D:14441444 Hashtable:411 HashtableFind HashtableImport HashtableSize VarHandle:ss \
    ReadVariable AssignVariable Random:88 Bucketize:v Gelu:1 DynamicUpdateSlice \
    UnsortedSegmentProd UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentSum ATan2 Sign \
    Bitcast BitwiseXor RightShift";

static NAMES: LazyLock<Vec<&str>> = LazyLock::new(|| OPERATORS.split(' ').collect());
static TABLES: LazyLock<Vec<(&str, &str)>> = LazyLock::new(|| {
    OPTION_TABLES.split(' ').map(|table| table.split_once(':').unwrap_or((table, ""))).collect()
});

/// The code of every custom operator.
pub const CUSTOM: i32 = 32;

/// A code newer than this list is called `BUILTIN_n`, so it still survives a round trip.
pub fn operator_name(code: i32) -> String {
    let known = usize::try_from(code).ok().and_then(|code| NAMES.get(code));
    known.map_or_else(|| format!("BUILTIN_{code}"), |name| (*name).to_owned())
}

pub fn operator_code(name: &str) -> Option<i32> {
    let known = NAMES.iter().position(|own| *own == name).map(|code| code as i32);
    known.or_else(|| name.strip_prefix("BUILTIN_")?.parse().ok())
}

pub fn options_tag(table: &str) -> Option<u8> {
    TABLES.iter().position(|(name, _)| *name == table).map(|index| index as u8 + 1)
}

pub fn options_layout(tag: u8) -> Option<&'static [u8]> {
    TABLES.get(usize::from(tag).checked_sub(1)?).map(|(_, layout)| layout.as_bytes())
}
