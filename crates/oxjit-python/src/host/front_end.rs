//! The front end's view of this Python process. The package's hooks make the decisions.

use super::callback::{self, CallbackEntry};
use super::code_objects;
use crate::errors;
use crate::hooks::Hook;
use crate::kept::intern;
use crate::marshal::objects::{Objects, names, text};
use crate::marshal::value::code_points;
use oxjit_front::instance::Layout;
use oxjit_front::{
    CallTarget, Callback, CodeObject, Constant, Dialect, Function, Handle, Host, Known, Options, Resolution, Result,
    Signature, Static, Type,
};
use oxjit_ir::{Diagnostic, FastMath, Fault};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyType};
use rustc_hash::FxHashMap;
use std::rc::Rc;
use std::sync::Arc;

type Any<'py> = Bound<'py, PyAny>;
type Call = (CallTarget, Vec<Known>, Vec<(Arc<str>, Known)>);

/// Serves one compilation. It remembers its answers, so the front end may ask again and hears the same.
pub struct PythonHost<'py> {
    py: Python<'py>,
    dialect: &'static Dialect,
    is_debugging: bool,
    pub measures_coverage: bool,
    pub objects: Objects,
    /// The users' variables that were read: a globals dict or a cell, the name, and the value.
    pub reads: Bound<'py, PyList>,
    /// An exception such as `KeyboardInterrupt`, which must reach the caller as itself.
    pub interruption: Option<PyErr>,
    /// The function being compiled, and the names that its module or closure is about to bind.
    root: Any<'py>,
    bindings_to_come: Bound<'py, PyDict>,
    /// For a call of compiled code through its address.
    enter_compiled: CallbackEntry,
    variables: FxHashMap<(usize, String), Option<Constant>>,
    codes: FxHashMap<Handle, Rc<CodeObject>>,
    functions: FxHashMap<(Handle, bool), Rc<Function>>,
    callbacks: FxHashMap<(Handle, Type, Type, Vec<Layout>), Callback>,
    evaluations: FxHashMap<(Handle, Vec<Known>), Constant>,
    texts: FxHashMap<Arc<str>, Constant>,
}

impl<'py> PythonHost<'py> {
    pub fn new(root: Any<'py>, bindings_to_come: Bound<'py, PyDict>, enter_compiled: CallbackEntry) -> PyResult<Self> {
        let py = root.py();
        Ok(PythonHost {
            py,
            dialect: code_objects::dialect(py)?,
            is_debugging: Hook::Config.get(py)?.getattr("DEBUG_CHECKS")?.is_truthy()?,
            measures_coverage: crate::tools::coverage::is_measured(py)?,
            objects: Objects::default(),
            reads: PyList::empty(py),
            interruption: None,
            root,
            bindings_to_come,
            enter_compiled,
            variables: FxHashMap::default(),
            codes: FxHashMap::default(),
            functions: FxHashMap::default(),
            callbacks: FxHashMap::default(),
            evaluations: FxHashMap::default(),
            texts: FxHashMap::default(),
        })
    }

    /// Runs `work`, and turns an exception into a diagnostic.
    fn attempt<T>(&mut self, work: impl FnOnce(&mut Self) -> PyResult<T>) -> Result<T> {
        if self.interruption.is_none() {
            match work(self) {
                Ok(value) => return Ok(value),
                Err(error) if error.is_instance_of::<PyException>(self.py) => {
                    return Err(errors::diagnostic(self.py, error));
                }
                Err(error) => self.interruption = Some(error),
            }
        }
        Err(Diagnostic::new("interrupted", "compilation was interrupted").fault(Fault::Fatal))
    }

    /// From the identity, the plain function, the options, and whether it is the library's and is specialised.
    pub fn function(&mut self, callee: &Any<'py>) -> PyResult<Rc<Function>> {
        let py = self.py;
        let (identity, plain, options, library, specialise): (Any, Any, Option<Any>, bool, bool) = callee.extract()?;
        let identity = self.objects.handle(&identity);
        if let Some(function) = self.functions.get(&(identity, specialise)) {
            return Ok(function.clone());
        }
        let mut read =
            |default: &Any| if library { self.objects.constant(default) } else { self.objects.variable(default) };
        let mut defaults = Vec::new();
        for default in plain.getattr(intern!(py, "__defaults__"))?.extract::<Option<Vec<Any>>>()?.unwrap_or_default() {
            defaults.push(read(&default)?);
        }
        let mut keyword_defaults = Vec::new();
        if let Ok(keywords) = plain.getattr(intern!(py, "__kwdefaults__"))?.cast::<PyDict>() {
            for (name, default) in keywords.copy()? {
                keyword_defaults.push((text(&name)?, read(&default)?));
            }
        }
        let code = self.code(&plain.getattr(intern!(py, "__code__"))?)?;
        let options = options.map(|options| self.options(&options)).transpose()?;
        let scope = self.objects.handle(&plain);
        let function = Function { identity, scope, code, defaults, keyword_defaults, options, library, specialise };
        Ok(self.functions.entry((identity, specialise)).or_insert(Rc::new(function)).clone())
    }

    fn code(&mut self, object: &Any<'py>) -> PyResult<Rc<CodeObject>> {
        let handle = self.objects.handle(object);
        if !self.codes.contains_key(&handle) {
            self.codes.insert(handle, code_objects::read(&mut self.objects, object)?);
        }
        Ok(self.codes[&handle].clone())
    }

    fn options(&mut self, options: &Any<'py>) -> PyResult<Options> {
        let (
            (parallel, allows_races),
            boundscheck,
            zero_division_raises,
            (reassociate, contract, reciprocal, either_zero),
            always_inline,
            declared,
        ) = options.extract::<((_, _), _, _, (_, _, _, _), _, Vec<(Any, Any)>)>()?;
        let locals = declared.iter().map(|(name, code)| Ok((text(name)?, self.objects.decode(code)?)));
        let fast_math = FastMath { reassociate, contract, reciprocal, either_zero };
        let locals = locals.collect::<PyResult<_>>()?;
        Ok(Options {
            parallel,
            allows_races,
            boundscheck,
            zero_division_raises,
            fast_math,
            always_inline,
            locals,
            ..Options::default()
        })
    }

    pub fn signature(&mut self, params: &Any<'py>, result: Option<&Any<'py>>) -> PyResult<Signature> {
        let params = self.objects.decode_all(params)?;
        Ok(Signature { params, result: result.map(|result| self.objects.decode(result)).transpose()? })
    }

    fn encode_all(&self, args: &[Known]) -> PyResult<Vec<Any<'py>>> {
        args.iter().map(|arg| self.objects.encode_known(self.py, arg)).collect()
    }

    /// Reads a variable once. `holder` is the dict or cell to watch for it.
    fn variable(
        &mut self,
        scope: &Any<'py>,
        holder: &Any<'py>,
        name: &str,
        read: impl FnOnce() -> PyResult<Option<(Any<'py>, bool)>>,
    ) -> PyResult<Option<Constant>> {
        let key = (holder.as_ptr().addr(), name.to_owned());
        if let Some(constant) = self.variables.get(&key) {
            return Ok(constant.clone());
        }
        let mut constant = None;
        if let Some((value, watched)) = read()? {
            let module = scope.getattr(intern!(self.py, "__module__"))?;
            if text(&module).is_ok_and(|module| module.starts_with("oxjit.")) {
                constant = Some(self.objects.constant(&value)?);
            } else {
                Hook::VetVariable.call(self.py, (name, &value))?;
                if watched {
                    self.reads.append((holder, PyString::intern(self.py, name), &value))?;
                }
                constant = Some(self.objects.variable(&value)?);
            }
        }
        Ok(self.variables.entry(key).or_insert(constant).clone())
    }

    fn read_global(&mut self, scope: Handle, name: &str) -> PyResult<Option<Constant>> {
        let py = self.py;
        let scope = self.objects.get(self.py, scope);
        let globals = scope.getattr(intern!(py, "__globals__"))?;
        let at_root = globals.is(self.root.getattr(intern!(py, "__globals__"))?);
        let to_come = if at_root { self.bindings_to_come.get_item(name)? } else { None };
        self.variable(&scope, &globals, name, || {
            if let Some(value) = to_come {
                return Ok(Some((value, false)));
            }
            if let Some(value) = globals.cast::<PyDict>()?.get_item(name)? {
                return Ok(Some((value, true)));
            }
            Ok(scope.getattr(intern!(py, "__builtins__"))?.get_item(name).ok().map(|value| (value, false)))
        })
    }

    fn read_captured(&mut self, scope: Handle, index: usize) -> PyResult<Option<Constant>> {
        let py = self.py;
        let scope = self.objects.get(self.py, scope);
        let cell = scope.getattr(intern!(py, "__closure__"))?.get_item(index)?;
        let name = scope.getattr(intern!(py, "__code__"))?.getattr(intern!(py, "co_freevars"))?.get_item(index)?;
        let to_come = if scope.is(&self.root) { self.bindings_to_come.get_item(&name)? } else { None };
        self.variable(&scope, &cell, &text(&name)?, || {
            let contents = || cell.getattr(intern!(py, "cell_contents")).ok().map(|value| (value, true));
            Ok(to_come.map(|value| (value, false)).or_else(contents))
        })
    }

    fn ask_resolution(&mut self, (target, args, keywords): &Call) -> PyResult<Resolution> {
        let py = self.py;
        let (kind, target) = match target {
            CallTarget::Object(handle) => ("object", self.objects.get(py, *handle)),
            CallTarget::Operator(name) => ("operator", name.into_bound_py_any(py)?),
            CallTarget::Method(name) => ("method", (&**name).into_bound_py_any(py)?),
            CallTarget::Attribute(name) => ("attribute", (&**name).into_bound_py_any(py)?),
        };
        let keywords = keywords.iter().map(|(name, known)| Ok((&**name, self.objects.encode_known(py, known)?)));
        let question = (kind, target, self.encode_all(args)?, keywords.collect::<PyResult<Vec<_>>>()?);
        let answer = Hook::Resolve.call(py, question)?;
        let field = |index: usize| answer.get_item(index);
        Ok(match &*text(&field(0)?)? {
            "function" => {
                let declared = field(2)?.extract::<Option<(Any, Option<Any>)>>()?;
                let signature = declared.map(|(params, result)| self.signature(&params, result.as_ref()));
                Resolution::Function(self.function(&field(1)?)?, signature.transpose()?)
            }
            "primitive" => Resolution::Primitive(text(&field(1)?)?),
            "instance" => Resolution::Instance(self.objects.plain_class(&field(1)?, &[])?),
            "exception" => Resolution::Exception,
            kind @ ("namedtuple" | "struct") => {
                let defaults = field(2)?.try_iter()?.map(|default| self.objects.constant(&default?));
                let defaults = defaults.collect::<PyResult<_>>()?;
                match kind {
                    "struct" => Resolution::Struct(self.objects.struct_class(&field(1)?)?, defaults),
                    _ => Resolution::NamedTuple(names(&field(1)?)?.into(), defaults),
                }
            }
            _ => Resolution::Unsupported { known_target: field(1)?.extract()?, advice: field(2)?.extract()? },
        })
    }
}

impl Host for PythonHost<'_> {
    fn dialect(&self) -> &Dialect {
        self.dialect
    }

    fn is_debugging(&self) -> bool {
        self.is_debugging
    }

    fn measures_coverage(&self) -> bool {
        self.measures_coverage
    }

    fn coverage_mark(&mut self, scope: Handle, lines: &[u32], returns_from: Option<u32>) -> oxjit_front::Result<i64> {
        let mark = Hook::CoverageMark.call(self.py, (self.objects.get(self.py, scope), lines, returns_from));
        let mark: usize = mark.and_then(|mark| mark.extract()).map_err(|error| errors::diagnostic(self.py, error))?;
        if mark >= oxjit_runtime::MAX_MARKS {
            let message = format!("coverage cannot follow more than {} compiled lines", oxjit_runtime::MAX_MARKS);
            return Err(Diagnostic::new("too-large", message).help("measure it with `NUMBA_DISABLE_JIT=1`"));
        }
        Ok(mark as i64)
    }

    fn global(&mut self, scope: Handle, name: &str) -> Result<Constant> {
        self.attempt(|host| match host.read_global(scope, name)? {
            Some(constant) => Ok(constant),
            None => {
                let question = (host.objects.get(host.py, scope), name);
                Err(PyErr::from_value(Hook::UnknownName.call(host.py, question)?))
            }
        })
    }

    fn captured(&mut self, scope: Handle, index: usize) -> Result<Option<Constant>> {
        self.attempt(|host| host.read_captured(scope, index))
    }

    fn attribute(&mut self, object: &Static, name: &str) -> Result<Constant> {
        self.attempt(|host| {
            let owner = host.objects.static_value(host.py, object)?;
            let value = Hook::Attribute.call(host.py, (&owner, name))?;
            let is_namespace = owner.is_instance_of::<PyModule>() || owner.is_instance_of::<PyType>();
            if is_namespace { host.objects.variable(&value) } else { host.objects.constant(&value) }
        })
    }

    fn resolve(&mut self, target: &CallTarget, args: &[Known], keywords: &[(Arc<str>, Known)]) -> Result<Resolution> {
        let call = (target.clone(), args.to_vec(), keywords.to_vec());
        self.attempt(|host| host.ask_resolution(&call))
    }

    fn has_method(&mut self, receiver: &Type, name: &str) -> Result<bool> {
        self.attempt(|host| {
            let receiver = host.objects.encode(host.py, receiver)?;
            Hook::HasMethod.call(host.py, (receiver, name))?.is_truthy()
        })
    }

    fn evaluate(&mut self, function: Handle, args: &[Known]) -> Result<Constant> {
        let call = (function, args.to_vec());
        if let Some(constant) = self.evaluations.get(&call) {
            return Ok(constant.clone());
        }
        let constant = self.attempt(|host| {
            let question = (host.objects.get(host.py, function), host.encode_all(args)?);
            let value = Hook::Evaluate.call(host.py, question)?;
            host.objects.constant(&value)
        })?;
        Ok(self.evaluations.entry(call).or_insert(constant).clone())
    }

    fn support(&mut self, name: &str) -> Result<Constant> {
        self.attempt(|host| host.objects.constant(&Hook::Language.get(host.py)?.getattr(name)?))
    }

    fn declared_type(&mut self, object: &Static) -> Result<Type> {
        self.attempt(|host| {
            let object = host.objects.static_value(host.py, object)?;
            host.objects.decode(&Hook::DeclaredType.call(host.py, (object,))?)
        })
    }

    fn note_new_object(&mut self, layout: &Static) -> Result<bool> {
        self.attempt(|host| {
            let layout = host.objects.static_value(host.py, layout)?;
            let is_recursive = layout.getattr("is_recursive")?.is_truthy()?;
            host.objects.has_lasting_cycles |= is_recursive;
            Ok(is_recursive)
        })
    }

    fn code_points(&mut self, text: &Arc<str>) -> Result<Constant> {
        if let Some(points) = self.texts.get(text) {
            return Ok(points.clone());
        }
        let points = self.attempt(|host| host.objects.constant(&code_points(&PyString::new(host.py, text))?))?;
        Ok(self.texts.entry(text.clone()).or_insert(points).clone())
    }

    fn callback(&mut self, function: Handle, args: &Type, result: &Type, layouts: Vec<Layout>) -> Result<Callback> {
        let key = (function, args.clone(), result.clone(), layouts);
        if let Some(&callback) = self.callbacks.get(&key) {
            return Ok(callback);
        }
        let callback = self.attempt(|host| {
            callback::create(
                host.objects.get(host.py, function),
                args,
                result,
                &key.3,
                &mut host.objects,
                host.enter_compiled,
            )
        })?;
        Ok(*self.callbacks.entry(key).or_insert(callback))
    }

    fn note_change(&mut self, item: &Type) {
        self.objects.changed_items.insert(item.strong());
    }

    fn describe(&mut self, object: Handle) -> String {
        let object = self.objects.get(self.py, object);
        let words = Hook::Describe.call(self.py, (object,));
        words.and_then(|words| words.extract()).unwrap_or_else(|_| "a Python object".into())
    }

    fn nearest(&mut self, name: &str, known: &[Arc<str>]) -> Option<String> {
        let known: Vec<&str> = known.iter().map(|name| &**name).collect();
        Hook::Closest.call(self.py, (name, known)).ok()?.extract().ok()
    }
}
