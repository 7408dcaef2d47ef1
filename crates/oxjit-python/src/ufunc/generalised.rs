//! Drives a generalised ufunc's kernel, once for each element of the outer loop.

use super::copies;
use super::flags::{self, Specials};
use super::kernel::{Binding, Stop, in_parallel};
use super::operand::Operand;
use crate::dispatch::compiled::Compiled;
use crate::marshal::words::Words;
use oxjit_front::Type;
use oxjit_ir::{DType, Layout};
use smallvec::SmallVec;
use std::ffi::c_int;
use std::ops::Range;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

/// An operand with its core dimensions.
#[derive(Clone)]
pub struct Core {
    /// The object that owns its memory, or 0 for NumPy's.
    pub owner: usize,
    pub outer: Operand,
    pub shape: SmallVec<[isize; 4]>,
    pub strides: SmallVec<[isize; 4]>,
}

impl Core {
    fn is_contiguous(&self, layout: Layout) -> bool {
        let mut axes: SmallVec<[_; 4]> = self.shape.iter().zip(&self.strides).collect();
        if layout == Layout::C {
            axes.reverse();
        }
        let follows =
            |size: isize, (&extent, &stride): (&isize, &isize)| (extent <= 1 || stride == size).then(|| size * extent);
        layout == Layout::Any || axes.into_iter().try_fold(self.outer.size() as isize, follows).is_some()
    }

    /// Visits each run of elements along the last axis, from `axis` on, of the core at `data`.
    pub fn rows(&self, data: usize, axis: usize, visit: &mut impl FnMut(Operand, usize)) {
        match self.shape[axis..] {
            [] => visit(Operand { data, ..self.outer }, 1),
            [count] => visit(Operand { data, step: self.strides[axis], ..self.outer }, count as usize),
            [count, ..] => (0..count)
                .for_each(|index| self.rows(data.wrapping_add_signed(index * self.strides[axis]), axis + 1, visit)),
        }
    }
}

/// Returns the floating-point flags that were earned.
///
/// # Safety
/// `dimensions` and `steps` must be as NumPy passes them with these operands, and `axes` the loop's.
pub unsafe fn run<'a>(
    binding: &'a Binding,
    operands: &[Operand],
    axes: &[Vec<usize>],
    dimensions: *const isize,
    steps: *const isize,
) -> Result<c_int, Stop<'a>> {
    let kernel = binding.kernel.get();
    let mut next_stride = operands.len();
    let mut cores = SmallVec::<[_; 6]>::new();
    // SAFETY: NumPy follows the outer count with the core extents, and the outer steps with every core stride.
    let count = unsafe {
        for (&outer, axes) in operands.iter().zip(axes) {
            let shape = axes.iter().map(|&axis| *dimensions.add(1 + axis)).collect();
            let strides = SmallVec::from_slice(std::slice::from_raw_parts(steps.add(next_stride), axes.len()));
            cores.push(Core { owner: 0, outer, shape, strides });
            next_stride += axes.len();
        }
        *dimensions as usize
    };
    // The kernel is compiled for contiguous cores. A variant's case has a bit for each operand that is not.
    let fits = |(core, ty): (&Core, &Type)| !matches!(ty, Type::Array(array) if !core.is_contiguous(array.layout));
    let fitting = cores.iter().zip(data_params(kernel.kernel.get())).map(fits);
    let strided = fitting.enumerate().fold(0, |mask, (index, fits)| mask | u64::from(!fits) << index);
    let is_copied = kernel.may_keep_operands();
    let compiled = if strided == 0 || is_copied { kernel.kernel.get() } else { kernel.variant(strided)? };
    let each = if is_copied { copies::each_element } else { each_element };
    let shared = |index: usize| (binding.written | binding.changed) >> index & 1 == 1 && operands[index].step == 0;
    let cores = &cores[..];
    // SAFETY: the caller vouches for the operands. Threads run only where each element has outputs of its own.
    let work = |range| unsafe { each(binding, compiled, cores, range) };
    if kernel.parallel && count > 1 && !(0..operands.len()).any(shared) {
        in_parallel(count, count.div_ceil(256), &work)
    } else {
        work(0..count)
    }
}

/// Functions that the kernel is specialised on are not operands.
pub fn data_params(kernel: &Compiled) -> impl Iterator<Item = &Type> {
    kernel.params.iter().filter(|ty| !matches!(ty, Type::Static(_)))
}

/// # Safety
/// The cores must have the outer elements in `range`, and fit the kernel's parameters.
pub unsafe fn each_element<'a>(
    binding: &Binding,
    kernel: &'a Compiled,
    cores: &[Core],
    range: Range<usize>,
) -> Result<c_int, Stop<'a>> {
    // For each operand: the word that changes from one element to the next, and whether it is a pointer or a value.
    let mut words = Words::default();
    let mut places = SmallVec::<[(usize, bool); 8]>::new();
    for (core, ty) in cores.iter().zip(data_params(kernel)) {
        let is_array = matches!(ty, Type::Array(_));
        places.push((words.len() + usize::from(is_array), is_array));
        match ty {
            // A single element, presented as an array of one.
            Type::Array(array) if array.ndim == 1 && core.shape.is_empty() => {
                words.extend([core.owner as u64, 0, 1, core.outer.size() as u64]);
            }
            Type::Array(_) => {
                words.extend([core.owner as u64, 0]);
                words.extend(core.shape.iter().chain(&core.strides).map(|&word| word as u64));
            }
            _ => words.extend((0..core.outer.dtype.element().parts).map(|_| 0)),
        }
    }
    flags::take();
    for index in range.clone() {
        for (number, (core, &(place, is_array))) in cores.iter().zip(&places).enumerate() {
            let data = core.outer.at(index);
            if is_array {
                words[place] = data as u64;
            } else {
                // SAFETY: the operand has this element.
                unsafe { load(data, core.outer.dtype, &mut words[place..]) };
            }
            if binding.zeroed >> number & 1 == 1 {
                // SAFETY: the rows are those of this element's core.
                core.rows(data, 0, &mut |row, count| unsafe { clear(row, count) });
            }
        }
        // SAFETY: the words describe this element's cores, and the kernel returns nothing.
        unsafe { kernel.program.run(&words, &mut []) }.map_err(|failure| Stop::Failed(kernel, failure))?;
    }
    let raised = flags::take();
    let mut earned = 0;
    for index in range.filter(|_| flags::matter(raised)) {
        let specials = |written: u64| {
            let mut found = Specials::default();
            for (_, core) in cores.iter().enumerate().filter(|(number, _)| binding.written >> number & 1 == written) {
                // SAFETY: the rows are those of this element's core.
                let mut see = |row, count| found = found | unsafe { Specials::among(row, count) };
                core.rows(core.outer.at(index), 0, &mut see);
            }
            found
        };
        let made = specials(1);
        if made.any() {
            earned |= made.earn(specials(0), raised);
        }
    }
    Ok(earned)
}

/// # Safety
/// There must be an element of this dtype at `data`.
unsafe fn load(data: usize, dtype: DType, words: &mut [u64]) {
    let width = dtype.real().itemsize() as usize;
    for (part, word) in words.iter_mut().take(dtype.element().parts.into()).enumerate() {
        let source = with_exposed_provenance::<u8>(data + part * width);
        // SAFETY: the caller vouches for the element.
        *word = unsafe {
            match width {
                1 if dtype == DType::Bool => (source.read() != 0).into(),
                1 => source.read().into(),
                2 => crate::marshal::numbers::loaded(dtype, source.cast::<u16>().read_unaligned().into()),
                4 => source.cast::<u32>().read_unaligned().into(),
                _ => source.cast::<u64>().read_unaligned(),
            }
        };
    }
}

/// # Safety
/// The row must have this many writable elements.
unsafe fn clear(row: Operand, count: usize) {
    let (runs, bytes) = if row.step == row.size() as isize { (1, count * row.size()) } else { (count, row.size()) };
    // SAFETY: the caller vouches for the elements.
    (0..runs).for_each(|index| unsafe { with_exposed_provenance_mut::<u8>(row.at(index)).write_bytes(0, bytes) });
}
