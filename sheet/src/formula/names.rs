//! Looks up a workbook's sheets and defined names.

use flux_ir::Diagnostic;
use foldhash::HashMap;
use std::sync::Arc;

/// What a formula can name, besides functions.
#[derive(Default)]
pub struct Names {
    pub sheets: Vec<Arc<str>>,
    /// By the sheet that it belongs to, if any, and the name in capitals: the name and its formula.
    pub defined: HashMap<(Option<u32>, String), (String, String)>,
}

impl Names {
    /// A sheet's own name hides the workbook's.
    pub fn definition(&self, sheet: u32, name: &str) -> Option<&str> {
        [Some(sheet), None]
            .into_iter()
            .find_map(|scope| Some(&*self.defined.get(&(scope, name.to_uppercase()))?.1))
    }

    pub fn sheet(&self, name: &str) -> Result<u32, Diagnostic> {
        let found = self
            .sheets
            .iter()
            .position(|own| crate::value::compare_text(own, name).is_eq());
        found
            .map(|index| index as u32)
            .ok_or_else(|| flux_io::workbook::no_such_sheet(name, &self.sheets))
    }
}
