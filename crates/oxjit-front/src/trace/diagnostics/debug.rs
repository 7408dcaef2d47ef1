//! What `OXJIT_DEBUG=1` adds to the user's own code: checks for signed overflow, and marks in `np.empty` memory.

use crate::bytecode::Infix;
use crate::trace::Tracer;
use crate::trace::values::operators::INFIX;
use oxjit_ir::numeric::{Array, Operand, Operator, Relation, Rules, Scalar};
use oxjit_ir::{Compare, DType, Kind, Piece, Site, Ty, Value};

impl Tracer<'_> {
    fn is_debugging(&self) -> bool {
        self.host.is_debugging() && self.memory.entry.is_on_host()
    }

    /// Marks each element of a new array, if it is the user who has asked for one with no contents.
    pub fn mark_unwritten(&mut self, array: Array) {
        let called = self.frames.iter().rev().take_while(|frame| frame.closure.library).last();
        let is_empty = called.is_some_and(|frame| matches!(&*frame.closure.program.code.name, "empty" | "empty_like"));
        let element = array.dtype.element();
        if let Some(bits) = element.lane.unwritten().filter(|_| is_empty && self.is_debugging()) {
            let parts = vec![self.b.constant(Ty::Scalar(element.lane), bits); element.parts.into()];
            let mark = self.b.loaded(array.dtype, &parts);
            self.b.assign(array, Operand::Scalar(mark), false);
        }
    }

    /// A result that has wrapped is off by a multiple of 2 ** bits, which is far more than floats lose by rounding.
    pub fn check_overflow(&mut self, op: Operator, a: Scalar, b: Scalar, result: Scalar) {
        use Operator::{Add, Div, FloorDiv, Mul, Pow, Sub};
        let can_wrap = result.kind() == Kind::Signed && matches!(op, Add | Sub | Mul | FloorDiv | Pow);
        if !can_wrap || self.in_library() || !self.is_debugging() {
            return;
        }
        let [x, y, got] = [a, b, result].map(|number| self.b.convert(number, DType::Float64).weak_if(false));
        let Some(estimate) = self.b.arithmetic(if op == FloorDiv { Div } else { op }, x, y, Rules::Element) else {
            return;
        };
        let Some(error) = self.b.arithmetic(Sub, estimate, got, Rules::Element) else { return };
        let error = self.b.absolute(error);
        let half_range = 2f64.powi(8 * result.dtype.itemsize() as i32 - 1);
        let half_range = self.b.float_like(x.re, half_range);
        let zero = self.b.float_like(x.re, 0.0);
        let is_near = self.b.compare(Compare::FLt, error.re, half_range);
        // These make an infinite estimate, and have rules of their own.
        let is_exempt = match op {
            FloorDiv => self.b.compare(Compare::FEq, y.re, zero),
            Pow => self.b.compare(Compare::FLt, y.re, zero),
            _ => self.b.bool(false),
        };
        let symbol = INFIX.iter().find(|row| row.0 == Infix::Arithmetic(op)).map_or("", |row| row.3);
        let fits = self.b.or(is_near, is_exempt);
        self.require_fit(fits, &[("", a), (&format!(" {symbol} "), b)], result.dtype);
    }

    /// Scalar arithmetic is done in 64 bits, so a narrower integer overflows when it is stored.
    pub fn check_narrowing(&mut self, element: Scalar, dtype: DType) {
        let narrows = element.kind() == Kind::Signed && element.dtype.itemsize() > dtype.itemsize();
        if narrows && dtype.kind() == Kind::Signed && !self.in_library() && self.is_debugging() {
            let stored = self.b.convert(element, dtype).weak_if(false);
            let fits = self.b.relate(Relation::Eq, stored, element.weak_if(false), Rules::Element);
            self.require_fit(fits, &[("", element)], dtype);
        }
    }

    /// Each operand follows its text in the message.
    fn require_fit(&mut self, fits: Value, operands: &[(&str, Scalar)], dtype: DType) {
        let mut message = vec![Piece::text("signed integer overflow: ")];
        let mut values = Vec::new();
        for &(before, operand) in operands {
            let is_unsigned = operand.kind() == Kind::Unsigned;
            message.extend([Piece::text(before), if is_unsigned { Piece::UInt } else { Piece::Int }]);
            values.push(self.b.convert(operand, if is_unsigned { DType::UInt64 } else { DType::Int64 }).re);
        }
        message.push(Piece::text(format!(" does not fit in {dtype}")));
        // The program's own `except` must not hide a report.
        let catcher = self.b.catcher.take();
        self.b.check(fits, Site::new("OverflowError", message), &values);
        self.b.catcher = catcher;
    }
}
