//! The kubepkg API, apply engine, controller and purchase operations.
