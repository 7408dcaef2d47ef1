//! Every pass, by name. [`crate::pipeline`] has their order.

use crate::Outcome;
use crate::analysis::{Summaries, is_requested};
use crate::array::{fuse, inline, materialise, merge, select_forms, stack};
use crate::gpu::{device, offload};
use crate::loops::{
    bounds, interchange, jump_ahead, nest, partition, predictive_commoning, ranges, register_tiling, scalar_promotion,
    specialise, tile, unroll, unroll_and_jam, vectorise, zero_trip,
};
use crate::lower::{buffers, flatten, interrupt, split_functions};
use crate::objects::{invariant_members, scalar_replacement};
use crate::parallel::{independence, outline, place, plain_loops};
use crate::runner::{Entry, Runner};
use crate::tuning;
use oxjit_ir::{Func, Module, Schedule};

/// When a pass may be left out.
#[derive(Clone, Copy)]
pub enum Need {
    Always,
    /// `OXJIT_OMIT` can leave it out.
    ByDefault,
    /// So can `OXJIT_OPT=0`.
    ForSpeed,
    /// As `ForSpeed`, but device code cannot do without it.
    OnHostForSpeed,
}

pub struct Pass {
    pub name: &'static str,
    pub need: Need,
    /// Tells whether it changed anything.
    pub run: fn(&mut Runner) -> Outcome<bool>,
}

macro_rules! passes {
    ($($constant:ident = $name:literal, $need:ident, $run:expr;)*) => {
        $(pub static $constant: Pass = Pass { name: $name, need: Need::$need, run: $run };)*
        pub static ALL: &[&Pass] = &[$(&$constant),*];
        pub const PASS_NAMES: &[&str] = &[$($name),*];
    };
}

passes! {
    INLINE = "inline", Always, inline_calls;
    SELECT_FORMS = "select_forms", Always, choose_forms;
    ZERO_TRIP = "zero_trip", Always, |run| run.each(zero_trip::version_on_trips);
    FUSE = "fuse", ForSpeed, |run| run.each(fuse::fuse);
    MERGE = "merge", ForSpeed, |run| run.each(merge::merge);
    INDEPENDENCE = "independence", Always, establish_independence;
    MATERIALISE = "materialise", Always, materialise_maps;
    STACK = "stack", OnHostForSpeed, stack_arrays;
    INVARIANT_MEMBERS = "invariant_members", ForSpeed, |run| with_summaries(run, invariant_members::hoist_members);
    PLAIN_LOOPS = "plain_loops", ForSpeed, |run| with_summaries(run, plain_loops::share_out);
    SPECIALISE = "specialise", ForSpeed, |run| run.each(specialise::specialise_channels);
    TILE = "tile", ForSpeed, |run| with_summaries(run, tile::tile);
    REGISTER_TILING = "register_tiling", ForSpeed, |run| with_summaries(run, register_tiling::tile_in_registers);
    INTERCHANGE = "interchange", ForSpeed, |run| run.each(interchange::interchange);
    FLATTEN = "flatten", Always, |run| run.each(flatten::flatten);
    SCALAR_REPLACEMENT = "scalar_replacement", ForSpeed, |run| run.each(scalar_replacement::replace_objects);

    COLLAPSE = "collapse", Always, |run| run.each(nest::collapse);
    PLACE = "place", Always, |run| run.each(place::place);
    NEST = "nest", Always, |run| run.each(nest::nest);
    JUMP_AHEAD = "jump_ahead", ForSpeed, |run| run.each(jump_ahead::jump_ahead);
    UNROLL = "unroll", ForSpeed, |run| run.each(unroll::unroll);
    SCALAR_PROMOTION = "scalar_promotion", ForSpeed, |run| run.each(scalar_promotion::promote_private);
    UNROLL_AND_JAM = "unroll_and_jam", ForSpeed, |run| run.each(unroll_and_jam::unroll_and_jam);
    PARTITION = "partition", ForSpeed, |run| run.each(partition::partition_loops);
    BOUNDS = "bounds", ForSpeed, |run| run.each(bounds::hoist_checks);
    SCALAR_PROMOTION_SHARED = "scalar_promotion_shared", ForSpeed, |run| run.each(scalar_promotion::promote_in_fast_loops);
    VECTORISE = "vectorise", ForSpeed, vectorise_loops;
    PREDICTIVE_COMMONING = "predictive_commoning", Always, |run| run.each(predictive_commoning::carry_stores);
    RANGES = "ranges", ForSpeed, |run| run.each(ranges::remove_checks);
    OUTLINE = "outline", Always, |run| run.splitting(|module, _| outline::outline(module, Schedule::Tasks));
    INTERRUPT = "interrupt", ByDefault, |run| run.each(interrupt::insert_polls);
    SPLIT_FUNCTIONS = "split_functions", ByDefault, |run| run.splitting(split_functions::split_functions);
    BUFFERS = "buffers", Always, |run| run.each(buffers::hold_references);

    BLOCKS = "blocks", Always, loop_over_blocks;
    GPU = "gpu", Always, expand_for_gpu;
    COUNTING = "counting", Always, |run| run.each(|func| Some(offload::share_out_counting(func)));
    COALESCE = "coalesce", ForSpeed, |run| with_summaries(run, |func, summaries| Some(offload::coalesce(func, summaries)));
    DRAWS = "draws", Always, |run| run.each(offload::count_draws);
    SCRATCH = "scratch", Always, |run| with_summaries(run, |func, all| Some(offload::hoist_scratch(func, all)));
    SPLIT_REDUCTIONS = "split_reductions", Always, |run| run.each(|func| Some(offload::split_reductions(func)));
    HOST = "host", Always, |run| run.each(|func| Some(offload::reach_device_memory(func)));
    GRID = "grid", Always, |run| run.each(|func| Some(offload::spread_over_grids(func)));
    KERNELS = "kernels", Always, |run| run.splitting(|module, _| outline::outline(module, Schedule::Grid));
}

fn inline_calls(run: &mut Runner) -> Outcome<bool> {
    let inlines_all = run.entry != Entry::Host;
    inline::check_size(run.module, inlines_all)?;
    inline::inline(run.module, inlines_all);
    Ok(true)
}

fn choose_forms(run: &mut Runner) -> Outcome<bool> {
    let has_operations = select_forms::has_operations(run.module);
    if has_operations {
        select_forms::select_forms(run.module)?;
    }
    Ok(has_operations)
}

fn establish_independence(run: &mut Runner) -> Outcome<bool> {
    if !run.module.funcs.values().any(|func| func.any_op(func.body, is_requested)) {
        return Ok(false);
    }
    let threads = match run.entry {
        Entry::Host => independence::Threads::Pool,
        Entry::Kernel => independence::Threads::Taken,
        Entry::Offloaded => independence::Threads::Gpu,
    };
    let summaries = Summaries::of(run.module);
    run.each(|func| independence::establish(func, &summaries, threads))
}

fn with_summaries(run: &mut Runner, pass: impl Fn(&Func, &Summaries) -> Option<Func>) -> Outcome<bool> {
    let summaries = Summaries::of(run.module);
    run.each(|func| pass(func, &summaries))
}

fn materialise_maps(run: &mut Runner) -> Outcome<bool> {
    let has_heap = run.entry == Entry::Host;
    let summaries = Summaries::of(run.module);
    run.each(|func| materialise::materialise(func, &summaries, has_heap))
}

fn stack_arrays(run: &mut Runner) -> Outcome<bool> {
    let max_bytes = if run.entry == Entry::Host { tuning::MAX_STACKED_BYTES } else { tuning::MAX_LOCAL_BYTES };
    let summaries = Summaries::of(run.module);
    run.each(|func| stack::stack_arrays(func, &summaries, max_bytes))
}

fn vectorise_loops(run: &mut Runner) -> Outcome<bool> {
    let target = run.target;
    run.each(|func| vectorise::vectorise(func, target?))
}

fn loop_over_blocks(run: &mut Runner) -> Outcome<bool> {
    let kernel = &mut run.module.funcs[Module::ENTRY];
    *kernel = device::loop_over_blocks(kernel, run.survey.as_ref());
    Ok(true)
}

fn expand_for_gpu(run: &mut Runner) -> Outcome<bool> {
    let options = run.gpu;
    run.each(|func| Some(device::for_gpu(func, options)))
}
