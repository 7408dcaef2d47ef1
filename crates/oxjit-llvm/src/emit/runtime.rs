//! Calls, checks, and the ways out of a function.

use super::{LIKELY, Role, Writer, return_type, ty};
use oxjit_ir::abi::OBJECT_DATA;
use oxjit_ir::{Effect, Op, Site, Span, Ty, Value};

use std::sync::Arc;

/// The words of the runtime's `Context`.
const STACK_LIMIT: usize = 1;
const VALUES: usize = 2;
const BUDGET: usize = VALUES + Site::MAX_VALUES;

impl Writer<'_> {
    /// A call to a C function, whose arguments are each a type and a value.
    pub(super) fn external(&mut self, name: &str, result: &str, args: &[String], attributes: &str) -> String {
        let types: Vec<_> = args.iter().filter_map(|arg| arg.split(' ').next()).collect();
        let declaration = format!("declare {result} @{name}({}) nounwind {attributes}\n", types.join(", "));
        self.shared.declarations.entry(name.to_owned()).or_insert(declaration);
        format!("call {result} @{name}({})", args.join(", "))
    }

    /// Goes on only if `passes`. Two values, enough for an index and its extent, travel with the site's number.
    fn require(&mut self, passes: &str, site: &Arc<Site>, span: Span, values: &[String]) {
        let mut carried = vec![self.shared.sites.len().to_string()];
        carried.extend(values.iter().cloned().chain(["0".to_owned(), "0".to_owned()]).take(2));
        self.shared.sites.push((site.clone(), span));
        self.shared.max_values = self.shared.max_values.max(values.len());
        let next = self.fresh();
        let failing = if values.len() > 2 { self.fresh() } else { "%fail".to_owned() };
        self.line(format_args!("br i1 {passes}, label {next}, label {failing}{LIKELY}"));
        if values.len() > 2 {
            self.start_block(failing);
            for (at, value) in values.iter().enumerate().skip(2) {
                let address = self.word("%context", VALUES + at);
                self.store(value, Ty::I64, &address);
            }
            self.line(format_args!("br label %fail"));
        }
        self.failures.push((self.block.clone(), carried));
        self.start_block(next);
    }

    fn bits(&mut self, value: Value) -> String {
        let typed = self.typed(value);
        if self.func.ty(value) == Ty::I64 {
            self.operand(value)
        } else {
            self.temporary(format_args!("bitcast {typed} to i64"))
        }
    }

    pub(super) fn check(&mut self, op: &Op, site: &Arc<Site>) {
        let values: Vec<_> = op.shown().iter().map(|&value| self.bits(value)).collect();
        self.require(&self.operand(op.condition()), site, op.span, &values);
    }

    pub(super) fn allocate(&mut self, op: &Op, zeroed: bool, slot: u32) {
        let [object, data] = op.allocated();
        let slot = self.word("%slots", slot as usize);
        let args = [format!("ptr {slot}"), self.typed(op.count()), format!("i32 {}", u8::from(zeroed))];
        let call = self.external("oxjit_allocate", "ptr", &args, "");
        self.line(format_args!("%{object} = {call}"));
        let exists = self.temporary(format_args!("icmp ne ptr %{object}, null"));
        self.require(&exists, &Site::plain("MemoryError", "there is not enough memory for this array"), op.span, &[]);
        self.line(format_args!("%{data} = getelementptr i8, ptr %{object}, i64 {OBJECT_DATA}"));
    }

    pub(super) fn index(&mut self, op: &Op, wraps: bool, check: Option<&Arc<Site>>) {
        let result = format!("%{}", op.result());
        let values = [op.position(), op.axis_extent()].map(|value| self.operand(value));
        let [at, extent] = &values;
        // Where speed matters, an index that is in range costs one comparison.
        let fast_path = check
            .filter(|_| wraps && !self.in_epilogue && !self.shared.gpu)
            .map(|_| (self.block.clone(), self.fresh(), self.fresh()));
        if let Some((_, slow, after)) = &fast_path {
            let fits = self.temporary(format_args!("icmp ult i64 {at}, {extent}"));
            self.line(format_args!("br i1 {fits}, label {after}, label {slow}{LIKELY}"));
            self.start_block(slow.clone());
        }
        let position = if fast_path.is_some() { self.fresh() } else { result.clone() };
        let sign = if wraps { self.temporary(format_args!("ashr i64 {at}, 63")) } else { "0".to_owned() };
        let wrap = self.temporary(format_args!("and i64 {sign}, {extent}"));
        self.line(format_args!("{position} = add i64 {at}, {wrap}"));
        if let Some(site) = check {
            let fits = self.temporary(format_args!("icmp ult i64 {position}, {extent}"));
            self.require(&fits, site, op.span, &values);
        }
        if let Some((direct, _, after)) = fast_path {
            let slow = self.block.clone();
            self.line(format_args!("br label {after}"));
            self.start_block(after);
            self.line(format_args!("{result} = phi i64 [{at}, {direct}], [{position}, {slow}]"));
        }
    }

    /// Counts through a block of identities in a register, since a call would cost more than making the instance.
    pub(super) fn identity(&mut self, op: &Op) {
        if !self.frame.contains("%identity =") {
            self.frame += "  %identity = alloca i64\n  store i64 0, ptr %identity\n";
        }
        let next = self.temporary(format_args!("load i64, ptr %identity"));
        let place = self.temporary(format_args!("and i64 {next}, {}", oxjit_ir::abi::IDENTITY_BLOCK - 1));
        let has_more = self.temporary(format_args!("icmp ne i64 {place}, 0"));
        let [before, refill, after] = [self.block.clone(), self.fresh(), self.fresh()];
        self.line(format_args!("br i1 {has_more}, label {after}, label {refill}{LIKELY}"));
        self.start_block(refill.clone());
        let call = self.external("oxjit_identities", "i64", &[], "");
        let first = self.temporary(format_args!("{call}"));
        self.line(format_args!("br label {after}"));
        self.start_block(after);
        self.line(format_args!("%{} = phi i64 [{next}, {before}], [{first}, {refill}]", op.result()));
        let following = self.temporary(format_args!("add i64 %{}, 2", op.result()));
        self.line(format_args!("store i64 {following}, ptr %identity"));
    }

    /// For reading data, into every level of the cache.
    pub(super) fn prefetch(&mut self, address: Value) {
        let address = self.typed(address);
        let pointer = self.temporary(format_args!("inttoptr {address} to ptr"));
        let args = [format!("ptr {pointer}"), "i32 0".to_owned(), "i32 3".to_owned(), "i32 1".to_owned()];
        let call = self.external("llvm.prefetch.p0", "void", &args, "");
        self.line(format_args!("{call}"));
    }

    /// Raises rather than overflow the stack.
    pub(super) fn check_stack(&mut self) {
        self.frame += "  %here = alloca i8\n";
        let has_room = if self.shared.gpu {
            self.is_shallow()
        } else {
            let address = self.word("%context", STACK_LIMIT);
            let limit = self.fresh();
            self.load(&limit, Ty::PTR, &address);
            self.temporary(format_args!("icmp ugt ptr %here, {limit}"))
        };
        let span = self.func.regions[self.func.body].ops.first().map(|&op| self.func.ops[op].span).unwrap_or_default();
        self.require(&has_room, &Site::plain("RecursionError", "maximum recursion depth exceeded"), span, &[]);
    }

    pub(super) fn poll(&mut self, work: Value) {
        let address = self.word("%context", BUDGET);
        let budget = self.fresh();
        let work = self.operand(work);
        self.load(&budget, Ty::I64, &address);
        let left = self.temporary(format_args!("sub i64 {budget}, {work}"));
        self.store(&left, Ty::I64, &address);
        let lasts = self.temporary(format_args!("icmp sgt i64 {left}, -1"));
        let ask = self.fresh();
        let next = self.fresh();
        self.line(format_args!("br i1 {lasts}, label {next}, label {ask}{LIKELY}"));
        self.start_block(ask);
        let attributes = "cold memory(argmem: readwrite, inaccessiblemem: readwrite)";
        let call = self.external("oxjit_poll", "i32", &["ptr %context".to_owned()], attributes);
        let status = self.temporary(format_args!("{call}"));
        let goes_on = self.temporary(format_args!("icmp eq i32 {status}, 0"));
        self.line(format_args!("br i1 {goes_on}, label {next}, label %unwind{LIKELY}"));
        self.unwinds = true;
        self.start_block(next);
    }

    /// Passes on a callee's failure.
    fn propagate(&mut self, status: &str) {
        let succeeded = self.temporary(format_args!("icmp eq i32 {status}, 0"));
        let next = self.fresh();
        self.line(format_args!("br i1 {succeeded}, label {next}, label %unwind{LIKELY}"));
        self.unwinds = true;
        self.start_block(next);
    }

    pub(super) fn call_c(&mut self, op: &Op, name: &str, effect: Effect) {
        let returned = op.results.first().map_or("void".to_owned(), |&result| ty(self.func.ty(result)));
        let args: Vec<_> = op.args.iter().map(|&arg| self.c_argument(arg)).collect();
        let attributes = if effect == Effect::Pure { "willreturn memory(none)" } else { "" };
        let call = self.external(name, &returned, &args, attributes);
        self.line(format_args!(
            "{}{call}",
            op.results.first().map(|result| format!("%{result} = ")).unwrap_or_default()
        ));
    }

    /// Calls the C function whose address is the first argument.
    pub(super) fn call_address(&mut self, op: &Op) {
        let address = self.typed(op.address());
        let function = self.temporary(format_args!("inttoptr {address} to ptr"));
        let args = op.passed().iter().map(|&arg| self.c_argument(arg)).collect::<Vec<_>>().join(", ");
        let call = match op.results.first() {
            Some(&result) => format!("%{result} = call {}", ty(self.func.ty(result))),
            None => "call void".to_owned(),
        };
        self.line(format_args!("{call} {function}({args})"));
    }

    fn c_argument(&self, value: Value) -> String {
        let extension = if self.func.ty(value) == Ty::BOOL { " zeroext" } else { "" };
        format!("{}{extension} {}", ty(self.func.ty(value)), self.operand(value))
    }

    pub(super) fn call_function(&mut self, op: &Op, callee: &str) {
        let returned = return_type(&op.results.iter().map(|&result| self.func.ty(result)).collect::<Vec<_>>());
        let args: String = op.args.iter().map(|&arg| format!(", {}", self.typed(arg))).collect();
        let all = self.temporary(format_args!("call fastcc {returned} {callee}(ptr %context{args})"));
        let status = self.temporary(format_args!("extractvalue {returned} {all}, 0"));
        self.propagate(&status);
        for (at, result) in op.results.iter().enumerate() {
            self.line(format_args!("%{result} = extractvalue {returned} {all}, {}", at + 1));
        }
    }

    pub(super) fn launch(&mut self, op: &Op, task: &str) {
        let captured = self.words_in_frame(op.passed());
        let args =
            ["ptr %context".to_owned(), format!("ptr {task}"), format!("ptr {captured}"), self.typed(op.count())];
        let call = self.external("oxjit_parallel", "i32", &args, "");
        let status = self.temporary(format_args!("{call}"));
        self.propagate(&status);
    }

    pub(super) fn epilogue(&mut self) {
        let func = self.func;
        if !self.edges[func.body].is_empty() {
            let results: Vec<_> = func.results.iter().map(|&result| (self.fresh(), ty(result))).collect();
            self.land(func.body, &results);
            for (at, ((name, _), &of)) in results.iter().zip(&func.results).enumerate() {
                if of == Ty::OBJECT && !self.shared.gpu {
                    let call = self.external("oxjit_retain", "void", &[format!("ptr {name}")], "");
                    self.line(format_args!("{call}"));
                }
                if self.role == Role::Entry {
                    let address = self.word("%results", at);
                    self.store(name, of, &address);
                }
            }
            self.leave(0, &results);
        }
        if !self.failures.is_empty() {
            let edges = std::mem::take(&mut self.failures);
            let words = [0, VALUES, VALUES + 1];
            let names = words.map(|_| (self.fresh(), "i64".to_owned()));
            self.start_block("%fail".to_owned());
            self.phis(&names, &edges);
            for ((name, _), word) in names.iter().zip(words) {
                let address = self.word("%context", word);
                self.store(name, Ty::I64, &address);
            }
            self.line(format_args!("br label %unwind"));
            self.unwinds = true;
        }
        if self.unwinds {
            self.start_block("%unwind".to_owned());
            self.leave(1, &[]);
        }
    }

    fn leave(&mut self, status: u32, results: &[(String, String)]) {
        if self.slots > 0 {
            let call = self.external(
                "oxjit_release_slots",
                "void",
                &["ptr %slots".to_owned(), format!("i64 {}", self.slots)],
                "",
            );
            self.line(format_args!("{call}"));
        }
        if self.role == Role::Kernel {
            if status != 0 {
                self.report_fault();
            }
            return self.line(format_args!("ret void"));
        }
        if matches!(self.role, Role::Entry | Role::Task) {
            return self.line(format_args!("ret i32 {status}"));
        }
        let returned = return_type(&self.func.results);
        let mut all = self.temporary(format_args!("insertvalue {returned} poison, i32 {status}, 0"));
        for (at, (name, ty)) in results.iter().enumerate() {
            all = self.temporary(format_args!("insertvalue {returned} {all}, {ty} {name}, {}", at + 1));
        }
        self.line(format_args!("ret {returned} {all}"));
    }
}
