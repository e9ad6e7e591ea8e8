//! Runs one network on the CPU, and again on the NPU if there is one. QEMU has none.

#![no_std]
#![no_main]

mod chip;

use avior_rt::driver::{self, Accelerator};
use avior_rt::model::{Error, NoNpu};
use cortex_m::{Peripherals, singleton};
use cortex_m_semihosting::{debug, hprintln};

avior_rt::include_model!("demo");

const IMAGE: [f32; 9] = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0];
/// The windows' sums are 12, 16, 24 and 28.
const SCORES: [i8; 2] = [12 + 16 + 24 + 28, 2 * 12 - 16 - 28 + 1];

fn run_on_cpu() -> Result<[i8; 2], Error> {
    let arena = singleton!(: on_cpu::Arena = on_cpu::Arena::new()).expect("called once");
    let mut model = on_cpu::Model::new(arena);
    model.self_test(&mut NoNpu)?;
    let mut inputs = model.inputs();
    inputs.image().quantize(&IMAGE);
    Ok(*inputs.run(&mut NoNpu)?.scores)
}

fn run_on_npu(npu: &mut impl Accelerator) -> Result<[i8; 2], Error> {
    let arena = singleton!(: on_npu::Arena = on_npu::Arena::new()).expect("called once");
    let mut model = on_npu::Model::new(arena);
    model.self_test(npu)?;
    let mut inputs = model.inputs();
    inputs.image().quantize(&IMAGE);
    Ok(*inputs.run(npu)?.scores)
}

fn report(place: &str, result: Result<[i8; 2], Error>) -> bool {
    match result {
        Ok([first, second]) => hprintln!("{} scores: {} {}", place, first, second),
        Err(error) => hprintln!("{} failed: {}", place, error),
    }
    result == Ok(SCORES)
}

#[cortex_m_rt::entry]
fn main() -> ! {
    let cpu_is_right = report("CPU", run_on_cpu());
    let npu_is_right = match chip::npu(Peripherals::take().expect("called once")) {
        Ok(mut npu) => report("NPU", run_on_npu(&mut npu)),
        Err(error) => {
            hprintln!("{}", error);
            error == driver::Error::Absent
        }
    };
    exit(cpu_is_right && npu_is_right)
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    hprintln!("{}", info);
    exit(false)
}

fn exit(has_passed: bool) -> ! {
    debug::exit(if has_passed { debug::EXIT_SUCCESS } else { debug::EXIT_FAILURE });
    loop {
        cortex_m::asm::wfi();
    }
}
