//! Programs whose outcome is written down.

mod goldens;
mod kind_metadata;
mod manual;
mod snapshots;
