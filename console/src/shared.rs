//! The settings and semaphores that all request handlers share.

use flux::Compiler;
use std::path::PathBuf;
use std::sync::Arc;
use tokio::sync::Semaphore;

pub struct Shared {
    pub database: Option<PathBuf>,
    pub data: Option<PathBuf>,
    pub budget: u64,
    pub compiler: Compiler,
    /// One query runs at a time, so that the budget holds for the console as a whole.
    pub running: Arc<Semaphore>,
    pub checking: Arc<Semaphore>,
}
