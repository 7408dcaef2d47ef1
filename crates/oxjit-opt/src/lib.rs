//! The optimiser: from the front end's IR to a form that maps straight onto machine code.
//!
//! Most passes copy a function through a fresh builder and intercept the operations that they care about, so each
//! also folds, numbers and hoists what it leaves behind.

mod analysis;
mod bounds;
mod buffers;
mod copy;
mod flatten;
mod fuse;
mod inline;
mod materialise;
mod merge;
mod nest;
mod outline;
mod place;
mod plan;
mod privatise;
mod prune;
mod recurrence;
mod vectorise;

pub use plan::Plan;

use oxjit_ir::{Diagnostic, Func, Module, verify};
use std::time::{Duration, Instant};

/// What the optimiser needs to know of a processor.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub vector_bits: u32,
    pub fma: bool,
    /// Whether it can load and store 32-bit and 64-bit lanes under a mask.
    pub masked_memory: bool,
}

#[derive(Debug, Default)]
pub struct Report {
    pub plan: Plan,
    pub timings: Vec<(&'static str, Duration)>,
}

pub fn optimise(module: &mut Module, target: Target) -> Result<Report, Box<Diagnostic>> {
    let mut run = Runner { module, report: Report::default(), dump: std::env::var("OXJIT_DUMP").unwrap_or_default() };
    run.pass("inline", inline::inline)?;
    run.each("fuse", fuse::fuse)?; // after inlining, so that a callee's loops fuse with its caller's
    run.each("merge", merge::merge)?; // after fusion, which leaves reductions reading the same arrays
    run.report.plan.count_fused(run.module);
    run.each("materialise", materialise::materialise)?; // only the temporaries that are left get memory
    run.each("privatise", privatise::privatise)?; // needs whole arrays, so before they become addresses
    run.each("flatten", flatten::flatten)?;
    run.each("collapse", nest::collapse)?; // so that threads divide the longest axis there is
    run.each("place", place::place)?;
    run.each("nest", nest::nest)?;
    run.each("bounds", bounds::hoist_checks)?;
    run.each("vectorise", |func| vectorise::vectorise(func, target))?;
    run.each("recurrence", recurrence::carry_stores)?; // takes the loops that the vectoriser declined
    run.report.plan.count_placed(run.module);
    run.pass("outline", outline::outline)?; // late, so that a task's loops still know which arrays are distinct
    run.each("buffers", buffers::hold_references)?;
    Ok(run.report)
}

struct Runner<'a> {
    module: &'a mut Module,
    report: Report,
    /// The names of the passes whose output is printed, or `all`.
    dump: String,
}

impl Runner<'_> {
    fn pass(&mut self, name: &'static str, pass: impl FnOnce(&mut Module)) -> Result<(), Box<Diagnostic>> {
        let start = Instant::now();
        pass(self.module);
        if self.dump.split(',').any(|wanted| wanted == name || wanted == "all") {
            eprintln!("after {name}:\n{}", self.module);
        }
        verify(self.module).map_err(|fault| Diagnostic::internal(format!("after `{name}`, {fault}")))?;
        self.report.timings.push((name, start.elapsed()));
        Ok(())
    }

    /// Runs a pass that gives a new function, or none if it has nothing to do.
    fn each(&mut self, name: &'static str, pass: impl Fn(&Func) -> Option<Func>) -> Result<(), Box<Diagnostic>> {
        self.pass(name, |module| {
            for func in module.funcs.values_mut() {
                if let Some(changed) = pass(func) {
                    *func = changed;
                }
            }
        })
    }
}
