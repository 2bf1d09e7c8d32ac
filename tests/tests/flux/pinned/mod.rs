//! Programs whose outcomes are pinned.
