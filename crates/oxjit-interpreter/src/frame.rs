//! Where a running function keeps its values: a word for a scalar, for each lane of a vector, and for each field of an
//! array.

use crate::memory::Origin;
use crate::stop::{FaultKind, Outcome, fault};
use oxjit_ir::{Def, Func, FuncId, OpId, OpKind, PrimaryMap, SecondaryMap, Ty, Value};
use std::ops::Range;

#[derive(Clone, Copy, Debug, Default)]
pub struct Word {
    pub bits: u64,
    /// Of a pointer.
    pub origin: Origin,
    /// Whether it depends on memory that was never written.
    pub is_poison: bool,
}

impl Word {
    #[inline]
    pub fn new(bits: u64) -> Word {
        Word { bits, ..Word::default() }
    }

    #[inline]
    pub fn int(self) -> i64 {
        self.bits as i64
    }

    #[inline]
    pub fn poisoned_if(self, is_poison: bool) -> Word {
        Word { is_poison: self.is_poison | is_poison, ..self }
    }

    /// A pointer this many bytes on.
    #[inline]
    pub fn offset(self, bytes: i64) -> Word {
        Word { bits: self.bits.wrapping_add_signed(bytes), ..self }
    }

    /// The word, for a use on which the program's behaviour depends.
    #[inline]
    pub fn defined(self, role: &str) -> Outcome<Word> {
        if self.is_poison {
            return fault(FaultKind::Unwritten, format!("{role} depends on memory that was never written"));
        }
        Ok(self)
    }
}

pub fn width(ty: Ty) -> usize {
    match ty {
        Ty::Scalar(_) => 1,
        Ty::Vector(_, lanes) => lanes.into(),
        Ty::Array(array) => array.fields().count(),
    }
}

/// What is worked out once for all the calls of a function.
pub struct FrameLayout {
    places: PrimaryMap<Value, Range<u32>>,
    /// A new frame's words, with the constants among them.
    template: Vec<Word>,
    pub slots: usize,
    /// What each `Symbol` and `Extern` stands for, if it could be resolved.
    pub addresses: SecondaryMap<OpId, Option<usize>>,
}

impl FrameLayout {
    pub fn new(func: &Func, resolve: &dyn Fn(&str) -> Option<usize>) -> FrameLayout {
        let mut layout =
            FrameLayout { places: PrimaryMap::new(), template: Vec::new(), slots: 0, addresses: SecondaryMap::new() };
        for &(ty, def) in func.values.values() {
            let bits = match def {
                Def::Const(bits) => bits,
                Def::Param(_) | Def::Result(_) => 0,
            };
            let start = layout.template.len();
            layout.template.resize(start + width(ty), Word::new(bits));
            layout.places.push(start as u32..layout.template.len() as u32);
        }
        func.walk(func.body, &mut |id, op| match &op.kind {
            OpKind::Slot(slot) | OpKind::Allocate { slot, .. } => layout.slots = layout.slots.max(*slot as usize + 1),
            OpKind::Symbol(name) => layout.addresses[id] = resolve(name),
            OpKind::Extern(callee) => layout.addresses[id] = callee.symbol().and_then(resolve),
            _ => {}
        });
        layout
    }
}

pub struct Frame<'a> {
    pub id: FuncId,
    pub func: &'a Func,
    pub layout: &'a FrameLayout,
    words: Vec<Word>,
    /// The address of the reference slots, if the function has any.
    pub slots: Option<Word>,
    /// The memory that dies with the frame.
    pub scratch: Vec<Word>,
}

impl<'a> Frame<'a> {
    pub fn new(id: FuncId, func: &'a Func, layout: &'a FrameLayout) -> Frame<'a> {
        Frame { id, func, layout, words: layout.template.clone(), slots: None, scratch: Vec::new() }
    }

    #[inline]
    fn place(&self, value: Value) -> Range<usize> {
        let place = &self.layout.places[value];
        place.start as usize..place.end as usize
    }

    #[inline]
    pub fn width(&self, value: Value) -> usize {
        self.place(value).len()
    }

    #[inline]
    pub fn words(&self, value: Value) -> &[Word] {
        &self.words[self.place(value)]
    }

    #[inline]
    pub fn scalar(&self, value: Value) -> Word {
        self.lane(value, 0)
    }

    #[inline]
    pub fn lane(&self, value: Value, lane: usize) -> Word {
        self.words[self.place(value).start + lane]
    }

    #[inline]
    pub fn set_scalar(&mut self, value: Value, word: Word) {
        self.set_lane(value, 0, word);
    }

    #[inline]
    pub fn set_lane(&mut self, value: Value, lane: usize, word: Word) {
        let at = self.place(value).start + lane;
        self.words[at] = word;
    }

    /// Appends the words of these values.
    #[inline]
    pub fn gather(&self, values: &[Value], words: &mut Vec<Word>) {
        for &value in values {
            self.words(value).iter().for_each(|&word| words.push(word));
        }
    }

    /// The inverse of [`Frame::gather`].
    #[inline]
    pub fn scatter(&mut self, values: &[Value], words: &[Word]) {
        let mut words = words.iter();
        for &value in values {
            let place = self.place(value);
            self.words[place].iter_mut().zip(&mut words).for_each(|(own, &word)| *own = word);
        }
    }
}
