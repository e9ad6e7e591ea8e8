//! The text form and the verifier.

pub mod parse;

use self::parse::parse;

const BUFFERS: &str = "\
input %0 4x4x8 bytes=1 \"x\"
buffer %1 4x4x8 bytes=2 \"between\"
constant %2 1x1x8 bytes=1 \"row\"
output %3 4x4x8 bytes=1 \"y\"
";

#[test]
fn text_reads_back_as_it_prints() {
    let text = BUFFERS.to_owned()
        + "npu
    %1:i16 = depthwise %0:i8(-3) size=3x3 dilation=2x2 pad=2,2,2,2 bias=7 scale=5/2^9 sums=wide round=natural function=tanh node=0
    %3:i8[4x2x8]+8/32,16 = subtract %0:i8[4x2x8] %2:i8(1) order=swapped scale_b=3/2^1 scale=1/2^20 clamp=-5,5 node=1
    %3:u8 = max_pool %0:u8[2x2x8] upscale=nearest function=table node=2
    %3:i8 = multiply %3:i8 4(1) node=3
cpu reads=%0,%1 writes=%3 node=4
";
    let program = parse(&text);
    assert_eq!(program.verify(), Ok(()));
    assert_eq!(program.to_string(), text);
}

#[test]
fn the_verifier_names_each_fault() {
    let cases = [
        ("%3:i8 = abs %9:i8[4x4x8]", "there is no buffer %9"),
        ("%3:i8 = abs %0:i8+1", "outside `x`, in `%3:i8 = abs %0:i8+1 node=0`"),
        ("%3:i8 = abs %0:i8/-32,8", "outside `x`"),
        ("%1:i16[1x1x8]+1 = abs %2:i8", "misaligned or outside `between`"),
        ("%3:i8[0x4x8] = abs %0:i8", "a feature map of 0x4x8"),
        ("%2:i8 = abs %0:i8[1x1x8]", "a write to a constant"),
        ("%3:i8 = abs %1:i16", "a read of %1 before anything writes it"),
        ("cpu reads=%1 writes=%3", "before anything writes it, in the CPU step"),
        ("%1:i16 = abs %0:i8", "a read of %3 before anything writes it, as an output"),
        ("%3:i8 = max_pool %0:i8 stride=0x1", "a window with size, stride and dilation"),
        ("%3:i8 = add %0:i8", "shapes do not agree"),
        ("%3:i8 = add %2:i8 %2:i8", "shapes do not agree"),
        ("%3:i8 = add %0:i8 %0:i8[2x4x8]", "shapes do not agree"),
        ("%3:i8 = reduce_sum %0:i8", "shapes do not agree"),
        ("%3:i8 = depthwise %0:i8[4x4x4]", "shapes do not agree"),
        ("%0:i8 = convolve %0:i8", "overlaps its input"),
        ("%0:i8 = abs %0:i8/8,32", "overlaps its input"),
        ("%3:i8 = abs %0:i8 clamp=1,0", "an empty clamp"),
        ("%3:i8 = abs %0:i8 function=tanh", "not for the output's element"),
    ];
    for (line, expected) in cases {
        let fault = parse(&format!("{BUFFERS}{line}")).verify().expect_err(line);
        assert!(fault.contains(expected), "{line}: {fault}");
    }
}
