//! Copies between arrays of any strides on one device.

use std::collections::HashMap;
use std::fmt::Write;
use std::sync::{Arc, Mutex, PoisonError};

use smallvec::SmallVec;

use crate::{Device, Function, Module, Result, Stream};

const BLOCK: u32 = 256;
const BLOCKS_PER_MULTIPROCESSOR: u32 = 32;

/// One side of a strided copy: the address of the first element, and the byte strides.
#[derive(Clone, Copy)]
pub struct Strided<'a> {
    pub address: u64,
    pub strides: &'a [isize],
}

#[derive(Clone, Copy)]
struct Axis {
    extent: usize,
    to: isize,
    from: isize,
}

/// A device's copy kernels, by the number of axes and the bytes moved at once.
#[derive(Default)]
pub(crate) struct Copiers(Mutex<HashMap<(usize, usize), Arc<Function>>>);

impl Stream {
    /// Queues a copy of every element. A source stride of 0 repeats an element.
    ///
    /// # Safety
    /// Both arrays must be valid for the shape until the copy is done, and must not overlap.
    pub unsafe fn copy_strided(&self, to: Strided, from: Strided, shape: &[usize], itemsize: usize) -> Result<()> {
        if shape.contains(&0) || itemsize == 0 {
            return Ok(());
        }
        let (run, mut axes) = simplify(shape, to.strides, from.strides, itemsize);
        let device = self.device();
        // SAFETY: the simplified axes reach the same bytes, for which the caller vouches.
        unsafe {
            if axes.is_empty() {
                return self.copy(to.address, from.address, run);
            }
            if !device.is_gpu() {
                copy_on_cpu(to.address as *mut u8, from.address as *const u8, &axes, run);
                return Ok(());
            }
        }
        // A GPU faults on a misaligned access, so the width divides every address that the copy forms.
        let offsets = axes.iter().fold(to.address | from.address, |all, axis| all | (axis.to | axis.from) as u64);
        let width = 1 << (offsets | run as u64 | 8).trailing_zeros();
        if run > width {
            axes.insert(0, Axis { extent: run / width, to: width as isize, from: width as isize });
        }
        let count: usize = axes.iter().map(|axis| axis.extent).product();
        let mut words = vec![to.address, from.address, count as u64];
        words.extend(axes.iter().flat_map(|axis| [axis.extent as u64, axis.to as u64, axis.from as u64]));
        let blocks =
            count.div_ceil(BLOCK as usize).min((device.multiprocessors() * BLOCKS_PER_MULTIPROCESSOR) as usize);
        // SAFETY: these are the parameters that `copier_ptx` declares.
        unsafe { copier(device, axes.len(), width)?.launch([blocks as u32, 1, 1], [BLOCK, 1, 1], 0, self, &words) }
    }
}

/// The bytes that are contiguous on both sides, and the other axes, merged where possible, the target's densest first.
fn simplify(shape: &[usize], to: &[isize], from: &[isize], itemsize: usize) -> (usize, SmallVec<[Axis; 4]>) {
    let mut given: SmallVec<[Axis; 4]> =
        shape.iter().zip(to).zip(from).map(|((&extent, &to), &from)| Axis { extent, to, from }).collect();
    given.retain(|axis| axis.extent > 1);
    given.sort_by_key(|axis| axis.to.unsigned_abs());
    let mut axes: SmallVec<[Axis; 4]> = SmallVec::from_slice(&[Axis { extent: itemsize, to: 1, from: 1 }]);
    for axis in given {
        match axes.last_mut() {
            Some(last) if [axis.to, axis.from] == [last.to, last.from].map(|step| step * last.extent as isize) => {
                last.extent *= axis.extent;
            }
            _ => axes.push(axis),
        }
    }
    (axes.remove(0).extent, axes)
}

/// # Safety
/// Both pointers must be valid for `run` bytes at every offset that the axes reach.
unsafe fn copy_on_cpu(to: *mut u8, from: *const u8, axes: &[Axis], run: usize) {
    let Some((outer, inner)) = axes.split_last() else { return };
    let pairs =
        (0..outer.extent as isize).map(|at| (to.wrapping_offset(at * outer.to), from.wrapping_offset(at * outer.from)));
    // SAFETY: the offsets stay within the axes. A constant size turns each copy into one move.
    unsafe {
        match (inner, run) {
            ([], 4) => pairs.for_each(|(to, from)| to.copy_from(from, 4)),
            ([], 8) => pairs.for_each(|(to, from)| to.copy_from(from, 8)),
            ([], _) => pairs.for_each(|(to, from)| to.copy_from(from, run)),
            _ => pairs.for_each(|(to, from)| copy_on_cpu(to, from, inner, run)),
        }
    }
}

fn copier(device: Device, axes: usize, width: usize) -> Result<Arc<Function>> {
    let mut copiers = device.0.copiers.0.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(function) = copiers.get(&(axes, width)) {
        return Ok(function.clone());
    }
    let function = Arc::new(Module::load(device, &copier_ptx(axes, width))?.function("oxjit_copy")?);
    copiers.insert((axes, width), function.clone());
    Ok(function)
}

/// A grid-stride loop that takes each flat index apart, axis by axis.
fn copier_ptx(axes: usize, width: usize) -> String {
    let mut parameters = String::new();
    let mut steps = String::new();
    for axis in 0..axes {
        let _ = write!(parameters, ", .param .u64 extent{axis}, .param .u64 to{axis}, .param .u64 from{axis}");
        let split = if axis + 1 == axes {
            "mov.u64 %at, %rest;".into()
        } else {
            format!("ld.param.u64 %word, [extent{axis}];\n  rem.u64 %at, %rest, %word;\n  div.u64 %rest, %rest, %word;")
        };
        let _ = write!(
            steps,
            "  {split}
  ld.param.u64 %word, [to{axis}];
  mad.lo.s64 %to, %at, %word, %to;
  ld.param.u64 %word, [from{axis}];
  mad.lo.s64 %from, %at, %word, %from;
"
        );
    }
    let bits = width * 8;
    let register_bits = width.max(2) * 8;
    format!(
        ".version 6.3
.target sm_75
.address_size 64

.visible .entry oxjit_copy(.param .u64 to, .param .u64 from, .param .u64 count{parameters})
{{
  .reg .pred %done;
  .reg .b32 %block, %blocks, %thread, %threads;
  .reg .b64 %index, %step, %count, %rest, %at, %word, %to, %from;
  .reg .b{register_bits} %item;
  mov.u32 %block, %ctaid.x;
  mov.u32 %blocks, %nctaid.x;
  mov.u32 %thread, %tid.x;
  mov.u32 %threads, %ntid.x;
  mad.lo.u32 %thread, %block, %threads, %thread;
  cvt.u64.u32 %index, %thread;
  mul.wide.u32 %step, %blocks, %threads;
  ld.param.u64 %count, [count];
$next:
  setp.ge.u64 %done, %index, %count;
  @%done bra $end;
  ld.param.u64 %to, [to];
  ld.param.u64 %from, [from];
  mov.u64 %rest, %index;
{steps}  ld.u{bits} %item, [%from];
  st.u{bits} [%to], %item;
  add.s64 %index, %index, %step;
  bra $next;
$end:
  ret;
}}
"
    )
}
