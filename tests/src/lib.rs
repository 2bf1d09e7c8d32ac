//! What the end-to-end tests share: tables and programs made from seeds, properties over them, and the goldens.

mod case;
mod dice;
mod domain;
mod expression;
mod golden;
mod grammar;
mod join_graphs;
mod layout;
mod levels;
mod literal;
mod naive;
mod program;
mod property;
mod state_samples;
mod table;
mod verbs;

pub use case::{Case, Settings};
pub use dice::Dice;
pub use domain::Domain;
pub use golden::{Golden, files_in, printed, repository};
pub use join_graphs::{JoinGraph, join_graph};
pub use layout::{Batches, lay_out, plain_batch};
pub use levels::written_out;
pub use naive::{Evaluator, Verdict, judge};
pub use program::{program, with_literal_tables};
pub use property::{Recipe, Size, Tally, for_all, seeds};
pub use state_samples::{StateSample, StateSamples, continuation};
pub use table::{Cell, Column, Row, Table, Ty};

/// The manual's Rust blocks run as tests.
#[cfg(doctest)]
#[doc = include_str!("../../docs/embedding.md")]
struct Manual;

#[cfg(doctest)]
#[doc = include_str!("../../docs/sheet.md")]
struct SheetManual;
