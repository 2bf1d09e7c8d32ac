//! Properties of generated programs.
