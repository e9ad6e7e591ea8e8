//! Generated code, compiled without `std` as firmware would have it.
//!
//! Inputs and outputs share memory, so each can be used only in its turn:
//!
//! ```
//! # use generated_tests::mixed::*;
//! fn twice(model: &mut Model, npu: &mut avior_rt::model::NoNpu) -> Option<f32> {
//!     let first = model.inputs().run(npu).ok()?.real[0];
//!     let second = model.inputs().run(npu).ok()?;
//!     Some(first + second.real[0])
//! }
//! ```
//!
//! An output cannot be read once the next inference has begun:
//!
//! ```compile_fail,E0499
//! # use generated_tests::mixed::*;
//! fn twice(model: &mut Model, npu: &mut avior_rt::model::NoNpu) -> Option<f32> {
//!     let first = model.inputs().run(npu).ok()?.real;
//!     let second = model.inputs().run(npu).ok()?;
//!     Some(first[0] + second.real[0])
//! }
//! ```
//!
//! An input can be read before the run, but not after it:
//!
//! ```
//! # use generated_tests::mixed::*;
//! fn peek(mut inputs: Inputs, npu: &mut avior_rt::model::NoNpu) -> Option<f32> {
//!     let pixel = inputs.pixels()[0];
//!     inputs.run(npu).ok()?;
//!     Some(pixel)
//! }
//! ```
//!
//! ```compile_fail,E0505
//! # use generated_tests::mixed::*;
//! fn peek(mut inputs: Inputs, npu: &mut avior_rt::model::NoNpu) -> Option<f32> {
//!     let pixels = inputs.pixels();
//!     inputs.run(npu).ok()?;
//!     Some(pixels[0])
//! }
//! ```
//!
//! An arena may be larger than needed, but not smaller:
//!
//! ```
//! generated_tests::mixed::Model::new(&mut avior_rt::model::Memory::<4096>::new());
//! ```
//!
//! ```compile_fail,E0080
//! generated_tests::mixed::Model::new(&mut avior_rt::model::Memory::<4>::new());
//! ```

#![cfg_attr(not(test), no_std)]
#![deny(missing_docs)]

avior_rt::include_model!("alif");
avior_rt::include_model!("dedicated");
avior_rt::include_model!("kernels");
avior_rt::include_model!("mixed");
avior_rt::include_model!("odd names");
avior_rt::include_model!("resident");
avior_rt::include_model!("streaming");
avior_rt::include_model!("u85");

#[cfg(test)]
mod tests;
