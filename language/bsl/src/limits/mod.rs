//! The limits on memory and time, in a form that a built-in can ask about at almost no cost.

pub(crate) mod memory;
mod pool;
pub(crate) mod time;

pub use memory::Charge;
pub use pool::limit_process_memory;
