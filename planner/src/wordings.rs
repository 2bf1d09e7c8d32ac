//! Keeps the user's words with the parts of a plan as they move.

use flux_ir::{Scalars, Wording};
use flux_logical::{Id, Query};
use foldhash::{HashMap, HashSet};

/// A condition is several conjuncts, such as that a value is known and that it is large, and those move
/// apart. So its wording goes to the last of them that no earlier condition has.
pub fn give_to_conjuncts(query: &mut Query) {
    let plan = &query.plan;
    let mut claimed = HashSet::default();
    query.wordings.retain_mut(|(id, _)| {
        let Some(condition) = plan.as_expr(*id) else {
            return true;
        };
        let own = plan
            .conjuncts(condition)
            .into_iter()
            .filter(|&part| claimed.insert(part));
        own.max().map(|last| *id = last.into()).is_some()
    });
}

pub struct Wordings {
    known: HashMap<Id, Wording>,
    added: Vec<(Id, Wording)>,
}

impl Wordings {
    pub fn of(query: &Query) -> Wordings {
        Wordings {
            known: query.wordings.iter().rev().cloned().collect(),
            added: Vec::new(),
        }
    }

    /// Gives `to` the wording of `from`, which it does the work of.
    pub fn pass(&mut self, from: impl Into<Id>, to: impl Into<Id>) {
        self.add(to.into(), self.known.get(&from.into()).cloned());
    }

    /// The same for a node that only follows from `from`.
    pub fn imply(&mut self, from: impl Into<Id>, to: impl Into<Id>) {
        self.add(
            to.into(),
            self.known.get(&from.into()).map(Wording::implied),
        );
    }

    fn add(&mut self, id: Id, wording: Option<Wording>) {
        if let Some(wording) = wording.filter(|_| !self.known.contains_key(&id)) {
            self.known.insert(id, wording.clone());
            self.added.push((id, wording));
        }
    }

    pub fn save(self, query: &mut Query) {
        query.wordings.extend(self.added);
    }
}
