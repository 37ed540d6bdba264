//! What people do with the product, for any front end.
//!
//! An operation takes typed input, tells a [`Reporter`] how it goes, and returns a typed result or
//! error. It prints nothing, asks nothing and knows no language. Where a person must agree first,
//! one operation makes a plan, and another carries out the plan that the caller has confirmed.

mod build_tools;
mod built_in;
mod error;
mod network;
mod reporter;

pub use build_tools::{compiler, components, own_layer};
pub use built_in::BuiltIn;
pub use error::Error;
pub use network::Network;
pub use reporter::{Reporter, Transfer};

wording::catalogue!();
