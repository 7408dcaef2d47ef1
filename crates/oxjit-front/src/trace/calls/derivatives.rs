//! The primitives of differentiation. Each traces a function apart from its caller, and says what it means.

use super::library::OpenForm;
use crate::instance::Form;
use crate::trace::{Stop, Traced, Tracer};
use crate::value::{Inner, Val};
use crate::{ArrayType, Group, Static, Type};
use oxjit_ir::numeric::Array;
use oxjit_ir::{Builder, Derivative, Diagnostic, Func, FuncId, Layout, Mode, OpKind, Rule, Ty, Values};

/// A function that has been traced apart, and what its caller passes to it.
struct Apart {
    id: FuncId,
    operands: Values,
    result: Type,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// What is differentiated. Even the constants among its arguments become parameters.
    Primal,
    /// A half of a rule. As a primal, but it cannot store to its arguments, and the arrays that it gives are copies.
    Ruled,
    /// The first half, which gives a value and residuals. A residual that is a parameter is not copied.
    Forward,
    /// As a half of a rule, with its constants built in.
    Opaque,
}

fn with_arrays(val: &Val, change: &mut impl FnMut(Array) -> Array) -> Val {
    let mut each = |members: &[Val]| members.iter().map(|member| with_arrays(member, change)).collect();
    match val {
        Val::Group(group, members) => Val::Group(group.clone(), each(members)),
        Val::Union(tag, variants) => Val::Union(*tag, each(variants)),
        &Val::Array(array) => Val::Array(change(array)),
        other => other.clone(),
    }
}

fn copy_in_c_order(b: &mut Builder, array: Array) -> Array {
    let shape = b.shape(array.value);
    let (label, index, _) = b.open_loop(&shape, &[]);
    let element = b.element(array, &index);
    b.collect(label, &shape, element, false)
}

fn refusal(message: String, help: &str) -> Stop {
    Diagnostic::new("no-derivative", message).help(help).into()
}

/// The type of a derivative of such a value, whose arrays have this layout. Where a value has none, it is `None`.
fn derivative_type(ty: &Type, layout: Layout) -> Traced<Type> {
    let is_inexact = |ty: &Type| match ty {
        Type::Scalar { dtype, .. } | Type::Array(ArrayType { dtype, .. }) => !dtype.is_integral(),
        _ => false,
    };
    let members = |members: &[Type]| members.iter().map(|ty| derivative_type(ty, layout)).collect::<Traced<Vec<_>>>();
    Ok(match ty {
        Type::Scalar { dtype, .. } | Type::Array(ArrayType { dtype, .. }) if dtype.is_half() => {
            return Err(refusal(format!("{ty} has no derivative"), "convert it to float32 first"));
        }
        Type::Scalar { .. } if is_inexact(ty) => ty.clone(),
        &Type::Array(array) if is_inexact(ty) => Type::Array(ArrayType { layout, writable: true, ..array }),
        Type::Group(group @ (Group::Tuple | Group::Named(..)), items) => Type::Group(group.clone(), members(items)?),
        Type::Group(Group::Inner(Inner::ListLiteral(_)), items) => Type::Group(Group::Tuple, members(items)?),
        // Its identity comes first.
        Type::Group(group, fields) if matches!(group.as_instance(), Some((_, Form::Value))) => {
            Type::Group(group.clone(), [vec![fields[0].clone()], members(&fields[1..])?].concat())
        }
        _ if ty.contains(&is_inexact) || ty.leaves().contains(&Ty::OBJECT) => {
            let help = "use numbers and arrays, alone or in tuples, or in dataclasses whose fields are never assigned";
            return Err(refusal(format!("{ty} has no derivative"), help));
        }
        _ => Type::NONE,
    })
}

fn float_leaves(val: &Val, found: &mut Vec<Val>) {
    match val {
        Val::Group(_, members) => members.iter().for_each(|member| float_leaves(member, found)),
        _ => found.extend(val.as_operand().filter(|operand| !operand.dtype().is_integral()).map(|_| val.clone())),
    }
}

impl Tracer<'_> {
    pub fn derivative_primitive(&mut self, name: &str, args: &[Val]) -> Traced<Option<Val>> {
        Ok(Some(match (name, args) {
            ("differentiation", []) => Val::Static(Static::Str(self.differentiation.as_str().into())),
            ("float_leaves", [val]) => {
                derivative_type(&val.ty(), Layout::C)?;
                let mut found = Vec::new();
                float_leaves(val, &mut found);
                Val::tuple(found)
            }
            ("gradient", [body, variables]) => self.derivative(body, variables, None)?,
            ("tangent", [body, variables, tangents]) => self.derivative(body, variables, Some(tangents))?,
            ("held_constant" | "without_rule", [body, args @ ..]) => {
                let apart = self.trace_apart(String::new(), body, args, Role::Opaque)?;
                self.module.rules.insert(apart.id, if name == "without_rule" { Rule::Missing } else { Rule::Constant });
                let results = self.b.op(OpKind::Call(apart.id), &apart.operands, &apart.result.leaves());
                Val::from_leaves(&apart.result, &mut results.into_iter())
            }
            ("with_rule", [forward, backward, args]) => self.with_rule(forward, backward, args)?,
            _ => return Ok(None),
        }))
    }

    fn trace_apart(&mut self, differentiation: String, body: &Val, args: &[Val], role: Role) -> Traced<Apart> {
        if self.unit.guard.is_some() {
            return Err(refusal("this step of a derivative cannot be inside `try`".into(), "move it out of the `try`"));
        }
        let mut captured = Vec::new();
        args.iter().chain([body]).try_for_each(|val| self.find_captured(val, &mut captured))?;
        let guarded =
            |arg| with_arrays(arg, &mut |array| Array { writable: array.writable && role == Role::Primal, ..array });
        let all: Vec<_> = args.iter().map(guarded).chain([body.clone()]).collect();
        let forced = if role == Role::Opaque { 0 } else { args.len() };
        let operands = self.form_operands(&all, forced, &captured);
        let outer = std::mem::replace(&mut self.differentiation, differentiation);
        let form = self.trace_form(self.placements()[0], None, &all, forced, &captured);
        self.differentiation = outer;
        let OpenForm { mut b, result, .. } = form?;
        let Some(result) = result else {
            return Err(refusal("this function always raises".into(), "call it by itself, to see the exception"));
        };
        let is_optional_array =
            |val: &Val| matches!(val, Val::Union(..)) && val.contains(&|val| matches!(val, Val::Array(_)));
        if role != Role::Primal && (result.contains(&is_optional_array) || result.ty().leaves().contains(&Ty::OBJECT)) {
            return Err(refusal(
                format!("a rule cannot give {}", result.ty()),
                "use numbers, arrays and tuples of them",
            ));
        }
        let mut copied = |val: &Val, is_residual: bool| {
            with_arrays(val, &mut |array| {
                let is_kept = role == Role::Primal || (is_residual && b.func.params().contains(&array.value));
                if is_kept { array } else { copy_in_c_order(&mut b, array) }
            })
        };
        let result = match &result {
            Val::Group(Group::Tuple, pair) if role == Role::Forward && pair.len() == 2 => {
                Val::tuple([copied(&pair[0], false), copied(&pair[1], true)])
            }
            _ => copied(&result, false),
        };
        b.jump(b.func.body, &result.leaves());
        let result = result.ty();
        Ok(Apart { id: self.module.funcs.push(b.finish(result.leaves())), operands, result })
    }

    /// A derivative of this type, with these floats. A dataclass among it is a new instance.
    fn derivative_value(&mut self, ty: &Type, floats: &mut impl Iterator<Item = oxjit_ir::Value>) -> Val {
        let mut leaf = |ty: Ty| if ty.lane().is_float() { floats.next() } else { Some(self.new_identity()) };
        let leaves: Values = ty.leaves().into_iter().filter_map(&mut leaf).collect();
        Val::from_leaves(ty, &mut leaves.into_iter())
    }

    fn derivative(&mut self, body: &Val, variables: &Val, tangents: Option<&Val>) -> Traced {
        let gradient = derivative_type(&variables.ty(), Layout::C)?;
        let (mode, letter) = if tangents.is_some() { (Mode::Forward, 'f') } else { (Mode::Reverse, 'r') };
        let differentiation = format!("{}{letter}", self.differentiation);
        let Apart { id, mut operands, result } =
            self.trace_apart(differentiation, body, std::slice::from_ref(variables), Role::Primal)?;
        let derived = match tangents {
            Some(tangents) => {
                operands.extend(self.tangents_for(variables, tangents)?);
                derivative_type(&result, Layout::C)?
            }
            None => match result.parts().first() {
                Some(Type::Scalar { dtype, .. }) if dtype.kind() == oxjit_ir::Kind::Float && !dtype.is_half() => {
                    gradient
                }
                other => {
                    let message =
                        format!("a gradient is of one real float, but this returns {}", other.unwrap_or(&result));
                    let help = "sum the result, use `jacobian` for an array, or pass `has_aux=True` for a pair";
                    return Err(refusal(message, help));
                }
            },
        };
        let floats = derived.leaves().into_iter().filter(|leaf| leaf.lane().is_float());
        let tys: Vec<_> = result.leaves().into_iter().chain(floats).collect();
        let declared = self.module.funcs.push(Func::new("derivative"));
        let (variables, is_offloaded) = (variables.leaves().len(), self.placements()[0].launches_kernels());
        self.module.derivatives.insert(declared, Derivative { mode, primal: id, variables, is_offloaded });
        let results = &mut self.b.op(OpKind::Call(declared), &operands, &tys).into_iter();
        Ok(Val::tuple([Val::from_leaves(&result, results), self.derivative_value(&derived, results)]))
    }

    fn tangents_for(&mut self, variables: &Val, tangents: &Val) -> Traced<Values> {
        let (mut wanted, mut given, mut leaves) = (Vec::new(), Vec::new(), Values::new());
        float_leaves(variables, &mut wanted);
        float_leaves(tangents, &mut given);
        let mismatch = || {
            let message = format!("the tangents are {}, which does not match {}", tangents.ty(), variables.ty());
            refusal(message, "give a float for each float, and for each array one of the same shape and dtype")
        };
        if wanted.len() != given.len() {
            return Err(mismatch());
        }
        for (variable, tangent) in wanted.iter().zip(&given) {
            match (variable, tangent) {
                (Val::Scalar(_), Val::Scalar(_)) => leaves.extend(self.coerce(tangent, &variable.ty())?.leaves()),
                (Val::Array(one), Val::Array(other)) if (one.dtype, one.ndim) == (other.dtype, other.ndim) => {
                    let ty = Ty::Array(oxjit_ir::ArrayTy { layout: Layout::Any, ..self.b.func.array_ty(other.value) });
                    let geometry = [self.b.shape(other.value), self.b.strides(other.value)].concat();
                    let args = [&[other.value, self.b.int(0)][..], &geometry].concat();
                    leaves.push(self.b.value(OpKind::Restride, &args, ty));
                }
                _ => return Err(mismatch()),
            }
        }
        Ok(leaves)
    }

    /// Both functions are traced as the innermost derivative's own code will be seen by those around it.
    fn with_rule(&mut self, forward: &Val, backward: &Val, args: &Val) -> Traced {
        let mut outer = self.differentiation.clone();
        outer.pop();
        let primal = self.trace_apart(outer.clone(), forward, std::slice::from_ref(args), Role::Forward)?;
        let [value, residuals] = primal.result.parts() else {
            return Err(Diagnostic::internal("a forward rule gives no pair").into());
        };
        if args.has_cells() || args.ty().leaves().contains(&Ty::OBJECT) {
            let message = "a `custom_vjp` cannot take a container or an inner function".to_owned();
            return Err(refusal(message, "use numbers, arrays and tuples of them"));
        }
        let cotangent = derivative_type(value, Layout::C)?;
        let given = [residuals, &cotangent].map(|ty| Val::placeholder(ty, &mut self.b));
        let reverse = self.trace_apart(outer, backward, &given, Role::Ruled)?;
        let shape = |leaf: Ty| leaf.lane().is_float().then(|| leaf.as_array().map(|ty| (ty.ndim, ty.element.parts)));
        let shapes = |ty: &Type| ty.leaves().into_iter().filter_map(shape).collect::<Vec<_>>();
        let are_floats = |ty: &Type| ty.leaves().iter().all(|leaf| leaf.lane().is_float());
        if shapes(&reverse.result) != shapes(&args.ty()) || !are_floats(&reverse.result) || !are_floats(&cotangent) {
            let message = format!("a `custom_vjp` rule gives {} for the arguments {}", reverse.result, args.ty());
            return Err(refusal(
                message,
                "give a cotangent for each float or array of floats, and `None` for the rest",
            ));
        }
        self.module.rules.insert(primal.id, Rule::Custom { backward: reverse.id, outputs: value.leaves().len() });
        let results = self.b.op(OpKind::Call(primal.id), &primal.operands, &primal.result.leaves());
        Ok(Val::from_leaves(value, &mut results.into_iter()))
    }
}
