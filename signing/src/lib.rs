//! Keys, signatures and the root of trust.
