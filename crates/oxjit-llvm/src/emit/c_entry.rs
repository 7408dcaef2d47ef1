//! Entries that C can call.

use super::{ENTRY, ty};
use oxjit_ir::{DType, Kind, Ty};

/// The symbols of a function of three pointers, and of its first argument.
pub const C_HANDLER: [&str; 2] = ["oxjit_handler", "oxjit_handler_data"];

fn c_type(dtype: DType) -> String {
    ty(Ty::Scalar(if dtype == DType::Bool { DType::UInt8 } else { dtype }.lane()))
}

/// A C function of real scalars. It gives the handler its arguments, a word each, and a zeroed word for the result.
pub fn emit_c_entry(params: &[DType], result: Option<DType>) -> String {
    let [handler, data] = C_HANDLER;
    let mut names = Vec::new();
    let mut stores = String::new();
    for (at, &param) in params.iter().enumerate() {
        names.push(format!("{} %a{at}", c_type(param)));
        stores += &format!("  %p{at} = getelementptr i64, ptr %words, i64 {at}\n  store {}, ptr %p{at}\n", names[at]);
    }
    let (returned, leave) = match result.map(|dtype| (dtype, c_type(dtype))) {
        None => ("void".to_owned(), "ret void".to_owned()),
        Some((dtype, name)) => {
            let extension = match dtype.kind() {
                Kind::Float => "",
                Kind::Signed => "signext ",
                _ => "zeroext ",
            };
            (format!("{extension}{name}"), format!("%value = load {name}, ptr %result\n  ret {name} %value"))
        }
    };
    let names = names.join(", ");
    let count = params.len() + 1;
    format!(
        "@{data} = external global [0 x i8]\ndeclare void @{handler}(ptr, ptr, ptr) nounwind\n\
         define {returned} @{ENTRY}({names}) nounwind {{\n  %words = alloca [{count} x i64]\n  %result = alloca i64\n\
         {stores}  store i64 0, ptr %result\n  call void @{handler}(ptr @{data}, ptr %words, ptr %result)\n  {leave}\n}}\n"
    )
}
