//! Rewritten programs run on the simulator, and must give what the originals mean.

use super::*;
use crate::ethosu::generate;
use crate::ethosu::generate::tests::network::{Network, Random, evaluate};
use crate::ethosu::generate::tests::run;
use crate::ethosu::program::{Operation, Shape, Step, Storage};
use crate::tensor::Blob;

fn operations(program: &mut Program) -> &mut Vec<Operation> {
    let [Step::Npu(run)] = &mut program.steps[..] else { panic!("expected one run") };
    run
}

fn improved(original: &Program) -> Program {
    improved_for(original, &Target::default())
}

fn improved_for(original: &Program, target: &Target) -> Program {
    let mut program = original.clone();
    super::run(PASSES, &mut program, target, None);
    let input = Random(7).bytes(original.buffer(original.inputs[0]).bytes());
    let binary = generate(&program, target, &Default::default()).unwrap();
    assert!(run(&program, &binary, &input) == Ok(evaluate(original, &input)));
    program
}

#[test]
fn random_programs_keep_their_meaning() {
    (100..140).for_each(|seed| drop(improved(&Network::random(seed))));
}

#[test]
fn a_thin_input_is_read_as_a_deeper_one() {
    let cases = [
        (Shape::new(96, 96, 3), 16, [3, 3], 2),
        (Shape::new(80, 96, 3), 16, [5, 5], 2),
        (Shape::new(40, 48, 1), 4, [3, 3], 1),
        (Shape::new(49, 10, 1), 64, [10, 4], 2),
        (Shape::new(31, 33, 2), 32, [7, 4], 1),
        (Shape::new(60, 60, 1), 16, [7, 7], 3),
    ];
    for (shape, filters, size, stride) in cases {
        let (mut network, x) = Network::new(1, shape);
        let y = network.convolve(x, Some(filters), size, stride, 1);
        let mut program = improved(&network.finish(y));
        assert!(operations(&mut program).last().unwrap().input.shape.c > shape.c, "{shape:?}");
    }
}

#[test]
fn an_image_in_dram_is_fetched_in_whole_rows() {
    let (mut network, x) = Network::new(1, Shape::new(48, 48, 3));
    let y = network.convolve(x, Some(8), [3, 3], 2, 1);
    let mut program =
        improved_for(&network.finish(y), &Target::standard(avior_rt::npu::Npu::U65_256));
    assert_eq!(operations(&mut program)[0].input.shape, Shape::new(48, 9, 16));
}

/// 64 filters, of which all but 10 are zero with this bias, then a depthwise and a full convolution.
fn mostly_zero(bias: i64, size: [u32; 2]) -> Program {
    let (mut network, x) = Network::new(2, Shape::new(5, 4, 16));
    let wide = network.convolve(x, Some(64), [1, 1], 1, 1);
    let filtered = network.convolve(wide, None, size, 1, 1);
    let y = network.convolve(filtered, Some(16), [1, 1], 1, 1);
    let mut program = network.finish(y);
    let filter = &mut operations(&mut program)[0].kernel.convolution_mut().unwrap().filter;
    let mut bytes = filter.weights.data.as_deref().unwrap().to_vec();
    let dead = bytes.chunks_mut(16).enumerate().filter(|(channel, _)| channel % 7 != 0);
    dead.for_each(|(_, weights)| weights.fill(0));
    filter.weights.data = Some(Blob::new(bytes));
    std::sync::Arc::make_mut(&mut filter.channels)
        .iter_mut()
        .for_each(|channel| channel.bias = bias);
    program
}

#[test]
fn constant_channels_go_unless_padding_makes_them_vary() {
    let depth = |bias, size| improved(&mostly_zero(bias, size)).buffers[1].shape.c;
    assert_eq!(depth(0, [3, 3]), 16);
    assert_eq!(depth(20_000, [1, 1]), 16);
    assert_eq!(depth(20_000, [3, 3]), 64);
}

#[test]
fn one_branch_is_finished_before_the_next_begins() {
    let (mut network, x) = Network::new(3, Shape::new(4, 4, 16));
    let wide = [(); 2].map(|()| network.convolve(x, Some(128), [1, 1], 1, 1));
    let [a, b] = wide.map(|wide| network.convolve(wide, Some(16), [1, 1], 1, 1));
    let sum = network.add(a, b);
    let mut program = improved(&network.finish(sum));
    let depths: Vec<_> = operations(&mut program).iter().map(|op| op.output.shape.c).collect();
    assert_eq!(depths, [128, 16, 128, 16, 16]);
}

#[test]
fn the_halves_of_a_large_buffer_take_turns() {
    let (mut network, x) = Network::new(4, Shape::new(32, 32, 2));
    let wide = network.convolve(x, Some(64), [1, 1], 1, 1);
    let y = network.convolve(wide, Some(1), [1, 1], 1, 1);
    let mut program = network.finish(y);
    let half = |(mut operation, top): (Operation, u32)| {
        for view in operation.views_mut() {
            *view = view.window(Shape::new(top, 0, 0), Shape { h: 16, ..view.shape });
        }
        operation
    };
    let run = operations(&mut program);
    *run =
        run.iter().flat_map(|whole| [(whole.clone(), 0), (whole.clone(), 16)]).map(half).collect();
    let arena =
        generate(&improved(&program), &Target::default(), &Default::default()).unwrap().arena_bytes;
    assert!(arena < 40_000, "{arena}");
}

#[test]
fn a_broadcast_constant_is_read_from_the_arena() {
    let (mut network, x) = Network::new(5, Shape::new(160, 1, 16));
    let row =
        network.convolve(x.window(Shape::default(), Shape::new(1, 1, 16)), None, [1, 1], 1, 1);
    let sum = network.add(row, x);
    let mut program = network.finish(sum);
    operations(&mut program).remove(0);
    program.buffers[row.buffer.0].storage = Storage::Constant(Blob::new(Random(1).bytes(16)));
    let mut program = improved(&program);
    let [fetch, add] = &operations(&mut program)[..] else { panic!("expected a copy") };
    assert_eq!((fetch.input.buffer, fetch.output.buffer), (row.buffer, add.input.buffer));
}
