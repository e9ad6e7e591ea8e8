//! Writes random models as source text.

use std::fmt::{self, Write};
use std::ops::RangeInclusive;

/// SplitMix64, so that a seed means the same model for ever.
pub struct Random(pub u64);

impl Random {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn integer(&mut self, range: RangeInclusive<i64>) -> i64 {
        range.start() + (self.next() % (range.end() - range.start() + 1) as u64) as i64
    }

    pub fn size(&mut self, range: RangeInclusive<usize>) -> usize {
        self.integer(*range.start() as i64..=*range.end() as i64) as usize
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.size(0..=items.len() - 1)].clone()
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.size(1..=count) == 1
    }

    /// From a half to twice `middle`.
    pub fn near(&mut self, middle: f32) -> f32 {
        middle * (self.integer(-1000..=1000) as f32 / 1000.0).exp2()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Element {
    pub dtype: &'static str,
    pub scale: f32,
    pub zero_point: i64,
}

impl Element {
    pub fn random(random: &mut Random, dtype: &'static str, scale: f32) -> Self {
        let zero_point = match dtype {
            "i8" if random.one_in(4) => -128,
            "i8" => random.integer(-60..=60),
            "u8" => random.integer(60..=190),
            _ => 0,
        };
        Self { dtype, scale: random.near(scale), zero_point }
    }

    /// For `i32`, values whose products do not overflow.
    pub fn range(self) -> RangeInclusive<i64> {
        match self.dtype {
            "i8" => -128..=127,
            "u8" => 0..=255,
            _ => -32768..=32767,
        }
    }

    /// The number of stored values.
    pub fn steps(self) -> f32 {
        (self.range().end() - self.range().start() + 1) as f32
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.dtype {
            "i32" => f.write_str(self.dtype),
            _ => write!(f, "{}({:?}, {})", self.dtype, self.scale, self.zero_point),
        }
    }
}

#[derive(Clone)]
pub struct Value {
    pub name: String,
    pub element: Element,
    pub shape: Vec<usize>,
}

const ON_CPU: &str = "    #[cpu]\n";

pub struct Sketch {
    pub random: Random,
    pub inputs: Vec<Value>,
    /// The results of the layers so far.
    pub results: Vec<Value>,
    body: String,
}

impl Sketch {
    pub fn new(seed: u64) -> Self {
        Self { random: Random(seed), inputs: Vec::new(), results: Vec::new(), body: String::new() }
    }

    pub fn input(&mut self, element: Element, shape: Vec<usize>) -> Value {
        let value = Value { name: format!("x{}", self.inputs.len()), element, shape };
        self.inputs.push(value.clone());
        value
    }

    /// A literal tensor of random values.
    pub fn constant(
        &mut self,
        element: impl fmt::Display,
        shape: &[usize],
        range: RangeInclusive<i64>,
    ) -> String {
        let count = shape.iter().product();
        let values: Vec<_> = (0..count).map(|_| self.random.integer(range.clone())).collect();
        format!("tensor({element}{shape:?}, {values:?})")
    }

    /// Binds the result of `call`, which has this type.
    pub fn layer(&mut self, call: String, element: Element, shape: Vec<usize>) -> Value {
        let name = format!("y{}", self.results.len());
        writeln!(self.body, "    let {name} = {call};").unwrap();
        self.results.push(Value { name, element, shape });
        self.results[self.results.len() - 1].clone()
    }

    /// Binds the two results of `call`, and gives their names.
    pub fn pair(&mut self, call: String) -> [String; 2] {
        let [a, b] = ["a", "b"].map(|stem| format!("{stem}{}", self.results.len()));
        writeln!(self.body, "    let ({a}, {b}) = {call};").unwrap();
        [a, b]
    }

    /// Forces the next layer onto the CPU.
    pub fn on_cpu(&mut self) {
        self.body.push_str(ON_CPU);
    }

    pub fn is_on_cpu(&self) -> bool {
        self.body.ends_with(ON_CPU)
    }

    pub fn source(&self, outputs: &[Value]) -> String {
        let declare = |x: &Value| format!("{}: {}{:?}", x.name, x.element, x.shape);
        let inputs: Vec<_> = self.inputs.iter().map(declare).collect();
        let outputs: Vec<_> = outputs.iter().map(|y| y.name.as_str()).collect();
        format!(
            "model m({}) {{\n{}    ({})\n}}\n",
            inputs.join(", "),
            self.body,
            outputs.join(", ")
        )
    }
}
