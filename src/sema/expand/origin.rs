//! Where a layer was written, so that a problem about one of its arguments can point there.

use std::sync::Arc;

use super::Policy;
use crate::diagnostics::{Place, Problem};
use crate::sema::{Finding, Site};
use crate::syntax::tree::NodeId;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    /// The whole call. The nodes below are in the same item.
    pub call: Site,
    pub callee: NodeId,
    pub operands: Vec<NodeId>,
    /// The values of the attributes that were written.
    pub attributes: Vec<(&'static str, NodeId)>,
    pub caller: Option<Arc<Caller>>,
    pub policy: Policy,
}

impl Origin {
    /// The argument at `place`, if one was written.
    pub fn argument(&self, place: Place) -> Option<Site> {
        let node = match place {
            Place::Operator => Some(self.callee),
            Place::Operand(index) => self.operands.get(index).copied(),
            Place::Attribute(name) => self.attributes.iter().find(|a| a.0 == name).map(|a| a.1),
        };
        node.map(|node| self.call.item.at(node))
    }

    pub fn locate(&self, mut problem: Problem) -> Finding {
        if self.argument(problem.place).is_none() {
            problem.replacement = None;
        }
        let operator = self.call.item.at(self.callee);
        Caller::explain(&self.caller, problem.map_place(|at| self.argument(at).unwrap_or(operator)))
    }
}

/// A call of a `fn`, inside the calls that led to it.
#[derive(Debug, PartialEq, Eq)]
pub struct Caller {
    /// The callee's name at the call.
    pub call: Site,
    pub name: String,
    pub outer: Option<Arc<Caller>>,
}

impl Caller {
    /// From the innermost call outwards.
    pub fn chain(innermost: &Option<Arc<Self>>) -> impl Iterator<Item = &Self> {
        std::iter::successors(innermost.as_deref(), |caller| caller.outer.as_deref())
    }

    pub(super) fn explain(innermost: &Option<Arc<Self>>, finding: Finding) -> Finding {
        Self::chain(innermost).fold(finding, |finding, caller| {
            finding.related(caller.call, format!("in this call of `{}`", caller.name))
        })
    }
}
