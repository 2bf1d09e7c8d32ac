//! The labels of a workspace at one epoch.

use crate::label::Label;
use flux_ir::{Code, Diagnostic};
use flux_typeck::builder::nearest;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub epoch: u64,
    /// The folder that the workspace was created with, which later labels share.
    pub lake: Option<PathBuf>,
    /// In order of their names.
    pub labels: Vec<Label>,
}

impl Manifest {
    pub fn find(&self, name: &str) -> Result<usize, Diagnostic> {
        self.labels.iter().position(|label| label.name == name).ok_or_else(|| {
            let fix = match nearest(name, self.labels.iter().map(|label| label.name.as_str())) {
                Some(near) => format!("did you mean `{near}`?"),
                None if self.labels.is_empty() => {
                    "this workspace has no labels: check its path, or declare one with `CREATE NODE LABEL`".to_owned()
                }
                None => "`SHOW LABELS` lists them".to_owned(),
            };
            Diagnostic::new(Code::ErrName, format!("there is no label `{name}`")).help(fix)
        })
    }
}
