//! From a graph to IR: a map for each elementwise operation, which the optimiser fuses, and loops for the rest.
//!
//! Arrays in the IR lack the axes of extent one, and what has the same value everywhere is a scalar.

use super::stages::stages;
use super::{Axis, Elementwise, Node, Op};
use crate::shape::{Shape, squeezed};
use oxjit_ir::numeric::{Array, Operand, Operator, Rules, Scalar};
use oxjit_ir::{ArrayTy, AxisMap, Builder, DType, Kind, Layout, Module, OpKind, Schedule, Ty, Value, Values};

/// The function takes an address for each input array, and gives a new array for each result.
pub(super) fn lower(nodes: &[Node], results: &[usize]) -> Module {
    let mut b = Builder::new("graph");
    let unset = Operand::Scalar(b.number(DType::Bool, 0));
    let mut lowering = Lowering { b, nodes, forms: vec![unset; nodes.len()], fresh: vec![None; nodes.len()] };
    for stage in stages(nodes, results) {
        stage.reductions.iter().for_each(|group| lowering.reduce(&group.members, &group.sweep));
        for at in stage.others {
            lowering.forms[at] = lowering.form(&nodes[at]);
        }
        stage.stored.iter().for_each(|group| lowering.store(&group.members));
    }
    let results: Values = results.iter().map(|&result| lowering.take_fresh(result)).collect();
    let mut b = lowering.b;
    b.jump(b.func.body, &results);
    let tys = b.types(&results).into_vec();
    let mut module = Module::default();
    module.funcs.push(b.finish(tys));
    module
}

struct Lowering<'a> {
    b: Builder,
    nodes: &'a [Node],
    /// What each node has become.
    forms: Vec<Operand>,
    /// The memory that was allocated for a node, until a result takes it.
    fresh: Vec<Option<Array>>,
}

impl Lowering<'_> {
    fn extents(&mut self, shape: &[usize]) -> Values {
        squeezed(shape).iter().map(|&extent| self.b.int(extent as i64)).collect()
    }

    /// A scalar for an array of one element.
    fn operand(&mut self, array: Array) -> Operand {
        if array.ndim == 0 { Operand::Scalar(self.b.element(array, &[])) } else { Operand::Array(array) }
    }

    fn form(&mut self, node: &Node) -> Operand {
        let operands: Vec<_> = node.operands.iter().map(|&operand| self.forms[operand]).collect();
        let extents = self.extents(&node.shape);
        let scalar = Ty::Scalar(node.dtype.lane());
        let ty = ArrayTy { element: node.dtype.element(), ndim: extents.len() as u8, layout: Layout::C };
        let array = match (&node.op, &operands[..]) {
            (Op::Input { is_array: false }, _) => {
                return Operand::Scalar(Scalar::new(node.dtype, self.b.param(scalar)));
            }
            (Op::Constant(bits), _) => return Operand::Scalar(Scalar::new(node.dtype, self.b.constant(scalar, *bits))),
            (Op::Input { is_array: true }, _) => {
                let start = [self.b.constant(Ty::OBJECT, 0), self.b.param(Ty::PTR)];
                self.b.contiguous_array(start, &extents, ty)
            }
            (&Op::Each(op), _) if operands.iter().all(|operand| operand.array().is_none()) => {
                return Operand::Scalar(element(&mut self.b, op, &operands, &[], node.dtype));
            }
            (&Op::Each(op), _) => self.map(op, &operands, &extents, node.dtype),
            (Op::View(axes), &[Operand::Array(parent)]) => {
                let maps = self.axis_maps(axes, &self.nodes[node.operands[0]].shape, &node.shape);
                self.b.view(parent.value, &extents, &maps, Layout::Any)
            }
            (Op::Reshape, &[Operand::Array(parent)]) if self.b.shape(parent.value) != extents => {
                let own = self.b.shape(parent.value);
                let contiguous = match parent.layout {
                    Layout::C => parent.value,
                    _ => self.map(Elementwise::Convert, &operands, &own, node.dtype),
                };
                let args = [&[contiguous, self.b.int(0)], &extents[..], &self.b.contiguous_strides(&extents, ty)];
                self.b.value(OpKind::Restride, &args.concat(), Ty::Array(ty))
            }
            _ => return operands[0],
        };
        self.operand(self.b.typed_array(array, node.dtype))
    }

    fn map(&mut self, op: Elementwise, operands: &[Operand], extents: &[Value], dtype: DType) -> Value {
        let (label, index, _) = self.b.open_loop(extents, &[]);
        let element = element(&mut self.b, op, operands, &index, dtype);
        self.b.collect(label, extents, element, true).value
    }

    fn axis_maps(&mut self, axes: &[Axis], parent: &[usize], shape: &[usize]) -> Vec<AxisMap> {
        let map = |(&Axis { along, start, step }, _)| {
            let axis = along.filter(|&along| shape[along] != 1).map(|along| squeezed(&shape[..along]).len() as u8);
            AxisMap { axis, start: self.b.int(start as i64), step: self.b.int(if axis.is_some() { step } else { 0 }) }
        };
        axes.iter().zip(parent).filter(|pair| *pair.1 != 1).map(map).collect()
    }

    /// Puts the elements of several nodes of one shape in new arrays, in one loop.
    fn fill(&mut self, group: &[usize], elements: impl FnOnce(&mut Builder, &[Value]) -> Vec<Scalar>) {
        let extents = self.extents(&self.nodes[group[0]].shape);
        let arrays: Vec<_> = group.iter().map(|&at| self.b.allocate(&extents, self.nodes[at].dtype, false)).collect();
        let body = |b: &mut Builder, index: &[Value], _: &[Value]| {
            elements(b, index).into_iter().zip(&arrays).for_each(|(value, &array)| b.set_element(array, index, value));
            Values::new()
        };
        if extents.is_empty() {
            body(&mut self.b, &[], &[]);
        } else {
            self.b.repeat(Schedule::Threads, &extents, &[], body);
        }
        for (&at, array) in group.iter().zip(arrays) {
            self.fresh[at] = Some(array);
            if !extents.is_empty() {
                self.forms[at] = Operand::Array(array);
            }
        }
    }

    fn store(&mut self, group: &[usize]) {
        let forms: Vec<_> = group.iter().map(|&at| self.forms[at]).collect();
        self.fill(group, |b, index| forms.iter().map(|&form| b.operand_at(form, index)).collect());
    }

    /// An array of a node's elements that no other result has.
    fn take_fresh(&mut self, at: usize) -> Value {
        loop {
            match self.fresh[at].take() {
                Some(array) => return array.value,
                None => self.store(&[at]),
            }
        }
    }

    /// Several reductions along the same axes, in one sweep.
    fn reduce(&mut self, group: &[usize], axes: &[(usize, bool)]) {
        let reduction = |&at: &usize| match &self.nodes[at] {
            Node { op: Op::Reduce(op, _), operands, .. } => Some((*op, self.forms[operands[0]])),
            _ => None,
        };
        let reductions: Vec<_> = group.iter().filter_map(reduction).collect();
        let inner = self.extents(&axes.iter().filter(|axis| axis.1).map(|axis| axis.0).collect::<Shape>());
        let totals = |b: &mut Builder, outer: &[Value]| -> Vec<Scalar> {
            let inits: Values = reductions.iter().map(|&(op, operand)| identity(b, op, operand.dtype())).collect();
            let schedule = if outer.is_empty() { Schedule::Threads } else { Schedule::Independent };
            let totals = b.repeat(schedule, &inner, &inits, |b, inner, totals| {
                let mut parts = [outer.iter(), inner.iter()];
                let index: Values = axes.iter().filter_map(|axis| parts[usize::from(axis.1)].next().copied()).collect();
                let step = |(&(op, operand), &total): (&(Operator, Operand), &Value)| {
                    let pair = [Operand::Scalar(Scalar::new(operand.dtype(), total)), operand];
                    element(b, Elementwise::Arithmetic(op), &pair, &index, operand.dtype()).re
                };
                reductions.iter().zip(totals).map(step).collect()
            });
            reductions.iter().zip(totals).map(|(reduction, total)| Scalar::new(reduction.1.dtype(), total)).collect()
        };
        if inner.len() < axes.len() {
            return self.fill(group, totals);
        }
        for (&at, total) in group.iter().zip(totals(&mut self.b, &[])) {
            self.forms[at] = Operand::Scalar(total);
        }
    }
}

/// What a reduction starts from.
fn identity(b: &mut Builder, op: Operator, dtype: DType) -> Value {
    let ty = Ty::Scalar(dtype.lane());
    let wants_least = op == Operator::Minimum;
    let greatest = dtype.lane().mask() >> u32::from(dtype.kind() == Kind::Signed);
    match dtype.kind() {
        _ if op == Operator::Add => b.constant(ty, 0),
        Kind::Float => b.float(ty, if wants_least { f64::INFINITY } else { f64::NEG_INFINITY }),
        _ => b.constant(ty, if wants_least { greatest } else { !greatest }),
    }
}

fn element(b: &mut Builder, op: Elementwise, operands: &[Operand], index: &[Value], dtype: DType) -> Scalar {
    let x: Vec<_> = operands.iter().map(|&operand| b.operand_at(operand, index)).collect();
    let values = x.iter().map(|x| x.re).collect::<Values>();
    let typed = |value| Some(Scalar::new(dtype, value));
    let result = match op {
        Elementwise::Arithmetic(op) => b.arithmetic(op, x[0], x[1], Rules::Element),
        Elementwise::Relate(relation) => typed(b.relate(relation, x[0], x[1], Rules::Element)),
        Elementwise::Math(function) => typed(b.math(function, &values)),
        Elementwise::Unary(op) => typed(b.unary(op, values[0])),
        Elementwise::Negate => b.negate(x[0], Rules::Element),
        Elementwise::Invert => b.invert(x[0]),
        Elementwise::Absolute => Some(b.absolute(x[0])),
        Elementwise::Select => typed(b.select(values[0], values[1], values[2])),
        Elementwise::Convert => Some(x[0]),
    };
    b.convert(result.expect("the traits of `Expr` admit only the types that an operation takes"), dtype)
}
