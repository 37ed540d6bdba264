//! Positions in a program.

/// A position in a program.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Place {
    /// The module, by its position among the program's sources.
    pub module: u32,
    /// Bytes from the start of [`Source::text`](crate::Source::text).
    pub offset: u32,
}
