//! How an operation tells of its progress.

use wording::Message;

/// Hears an operation while it runs. No result comes this way, so it may ignore everything.
pub trait Reporter: Send + Sync {
    /// A step has begun or ended.
    fn progress(&self, message: Message);

    /// Something is worth knowing, and nothing is wrong.
    fn notice(&self, message: Message);

    /// Something may be wrong, and the operation goes on.
    fn warning(&self, message: Message);

    /// Bytes begin to pass: `total` of them, if that is known.
    fn transfer(&self, what: Option<Message>, total: Option<u64>) -> Box<dyn Transfer>;
}

/// Bytes on their way. It ends when it is dropped.
pub trait Transfer: Send + Sync {
    /// So many more have passed.
    fn advance(&self, bytes: u64);
}

/// Passes on the warnings that a library has returned.
pub fn warn_of(reporter: &dyn Reporter, warnings: &[Message]) {
    for warning in warnings {
        reporter.warning(warning.clone());
    }
}
