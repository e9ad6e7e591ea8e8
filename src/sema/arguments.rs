//! Matches a call's arguments with what the callee takes, before any value is known.

use crate::diagnostics::{Problem, alternatives, counted, rule};
use crate::ops::{Arity, Presence, Signature, TRAINED};
use crate::syntax::tree::{Argument, Item, NodeId};

rule!(pub ARGUMENTS, "arguments", Error);

type Mismatch = Box<Problem<NodeId>>;

pub struct Call<'a> {
    pub item: &'a Item,
    pub callee: NodeId,
    pub arguments: &'a [Argument],
}

impl Call<'_> {
    /// The argument for each of `parameters`, given by position or by name. The first `required`
    /// are always there.
    pub fn arrange<S: AsRef<str>>(
        &self,
        parameters: &[S],
        required: usize,
    ) -> Result<Vec<Option<NodeId>>, Mismatch> {
        let names: Vec<_> = parameters.iter().map(AsRef::as_ref).collect();
        let positional = self.positional()?;
        if let Some(extra) = positional.get(names.len()) {
            return Err(self.too_many(extra.value, "argument", &names).into());
        }
        let mut slots: Vec<_> = positional.iter().map(|argument| Some(argument.value)).collect();
        slots.resize(names.len(), None);
        self.fill(&names, &mut slots)?;
        match slots[..required].iter().position(Option::is_none) {
            Some(missing) => Err(self.missing(names[missing]).help(self.usage(&names)).into()),
            None => Ok(slots),
        }
    }

    /// Checks a call of an operator: tensors by position, attributes by name.
    pub fn check(&self, signature: &Signature) -> Result<(), Mismatch> {
        let operands: Vec<_> = signature.operands.iter().map(|spec| spec.name).collect();
        let mut attributes: Vec<_> = signature.attributes.iter().map(|spec| spec.name).collect();
        attributes.extend(signature.takes_trained().then_some(TRAINED));
        let positional = self.positional()?;
        if let Some(extra) = (0..positional.len()).find(|&at| signature.operand(at).is_none()) {
            let mut problem = self.too_many(positional[extra].value, "tensor", &operands);
            if let Some(first) = attributes.first() {
                problem = problem.help(format!("attributes go by name, as in `{first}: …`"));
            }
            return Err(problem.into());
        }
        let mut given = vec![None; attributes.len()];
        self.fill(&attributes, &mut given)?;
        let next = signature.operands.get(positional.len()).filter(|s| s.arity == Arity::One);
        if let Some(spec) = next.filter(|_| self.named(TRAINED).is_none()) {
            return Err(self.missing(spec.name).label(spec.doc).help(self.usage(&operands)).into());
        }
        let mut absent = signature.attributes.iter().zip(&given).filter(|(_, at)| at.is_none());
        match absent.find(|(spec, _)| spec.presence == Presence::Required) {
            Some((spec, _)) => {
                let help = format!("add `{}: …`", spec.name);
                Err(self.missing(spec.name).label(spec.doc).help(help).into())
            }
            None => Ok(()),
        }
    }

    /// The value of the argument with this `label`.
    pub fn named(&self, label: &str) -> Option<NodeId> {
        let is_named = |it: &&Argument| it.name.is_some_and(|name| self.item.text(name) == label);
        self.arguments.iter().find(is_named).map(|argument| argument.value)
    }

    fn name(&self) -> &str {
        self.item.text(self.callee)
    }

    fn positional(&self) -> Result<&[Argument], Mismatch> {
        let count = self.arguments.iter().take_while(|argument| argument.name.is_none()).count();
        match self.arguments[count..].iter().find(|argument| argument.name.is_none()) {
            Some(late) => {
                let message = "an argument without a name follows one with a name";
                let problem = Problem::new(&ARGUMENTS, late.value, message);
                Err(problem.help("move it forward, or name it").into())
            }
            None => Ok(&self.arguments[..count]),
        }
    }

    /// Puts each named argument in the slot of its name.
    fn fill(&self, names: &[&str], slots: &mut [Option<NodeId>]) -> Result<(), Mismatch> {
        for (label, value) in self.arguments.iter().filter_map(|a| Some((a.name?, a.value))) {
            let written = self.item.text(label);
            let Some(index) = names.iter().position(|name| *name == written) else {
                return Err(self.unknown(label, names).into());
            };
            if let Some(first) = slots[index].replace(value) {
                let problem =
                    Problem::new(&ARGUMENTS, label, format!("`{written}` is given twice"));
                return Err(problem.related(first, "first given here").help("remove one").into());
            }
        }
        Ok(())
    }

    fn unknown(&self, label: NodeId, names: &[&str]) -> Problem<NodeId> {
        let is_given = |name: &str| {
            self.arguments.iter().filter_map(|a| a.name).any(|given| self.item.text(given) == name)
        };
        let left: Vec<_> = names.iter().copied().filter(|name| !is_given(name)).collect();
        let written = self.item.text(label);
        let accepted = match left[..] {
            [] => "it takes no other".to_owned(),
            _ => format!("it takes {}", alternatives(&left)),
        };
        Problem::new(&ARGUMENTS, label, format!("`{}` has no argument `{written}`", self.name()))
            .label(accepted)
            .help("remove or rename it")
            .suggest(written, left)
    }

    fn too_many(&self, extra: NodeId, noun: &str, names: &[&str]) -> Problem<NodeId> {
        let message = format!("`{}` takes at most {}", self.name(), counted(names.len(), noun));
        Problem::new(&ARGUMENTS, extra, message).label("one too many").help(self.usage(names))
    }

    fn missing(&self, name: &str) -> Problem<NodeId> {
        Problem::new(&ARGUMENTS, self.callee, format!("`{}` needs `{name}`", self.name()))
    }

    fn usage(&self, names: &[&str]) -> String {
        format!("call it as `{}({})`", self.name(), names.join(", "))
    }
}
