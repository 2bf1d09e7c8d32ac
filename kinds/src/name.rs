//! The name of a field, a unit or an asset, which is cheap to clone.

use std::sync::Arc;

pub type Name = Arc<str>;
