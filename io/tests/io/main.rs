//! Tests of the readers and writers, through the public API.

mod csv;
mod damage;
mod heap;
mod json;
mod memory;
mod sources;
mod support;
mod typed;
mod writing;
