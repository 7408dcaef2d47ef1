//! The dot. An array's geometry and a number's parts are read here, and anything else by the library or the host.

use crate::bytecode::{Instr, unsupported_assignment};
use crate::trace::{Traced, Tracer};
use crate::value::{Inner, Val};
use crate::{CallTarget, Group, Static};
use oxjit_ir::numeric::Scalar;
use oxjit_ir::{Mismatch, OpKind};
use std::sync::Arc;

impl Tracer<'_> {
    pub fn attribute(&mut self, owner: &Val, name: &Arc<str>) -> Traced {
        let owner = &self.with_strings(owner)?;
        self.split(std::slice::from_ref(owner), &mut |tracer, vals| {
            match &vals[0] {
                Val::Group(Group::Inner(Inner::Super), members) => {
                    return tracer.class_member(&members[1], name, Some(&members[0]));
                }
                owner if owner.as_instance().is_some() && !owner.is_settings() => {
                    return tracer.instance_attribute(owner, name);
                }
                _ => {}
            }
            // The library's bodies mean what is built in, whatever a named tuple's class has under that name.
            if tracer.in_library()
                && let Some(val) = tracer.built_in_attribute(&vals[0], name)
            {
                return Ok(val);
            }
            if let Some(val) = tracer.own_attribute(&vals[0], name)? {
                return Ok(val);
            }
            if let Some(val) = tracer.built_in_attribute(&vals[0], name) {
                return Ok(val);
            }
            if let (Val::Group(Group::Inner(Inner::Raised(site)), members), "args") = (&vals[0], &**name) {
                return tracer.exception_args(site, &members[1..]);
            }
            if let Val::Static(object @ (Static::Object(_) | Static::DType(_))) = &vals[0] {
                let constant = tracer.host.attribute(object, name)?;
                return tracer.variable(&constant);
            }
            let owner = tracer.materialise(vals[0].clone())?;
            if tracer.host.has_method(&owner.ty(), name)? {
                return Ok(Val::inner(Inner::Method(name.clone()), [owner]));
            }
            tracer.call_target(&CallTarget::Attribute(name.clone()), &[owner], &[])
        })
    }

    fn built_in_attribute(&mut self, owner: &Val, name: &str) -> Option<Val> {
        Some(match (owner, name) {
            (Val::Array(array), "shape") => Val::ints(&self.b.shape(array.value)),
            (Val::Array(array), "strides") => Val::ints(&self.b.strides(array.value)),
            (Val::Array(array), "ndim") => self.int(array.ndim.into()),
            (Val::Array(array), "size") => {
                let shape = self.b.shape(array.value);
                Val::int(self.b.product(&shape))
            }
            (Val::Array(array), "T") => Val::Array(self.b.transposed(*array)),
            (_, "dtype") => Val::Static(Static::DType(owner.as_operand()?.dtype())),
            (_, "itemsize") => self.int(owner.as_operand()?.dtype().itemsize()),
            (Val::Scalar(x), "real") => Val::Scalar(Scalar::new(x.dtype.real(), x.re).weak_if(x.weak)),
            (Val::Scalar(x), "imag") => {
                let im = x.im.unwrap_or_else(|| self.b.int_like(x.re, 0));
                Val::Scalar(Scalar::new(x.dtype.real(), im).weak_if(x.weak))
            }
            (Val::Group(Group::Named(_, fields), _), "_fields") => {
                Val::tuple(fields.iter().map(|name| Val::Static(Static::Str(name.clone()))))
            }
            (Val::Group(Group::Named(_, fields), members), _) => {
                members[fields.iter().position(|field| **field == *name)?].clone()
            }
            (Val::Group(Group::Struct(_, class), members), _) if class.instance.is_none() => {
                members[class.fields.iter().position(|field| **field == *name)?].clone()
            }
            (Val::Group(Group::Range { .. } | Group::Slice, bounds), _) => {
                bounds[["start", "stop", "step"].iter().position(|field| *field == name)?].clone()
            }
            (Val::Group(Group::Inner(Inner::Exception(_)), args), "args") => Val::tuple(args.iter().cloned()),
            (Val::Group(Group::Inner(Inner::Keywords(names)), vals), "_pairs") => {
                let pair =
                    |(name, val): (&Arc<str>, &Val)| Val::tuple([Val::Static(Static::Str(name.clone())), val.clone()]);
                Val::tuple(names.iter().zip(vals.iter()).map(pair))
            }
            _ => return None,
        })
    }

    /// `a.shape = shape`. An array is a value here, so this assigns the variable, which must be its only name.
    pub fn set_shape(&mut self, owner: &Val, shape: Val) -> Traced<()> {
        let (program, at) = (self.program(), self.frame().instr);
        let is_new = self
            .b
            .func
            .def_op(owner.leaves()[0])
            .is_some_and(|op| matches!(op.kind, OpKind::Alloc { .. } | OpKind::Map { .. }));
        let names = self.state.slots().filter(|slot| slot.contains(&|val| val == owner)).count();
        match program.instrs[at - 1].0 {
            Instr::Load(variable) if is_new && names == 1 && program.is_unshared_until(variable, at) => {
                let reshaped = self.method("reshape", &[owner.clone(), shape])?;
                self.store(variable, reshaped).map(drop)
            }
            _ => {
                let error = unsupported_assignment("the `shape` of an array that may have another name");
                Err(error.mismatch(Mismatch::Explained).help("write `a = a.reshape(...)`").into())
            }
        }
    }

    /// Only an instance's attribute, a struct's property, or an attribute that is a view such as `.real`, can be assigned.
    pub fn set_attribute(&mut self, owner: &Val, name: &Arc<str>, val: Val) -> Traced<()> {
        if let Val::Union(..) = owner {
            let mut set =
                |tracer: &mut Self, vals: &[Val]| tracer.set_attribute(&vals[0], name, val.clone()).map(|()| Val::NONE);
            return self.split(std::slice::from_ref(owner), &mut set).map(drop);
        }
        if owner.as_instance().is_some() && !owner.is_settings() {
            return self.set_instance_attribute(owner, name, val);
        }
        if owner.is_struct() {
            return self.method("__setattr__", &[owner.clone(), Val::Static(Static::Str(name.clone())), val]).map(drop);
        }
        if !matches!((owner, &**name), (Val::Array(_), "real" | "imag" | "flat")) {
            let error = unsupported_assignment(&format!("the attribute `{name}`"));
            return Err(error.mismatch(Mismatch::Explained).into());
        }
        let view = self.attribute(owner, name)?;
        self.set_item(&view, &Val::Static(Static::Ellipsis), &val)
    }
}
