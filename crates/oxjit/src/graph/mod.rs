//! Records array expressions, with the shape of each, until they are compiled.

mod elementwise;
mod lower;
mod reductions;
mod stages;
mod views;

pub use elementwise::IntoExpr;

use crate::function::sealed::{Arrays, Root};
use crate::shape::{Shape, checked_size};
use crate::{Device, Element, Error, Function, Result, Results};
use oxjit_ir::numeric::{Operator, Relation};
use oxjit_ir::{DType, Math, Unary};
use smallvec::SmallVec;
use std::cell::RefCell;
use std::marker::PhantomData;

/// Collects inputs and the expressions made from them, to [`compile`](Graph::compile) as one function.
///
/// Making an expression never fails. The graph keeps the first mistake, such as shapes that do not broadcast, and
/// `compile` reports it.
///
/// ```
/// use oxjit::{Array, Device, Graph};
///
/// let device = Device::current()?;
/// let graph = Graph::new();
/// let (scores, threshold) = (graph.input::<f32>(&[2, 3]), graph.scalar::<f32>());
/// let summarise = graph.compile(device, (scores.max_axes(&[1]), scores.gt(threshold).sum()))?;
///
/// let scores = Array::from_slice(device, &[2, 3], &[1f32, 5., 2., 7., 0., 3.])?;
/// let (best, passed) = summarise.call(&[&scores, &2.5f32])?;
/// assert_eq!((best.to_vec()?, passed.to_vec()?), (vec![5., 7.], vec![3]));
/// # Ok::<(), oxjit::Error>(())
/// ```
#[derive(Debug, Default)]
pub struct Graph {
    /// Each comes after its operands.
    nodes: RefCell<Vec<Node>>,
    mistake: RefCell<Option<Error>>,
}

/// An array of `T` that a [`Graph`] will compute. Operands broadcast as in NumPy, and must have one type.
///
/// ```
/// use oxjit::{Array, Device, Graph};
///
/// let graph = Graph::new();
/// let x = graph.input::<f64>(&[2, 2]);
/// let e = (x - x.max_axes(&[1]).insert_axis(1)).exp();
/// let softmax = graph.compile(Device::cpu(), e / e.sum_axes(&[1]).insert_axis(1))?;
///
/// let x = Array::from_vec(&[2, 2], vec![3., 3., 0., f64::NEG_INFINITY])?;
/// assert_eq!(softmax.call(&[&x])?.to_vec()?, [0.5, 0.5, 1., 0.]);
/// # Ok::<(), oxjit::Error>(())
/// ```
#[derive(Clone, Copy)]
#[must_use]
pub struct Expr<'g, T> {
    pub(crate) graph: &'g Graph,
    pub(crate) node: usize,
    element: PhantomData<T>,
}

#[derive(Debug, PartialEq)]
struct Node {
    op: Op,
    operands: SmallVec<[usize; 3]>,
    dtype: DType,
    shape: Shape,
}

#[derive(Debug, PartialEq)]
enum Op {
    Input {
        is_array: bool,
    },
    Constant(u64),
    /// Its operands have its shape.
    Each(Elementwise),
    /// How each axis of the operand is indexed.
    View(Vec<Axis>),
    Reshape,
    /// Says of each axis of the operand whether it is reduced.
    Reduce(Operator, Vec<bool>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Elementwise {
    Arithmetic(Operator),
    Relate(Relation),
    Math(Math),
    Unary(Unary),
    Negate,
    Invert,
    Absolute,
    Select,
    Convert,
}

/// An operand's axis is read at `start`, plus `step` times the view's index on axis `along`.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Axis {
    along: Option<usize>,
    start: usize,
    step: i64,
}

/// An input with no shape is a number.
#[derive(Debug)]
pub(crate) struct Signature {
    pub inputs: Vec<(DType, Option<Shape>)>,
    pub results: Vec<(DType, Shape)>,
}

impl Graph {
    /// A graph with no inputs yet.
    pub fn new() -> Graph {
        Graph::default()
    }

    /// Adds an input that is an array of this shape.
    pub fn input<T: Element>(&self, shape: &[usize]) -> Expr<'_, T> {
        self.add(Op::Input { is_array: true }, &[], shape)
    }

    /// Adds an input that is one number, which may differ from call to call.
    pub fn scalar<T: Element>(&self) -> Expr<'_, T> {
        self.add(Op::Input { is_array: false }, &[], &[])
    }

    /// A number that is compiled into the function.
    pub fn constant<T: Element>(&self, value: T) -> Expr<'_, T> {
        self.add(Op::Constant(value.word()), &[], &[])
    }

    /// Compiles the function that takes all the inputs so far, and gives these results.
    pub fn compile<R: Results>(&self, device: Device, results: R) -> Result<Function<R::Arrays>> {
        let mut roots = Vec::new();
        results.roots(&mut roots);
        let roots = roots.iter().map(|&Root(graph, node)| self.own(graph, node)).collect::<Result<Vec<_>>>()?;
        if let Some(mistake) = &*self.mistake.borrow() {
            return Err(mistake.clone());
        }
        let nodes = self.nodes.borrow();
        let input = |node: &Node| match node.op {
            Op::Input { is_array } => Some((node.dtype, is_array.then(|| node.shape.clone()))),
            _ => None,
        };
        let signature = Signature {
            inputs: nodes.iter().filter_map(input).collect(),
            results: roots.iter().map(|&root| (nodes[root].dtype, nodes[root].shape.clone())).collect(),
        };
        Function::compile(device, lower::lower(&nodes, &roots), signature, R::Arrays::unpack)
    }

    fn own(&self, graph: &Graph, node: usize) -> Result<usize> {
        let foreign = || Error::Argument("an expression belongs to another graph".into());
        std::ptr::eq(self, graph).then_some(node).ok_or_else(foreign)
    }

    /// An expression that is made twice is recorded once.
    fn add<T: Element>(&self, op: Op, operands: &[usize], shape: &[usize]) -> Expr<'_, T> {
        if let Err(error) = checked_size(shape) {
            return self.fail(error);
        }
        let node = Node { op, operands: operands.into(), dtype: T::DTYPE, shape: shape.into() };
        let mut nodes = self.nodes.borrow_mut();
        let earliest = operands.iter().copied().max().unwrap_or(0);
        let same = (earliest..nodes.len()).find(|&at| nodes[at] == node && !matches!(node.op, Op::Input { .. }));
        let node = same.unwrap_or_else(|| {
            nodes.push(node);
            nodes.len() - 1
        });
        Expr { graph: self, node, element: PhantomData }
    }

    /// Keeps the error, and gives something to go on with.
    fn fail<T: Element>(&self, error: Error) -> Expr<'_, T> {
        self.mistake.borrow_mut().get_or_insert(error);
        self.constant(T::default())
    }

    fn attempt<'g, T: Element>(&'g self, make: impl FnOnce() -> Result<Expr<'g, T>>) -> Expr<'g, T> {
        make().unwrap_or_else(|error| self.fail(error))
    }

    fn shape_of(&self, node: usize) -> Shape {
        self.nodes.borrow()[node].shape.clone()
    }
}

impl<T: Element> Expr<'_, T> {
    /// The extent of each axis.
    pub fn shape(self) -> Vec<usize> {
        self.graph.shape_of(self.node).into_vec()
    }

    fn extent(self, axis: usize) -> Result<usize> {
        let shape = self.shape();
        shape.get(axis).copied().ok_or_else(|| Error::Shape(format!("the shape {shape:?} has no axis {axis}")))
    }
}

impl<T: Element> std::fmt::Debug for Expr<'_, T> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "Expr({} {:?})", T::DTYPE, self.shape())
    }
}
