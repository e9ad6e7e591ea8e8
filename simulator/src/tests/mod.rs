//! Tests of the whole crate, on streams assembled here.

mod assembler;
mod damage;
mod device;
mod execution;
mod hazards;
mod operations;
mod timing;
mod u85;
mod weight_streams;
mod written_weights;
