//! The sources, fault sites and text that a query's expressions refer to.

use crate::{Bits, Code, Diagnostic, Site, SiteId, Source, TextPool, Ty};
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use std::sync::Arc;

/// What expressions refer to by index or address. A plan keeps it alive.
#[derive(Clone, Default)]
pub struct Resources {
    pub sources: Vec<Arc<dyn Source>>,
    pub sites: IndexSet<Site, RandomState>,
    pub texts: TextPool,
}

impl Resources {
    pub fn add_site(&mut self, site: Site) -> SiteId {
        SiteId(self.sites.insert_full(site).0 as u32)
    }

    /// The site of a cap that follows from the plan, so that no data can break it.
    pub fn unreachable_site(&mut self, details: Vec<crate::Detail>) -> SiteId {
        self.add_site(Site {
            diagnostic: Diagnostic::new(Code::ErrCap, "there are more keys than rows"),
            details,
            is_silent: false,
            cap_option: None,
        })
    }

    /// # Panics
    /// If a cell is text that these resources do not own, which nothing could read safely.
    pub fn check_constants(&self, ty: Ty, cells: &[Bits]) {
        let is_owned = |cell: &Bits| self.texts.owns(cell);
        assert!(
            ty != Ty::Text || cells.iter().all(is_owned),
            "a text constant must come from the pool"
        );
    }

    pub fn site(&self, id: SiteId) -> &Site {
        &self.sites[id.0 as usize]
    }
}
