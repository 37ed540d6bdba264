//! The 1C language: parser, interpreter and built-ins.
