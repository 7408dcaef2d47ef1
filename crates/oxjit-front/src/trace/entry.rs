//! The function that the host calls.

use super::calls::specialise::{cannot_return, is_internal};
use super::{Closure, Held, Memory, State, Stop, Traced, Tracer, Unit};
use crate::value::Val;
use crate::{Function, Host, Result, Signature, Type, instance};
use oxjit_ir::numeric::Array;
use oxjit_ir::{
    ArrayTy, Builder, DType, Diagnostic, Fault, Func, Layout, Location, Mismatch, Module, Remark, RemarkKind, Schedule,
    Ty, Value,
};
use std::rc::Rc;

/// Each restart settles the item type of one more list.
const MAX_RESTARTS: usize = 1000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Entry {
    /// Takes the parameters' words and gives the result's. A generator takes one more word: a list with items of a
    /// reference and a word. If that is empty it only keeps the arguments there. After that it ignores them, and gives
    /// its next item in a tuple, or None.
    #[default]
    Call,
    /// As `Call`, for what one thread of a kernel runs.
    Kernel,
    /// As `Call`, for a function whose arrays are on a device: a GPU, or else the CPU in its place.
    Offload { gpu: bool },
    /// A ufunc's inner loop. Takes a count, a pointer to contiguous data for each scalar parameter, and one for the
    /// results, which may equal an input's but not otherwise overlap it.
    Elementwise,
}

impl Entry {
    /// Only such code shares objects with Python, and takes the checks of `OXJIT_DEBUG=1`.
    pub fn is_on_host(self) -> bool {
        matches!(self, Entry::Call | Entry::Elementwise)
    }
}

pub struct Lowered {
    pub module: Module,
    /// The signature's, with the item types of any empty lists filled in, and each instance in its class's form.
    pub params: Vec<Type>,
    pub result: Type,
    pub layouts: Vec<instance::Layout>,
    pub held: Vec<Held>,
    /// The addresses of the constant arrays that the code names.
    pub symbols: Vec<(String, usize)>,
    /// The bytes that each of those arrays covers, around its address.
    pub constants: Vec<(usize, std::ops::Range<isize>)>,
}

/// Types a function for a signature and gives its IR, with that of everything it calls.
pub fn lower(host: &mut dyn Host, function: Rc<Function>, signature: &Signature, entry: Entry) -> Result<Lowered> {
    trace(host, &function, signature, Memory { entry, ..Memory::default() })
}

/// Remarks that give the type of each parameter, assignment and result in the user's code, each with its place.
pub fn variable_types(
    host: &mut dyn Host,
    function: &Function,
    signature: &Signature,
) -> Result<Vec<(Remark, Vec<Location>)>> {
    let module = trace(host, function, signature, Memory { notes_types: true, ..Memory::default() })?.module;
    let remarks = module.reachable(&[Module::ENTRY]).into_iter().flat_map(|id| &module.funcs[id].remarks);
    let types = remarks.filter(|remark| remark.kind == RemarkKind::Type);
    Ok(types.map(|remark| (remark.clone(), module.sources.trace(remark.span))).collect())
}

pub fn result_type(host: &mut dyn Host, function: &Function, signature: &Signature) -> Result<Type> {
    Ok(trace(host, function, signature, Memory::default())?.result)
}

fn trace(host: &mut dyn Host, function: &Function, signature: &Signature, mut memory: Memory) -> Result<Lowered> {
    let entry = memory.entry;
    // Types that outlast a restart refer to closures by number.
    let mut closures = Vec::new();
    for _ in 0..MAX_RESTARTS {
        let mut tracer = Tracer {
            host,
            memory: &mut memory,
            module: Module::default(),
            symbols: Vec::new(),
            held: Vec::new(),
            specialisations: Vec::new(),
            closures,
            departures: Vec::new(),
            differentiation: String::new(),
            b: Builder::new(&function.code.name),
            unit: Unit::new(),
            frames: Vec::new(),
            state: State::default(),
        };
        tracer.module.funcs.push(Func::new(""));
        let mut params = Vec::new();
        let outcome = tracer.import_params(signature, &mut params).and_then(|()| {
            tracer.trace_entry(function, &Signature { params: params.clone(), ..signature.clone() }, entry)
        });
        let result = match tracer.once_layouts_settle(outcome) {
            Ok(result) => result,
            Err(Stop::Diverges) => signature.result.clone().unwrap_or(Type::NONE),
            Err(Stop::Restart) => {
                closures = tracer.closures;
                continue;
            }
            Err(Stop::Error(mut error)) => {
                if error.trace.is_empty() {
                    error.trace.push(function.code.location(0));
                }
                return Err(error);
            }
        };
        let layouts = tracer.layouts();
        let Tracer { mut module, symbols, held, b, .. } = tracer;
        module.funcs[Module::ENTRY] = b.finish(if entry == Entry::Elementwise { Vec::new() } else { result.leaves() });
        module.sources = memory.sources;
        return Ok(Lowered { module, params, result, layouts, held, symbols, constants: memory.constants });
    }
    Err(Diagnostic::new("unstable-type", "the item types of this function's lists never settle")
        .help("give each list items of one type"))
}

impl Tracer<'_> {
    fn import_params(&mut self, signature: &Signature, params: &mut Vec<Type>) -> Traced<()> {
        for (position, given) in signature.params.iter().enumerate() {
            params.push(self.imported(given, position)?);
        }
        let is_shared = |ty: &&Type| ty.contains(&|ty| matches!(ty.as_instance(), Some((_, instance::Form::Shared))));
        let Some(shared) = params.iter().find(is_shared).filter(|_| !self.memory.entry.is_on_host()) else {
            return Ok(());
        };
        let message = format!("code for a GPU cannot take {shared}, as it assigns fields or links instances together");
        let help = "keep what changes in arrays, and store to their elements";
        Err(Diagnostic::new("no-device-form", message).help(help).into())
    }

    /// What a trace gives, and any error in it, counts only if no layout changed under it.
    fn once_layouts_settle(&mut self, outcome: Traced<Type>) -> Traced<Type> {
        let is_stale = std::mem::take(&mut self.memory.classes.is_stale);
        match (outcome, self.memory.classes.missing.take()) {
            (Err(Stop::Error(error)), _) if error.fault == Fault::Fatal => Err(error.into()),
            (Err(Stop::Restart), _) => Err(Stop::Restart),
            _ if is_stale => Err(Stop::Restart),
            (_, Some(missing)) => Err(missing.into()),
            (outcome, None) => outcome,
        }
    }

    fn trace_entry(&mut self, function: &Function, signature: &Signature, entry: Entry) -> Traced<Type> {
        let closure = self.closure_of(function)?;
        if entry == Entry::Elementwise {
            return self.trace_ufunc_loop(function, &closure, signature);
        }
        let mut param = |ty: &Type| Val::from_leaves(ty, &mut ty.leaves().into_iter().map(|leaf| self.b.param(leaf)));
        let args: Vec<_> = signature.params.iter().map(&mut param).collect();
        let result = if entry == Entry::Call && closure.program.is_generator() {
            let closure = self.number_closure(closure.clone());
            signature.params.iter().try_for_each(|param| self.share_with_python(param))?;
            let step = self.generator_entry(closure, &args)?;
            self.share_with_python(&step.ty())?;
            step
        } else {
            self.call_specialisation(function.identity, &closure, &args, signature.result.clone())?
        };
        let result = self.with_strings(&result)?;
        if is_internal(&result) {
            return Err(cannot_return(&result, &closure).into());
        }
        self.b.jump(self.b.func.body, &result.leaves());
        Ok(result.ty())
    }

    fn trace_ufunc_loop(&mut self, function: &Function, closure: &Closure, signature: &Signature) -> Traced<Type> {
        let count = self.b.param(Ty::I64);
        self.b.assume_extent(count);
        let is_data = |ty: &Type| matches!(ty, Type::Scalar { .. });
        let inputs: Vec<_> = signature.params.iter().map(|ty| is_data(ty).then(|| self.b.param(Ty::PTR))).collect();
        let output = self.b.param(Ty::PTR);
        let (label, index, _) = self.b.open_loop(&[count], &[]);
        let mut argument = |(ty, data): (&Type, Option<Value>)| match (ty, data) {
            (&Type::Scalar { dtype, weak }, Some(data)) => {
                let array = self.contiguous(data, count, dtype);
                Val::Scalar(self.b.element(array, &index).weak_if(weak))
            }
            _ => Val::placeholder(ty, &mut self.b),
        };
        let args: Vec<_> = signature.params.iter().zip(inputs).map(&mut argument).collect();
        let result = self.call_specialisation(function.identity, closure, &args, signature.result.clone());
        let result = result.and_then(|val| self.as_element(&val)).and_then(|val| self.one_number(val));
        let Ok(Val::Scalar(element)) = result else {
            let found = match result {
                Err(Stop::Diverges) => "never returns".to_owned(),
                result => format!("returns {}", result?.ty()),
            };
            let message = format!(
                "a `vectorize` kernel must return one number on every path, but `{}` {found}",
                function.code.name
            );
            return Err(Diagnostic::new("kernel-result", message)
                .mismatch(Mismatch::Explained)
                .help("for several results or an array, use `guvectorize`")
                .into());
        };
        let array = self.contiguous(output, count, element.dtype);
        self.b.set_element(array, &index, element);
        self.b.jump(label, &[]);
        self.b.close_for(Schedule::Independent, &[count], &[]);
        self.b.jump(self.b.func.body, &[]);
        Ok(Type::Scalar { dtype: element.dtype, weak: false })
    }

    fn contiguous(&mut self, data: Value, count: Value, dtype: DType) -> Array {
        let fields = [self.b.constant(Ty::OBJECT, 0), data, count, self.b.int(dtype.itemsize())];
        let value = self.b.assemble(&fields, ArrayTy { element: dtype.element(), ndim: 1, layout: Layout::C });
        self.b.typed_array(value, dtype)
    }
}
