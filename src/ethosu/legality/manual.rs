//! The limits that legality and lowering enforce, worded for the manual and the editor.

use avior_rt::npu::AnyNpu;

use crate::ethosu::generation::{KernelLimit, Limits};
use crate::ethosu::limits::*;
use crate::ethosu::registry;
use crate::ops::{Kind, Signature};

struct Limit {
    what: &'static str,
    bound: String,
    /// What becomes of a layer that exceeds it.
    beyond: &'static str,
    concerns: fn(&Signature) -> bool,
}

fn has_kind(signature: &Signature, name: &str, kind: Kind) -> bool {
    signature.attribute(name).is_some_and(|spec| spec.kind == kind)
}

fn is_pool(signature: &Signature) -> bool {
    signature.name.ends_with("pool2d")
}

fn has_filter(signature: &Signature) -> bool {
    signature.operands.iter().any(|spec| spec.name == "filter")
}

fn rows(limits: &Limits) -> Vec<Limit> {
    let kernel = |limit: KernelLimit| format!("{} rows, {} taps", limit.height, limit.area);
    let bits = |[narrow, wide]: [u32; 2]| match narrow == wide {
        true => format!("{narrow} bits"),
        false => format!("{narrow} bits; {wide} for `i16`"),
    };
    let (rewritten, on_cpu) = ("rewritten exactly, at a cost in time", "runs on the CPU");
    let limit = |what, bound, beyond, concerns| Limit { what, bound, beyond, concerns };
    vec![
        limit("stride", limits.stride.to_string(), rewritten, |op| {
            has_kind(op, "stride", Kind::Pair)
        }),
        limit("dilation", limits.dilation.to_string(), rewritten, |op| {
            has_kind(op, "dilation", Kind::Pair)
        }),
        limit(
            "padding of a convolution",
            format!("{:?}", limits.convolution_padding),
            rewritten,
            |op| op.name.contains("conv"),
        ),
        limit("padding of a maximum", format!("{:?}", limits.max_pool_padding), rewritten, |op| {
            op.name == "max_pool2d"
        }),
        limit("padding of an average", format!("{:?}", limits.average_padding), rewritten, |op| {
            op.name == "avg_pool2d"
        }),
        limit("convolution kernel", kernel(limits.convolution_kernel), rewritten, |op| {
            op.name.contains("conv")
        }),
        limit(
            "pooling window",
            kernel(limits.pool_kernel),
            "rewritten exactly; an average of more taps runs on the CPU",
            is_pool,
        ),
        limit("padded average", format!("{0}x{0}", limits.padded_average_side), rewritten, |op| {
            op.name == "avg_pool2d"
        }),
        limit("bias", bits(limits.bias_bits), on_cpu, has_filter),
        limit("accumulator", bits(limits.accumulator_bits), on_cpu, has_filter),
        limit("output channels (Avior's own limit)", CHANNELS.to_string(), on_cpu, has_filter),
        limit(
            "binary places of a bilinear weight",
            format!("{BLEND_BITS_U8} for `u8`, {BLEND_BITS_I16} for `i16`"),
            on_cpu,
            |op| op.name == "resize_bilinear",
        ),
        limit(
            "height, width or depth",
            EXTENT.to_string(),
            "cut into pieces where the operator allows",
            |_| true,
        ),
        limit("pieces of one layer (Avior's own limit)", PIECES.to_string(), on_cpu, |_| true),
    ]
}

/// Ethos-U85's bound is given only where it differs.
fn table(is_wanted: impl Fn(&Limit) -> bool) -> String {
    let [older, newer] =
        [AnyNpu::U55_128, AnyNpu::U85_256].map(|npu| registry::generation(npu).limits());
    let line = |(Limit { what, bound, beyond, .. }, other): (Limit, Limit)| match bound
        == other.bound
    {
        true => format!("| {what} | {bound} | {beyond} |\n"),
        false => format!("| {what} | {bound} ({}: {}) | {beyond} |\n", newer.products, other.bound),
    };
    let pairs = rows(older).into_iter().zip(rows(newer));
    let lines: String = pairs.filter(|(limit, _)| is_wanted(limit)).map(line).collect();
    format!("| on the NPU | at most | beyond that |\n| --- | --- | --- |\n{lines}")
}

/// An operator's page with the limits that concern it, as Markdown.
pub fn page_with_limits(signature: &Signature) -> String {
    format!(
        "{}\n{}",
        crate::ops::manual::page(signature),
        table(|limit| (limit.concerns)(signature))
    )
}

#[test]
fn the_generated_page_of_limits_is_current() {
    let npus = avior_rt::npu::Npu::ALL.map(|npu| {
        let (block, name, macs, cores) = (npu.micro_block(), npu.name(), npu.macs(), npu.cores());
        let (banks, transfers, bits) =
            (npu.shram_banks(), npu.max_outstanding_dmas(), npu.address_bits());
        let block = format!("{}x{}x{}", block.height, block.width, block.depth);
        format!("| {name} | {macs} | {cores} | {banks} KiB | {block} | {transfers} | {bits} |\n")
    });
    let page = format!(
        "# Limits\n\n[What runs on the NPU](offloading.md) describes the rewrites. All sizes of a \
         generation take the same layers.\n\n{}\nEthos-U55 and U65 differ in what a schedule can use:\n\n\
         | NPU | MACs a cycle | cores | buffer of a core | smallest block | transfers at once | address bits |\n\
         | --- | --- | --- | --- | --- | --- | --- |\n{}",
        table(|_| true),
        npus.concat()
    );
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/limits.md");
    crate::generated_page::require_current(path.as_ref(), &page);
}
