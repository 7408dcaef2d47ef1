//! Runs a pass: times it, prints its output on request, and verifies it, so that a fault names its pass.

use crate::passes::{Need, Pass};
use crate::{Outcome, Plan, Target};
use oxjit_ir::{Diagnostic, Func, FuncId, Location, Module, Remark, verify};
use std::time::{Duration, Instant};

#[derive(Debug, Default)]
pub struct Report {
    pub plan: Plan,
    /// What a kernel declares.
    pub shared_bytes: u64,
    /// In the order in which the passes made them. A loop that was copied may repeat one.
    pub remarks: Vec<Remark>,
    /// For an offloaded function: its kernels, and for each parameter whether it may be stored to.
    pub kernels: Vec<FuncId>,
    pub written: Vec<bool>,
    pub timings: Vec<(&'static str, Duration)>,
}

impl Report {
    /// Each distinct remark, with its place in the module's source and the calls that led there.
    pub fn located_remarks(&self, module: &Module) -> Vec<(&Remark, Vec<Location>)> {
        let mut seen = rustc_hash::FxHashSet::default();
        let distinct = self.remarks.iter().filter(|&remark| seen.insert(remark));
        distinct.map(|remark| (remark, module.sources.trace(remark.span))).collect()
    }
}

pub type Observer<'a> = dyn FnMut(&'static str, &Module) + 'a;

/// What the entry function is.
#[derive(Clone, Copy, PartialEq)]
pub enum Entry {
    Host,
    /// What one thread of a kernel runs.
    Kernel,
    /// A function whose arrays are on a GPU.
    Offloaded,
}

pub struct Runner<'a> {
    pub module: &'a mut Module,
    pub entry: Entry,
    /// None where nothing runs on a CPU.
    pub target: Option<Target>,
    pub gpu: crate::GpuOptions,
    /// For a kernel on the CPU that is to find races.
    pub survey: Option<crate::gpu::device::Survey>,
    /// The functions that [`Runner::each`] leaves alone.
    pub skipped: Vec<FuncId>,
    pub report: Report,
    pub observer: Option<&'a mut Observer<'a>>,
    /// The names of the passes whose output is printed, or `all`.
    dump: String,
    /// The names of passes to leave out, of those that no result depends on.
    omitted: String,
    /// Whether to leave out the passes that only make code faster.
    is_plain: bool,
    /// Whether each pass is given the last one's output as read back from text.
    reparses: bool,
}

impl<'a> Runner<'a> {
    pub fn new(module: &'a mut Module, entry: Entry, target: Option<Target>) -> Runner<'a> {
        Runner {
            module,
            entry,
            target,
            gpu: Default::default(),
            survey: None,
            skipped: Vec::new(),
            report: Report::default(),
            observer: None,
            dump: std::env::var("OXJIT_DUMP").unwrap_or_default(),
            omitted: std::env::var("OXJIT_OMIT").unwrap_or_default(),
            is_plain: entry == Entry::Host && std::env::var_os("OXJIT_OPT").is_some_and(|level| level == "0"),
            reparses: std::env::var_os("OXJIT_REPARSE").is_some_and(|value| value == "1"),
        }
    }

    pub fn pass(&mut self, pass: &Pass) -> Outcome {
        let is_listed = |names: &str| names.split(',').any(|name| name == pass.name);
        let is_left_out = match pass.need {
            Need::Always => false,
            Need::OnHostForSpeed if self.entry != Entry::Host => false,
            Need::ByDefault => is_listed(&self.omitted),
            Need::ForSpeed | Need::OnHostForSpeed => self.is_plain || is_listed(&self.omitted),
        };
        if is_left_out {
            self.module.stage = self.module.stage.after(pass.name);
            return Ok(());
        }
        let start = Instant::now();
        self.gather_remarks();
        let has_changed = (pass.run)(self)?;
        self.module.stage = self.module.stage.after(pass.name);
        self.gather_remarks();
        if is_listed(&self.dump) || self.dump == "all" {
            eprintln!("after {}:\n{}", pass.name, self.module);
        }
        if has_changed {
            verify(self.module).map_err(|fault| Diagnostic::internal(format!("after `{}`, {fault}", pass.name)))?;
            if self.reparses {
                let lost = |fault| Diagnostic::internal(format!("after `{}`, the text's {fault}", pass.name));
                *self.module = oxjit_ir::reparse(self.module).map_err(lost)?;
            }
            self.observer.iter_mut().for_each(|observer| observer(pass.name, self.module));
        }
        self.report.timings.push((pass.name, start.elapsed()));
        Ok(())
    }

    fn gather_remarks(&mut self) {
        self.module.funcs.values_mut().for_each(|func| self.report.remarks.append(&mut func.remarks));
    }

    /// For a pass that gives a new function, or none if it has nothing to do. Tells whether any function changed.
    pub fn each(&mut self, pass: impl Fn(&Func) -> Option<Func>) -> Outcome<bool> {
        let mut has_changed = false;
        for (_, func) in self.module.funcs.iter_mut().filter(|func| !self.skipped.contains(&func.0)) {
            if let Some(changed) = pass(func) {
                *func = changed;
                has_changed = true;
            }
        }
        Ok(has_changed)
    }

    /// For a pass that changes a module only by moving code into new functions. Tells whether it did.
    pub fn splitting(&mut self, pass: impl FnOnce(&mut Module, &[FuncId])) -> Outcome<bool> {
        let before = self.module.funcs.len();
        pass(self.module, &self.skipped);
        Ok(self.module.funcs.len() != before)
    }
}
