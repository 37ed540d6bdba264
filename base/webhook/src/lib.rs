//! TLS for admission webhooks: a certificate that renews itself, and a listener that presents it.

mod certificate;
mod listener;

pub use certificate::{Keeper, News, Presented, configuration_path, put_configuration};
pub use listener::TlsListener;
