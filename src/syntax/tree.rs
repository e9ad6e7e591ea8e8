//! The syntax tree. It holds no positions, so an item is equal to itself after any edit that only
//! moves it, and nothing computed from it has to be computed again.

/// An index into one [`Item`]'s nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(pub(super) u32);

impl NodeId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Item {
    pub annotations: Vec<Annotation>,
    pub kind: ItemKind,
    pub(super) nodes: Vec<Node>,
    /// Sorted names from statements with a syntax error. One of them may have been a binding.
    pub lost_names: Vec<String>,
}

impl Item {
    /// Children come before their parents. Some nodes of a damaged item have no parent.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = (NodeId, &Node)> {
        self.nodes.iter().enumerate().map(|(index, node)| (NodeId(index as u32), node))
    }

    /// The spelling of a name, or the value of a text.
    pub fn text(&self, id: NodeId) -> &str {
        match &self[id] {
            Node::Name(text) | Node::Text(text) => text,
            _ => "",
        }
    }

    /// The names that a pattern binds.
    pub fn bound_by<'a>(&'a self, pattern: &'a NodeId) -> &'a [NodeId] {
        match &self[*pattern] {
            Node::Tuple(names) => names,
            _ => std::slice::from_ref(pattern),
        }
    }

    pub fn function(&self) -> Option<&Function> {
        match &self.kind {
            ItemKind::Fn(function) | ItemKind::Model(function) => Some(function),
            _ => None,
        }
    }

    /// The node that stands for the item: its name or, if it has none, its text or number.
    pub fn head(&self) -> NodeId {
        match self.kind {
            ItemKind::Target { name } | ItemKind::Use { path: name } => name,
            ItemKind::Version { number } => number,
            ItemKind::Weights { name, .. } | ItemKind::Const { name, .. } => name,
            ItemKind::Fn(Function { name, .. }) | ItemKind::Model(Function { name, .. }) => name,
        }
    }
}

impl std::ops::Index<NodeId> for Item {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum ItemKind {
    Version { number: NodeId },
    Target { name: NodeId },
    Use { path: NodeId },
    Weights { name: NodeId, path: NodeId },
    Const { name: NodeId, value: NodeId },
    Fn(Function),
    Model(Function),
}

#[derive(Debug, PartialEq, Eq)]
pub struct Function {
    pub name: NodeId,
    /// `None` after a syntax error.
    pub parameters: Option<Vec<Parameter>>,
    pub body: NodeId,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Parameter {
    pub name: NodeId,
    pub ty: Option<NodeId>,
}

/// `#[name(arguments)]`.
#[derive(Debug, PartialEq, Eq)]
pub struct Annotation {
    pub name: NodeId,
    pub arguments: Vec<Argument>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Argument {
    pub name: Option<NodeId>,
    pub value: NodeId,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Let {
    pub annotations: Vec<Annotation>,
    /// A name, or a tuple of names.
    pub pattern: NodeId,
    pub value: NodeId,
}

/// `for pattern in over from carried = initial { body }`.
#[derive(Debug, PartialEq, Eq)]
pub struct For {
    pub pattern: NodeId,
    pub over: NodeId,
    pub carried: NodeId,
    pub initial: NodeId,
    pub body: NodeId,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Node {
    /// What a syntax error left; it has been reported.
    Error,
    Bool(bool),
    Integer(i64),
    /// The bits of an `f32`.
    Float(u32),
    Text(String),
    Name(String),
    Quantity {
        number: NodeId,
        unit: NodeId,
    },
    List(Vec<NodeId>),
    Tuple(Vec<NodeId>),
    Field {
        base: NodeId,
        name: NodeId,
    },
    Index {
        base: NodeId,
        indices: Vec<NodeId>,
    },
    Call {
        callee: NodeId,
        arguments: Vec<Argument>,
    },
    Negate(NodeId),
    Not(NodeId),
    Binary {
        left: NodeId,
        operator: BinaryOperator,
        right: NodeId,
    },
    Range {
        start: NodeId,
        end: NodeId,
    },
    If {
        condition: NodeId,
        then: NodeId,
        otherwise: NodeId,
    },
    For(For),
    Block {
        lets: Vec<Let>,
        result: Option<NodeId>,
    },
}

impl Node {
    /// The expressions directly inside; not the names of callees, fields, arguments or patterns.
    pub fn operands(&self) -> Vec<NodeId> {
        match self {
            Self::Error | Self::Bool(_) | Self::Integer(_) | Self::Float(_) => Vec::new(),
            Self::Text(_) | Self::Name(_) | Self::Quantity { .. } => Vec::new(),
            Self::List(items) | Self::Tuple(items) => items.clone(),
            Self::Field { base: only, .. } | Self::Negate(only) | Self::Not(only) => vec![*only],
            Self::Index { base, indices } => [&[*base], &indices[..]].concat(),
            Self::Call { arguments, .. } => arguments.iter().map(|a| a.value).collect(),
            Self::Binary { left, right, .. } => vec![*left, *right],
            Self::Range { start, end } => vec![*start, *end],
            Self::If { condition, then, otherwise } => vec![*condition, *then, *otherwise],
            Self::For(For { over, initial, body, .. }) => vec![*over, *initial, *body],
            Self::Block { lets, result } => lets.iter().map(|l| l.value).chain(*result).collect(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOperator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    And,
    Or,
}

/// A statement on its way into a [`Node::Block`].
pub(super) enum Statement {
    Let(Let),
    Discarded { value: NodeId, semicolon: usize },
    Skipped,
}
