//! Python as the compiler's host: it answers the front end's questions, and compiled code's calls.

pub mod callback;
pub mod code_objects;
pub mod declarations;
pub mod front_end;
pub mod raising;
