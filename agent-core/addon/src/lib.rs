//! The add-on framework.
