//! Programs whose outcome is written down.

mod goldens;
mod manual;
mod snapshots;
