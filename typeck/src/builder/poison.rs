//! Faults from the data: carried along as poison, and raised where a value is used.

use super::Builder;
use super::along::{Along, Step};
use crate::value::{Poison, Scalar, Scope, Value};
use flux_ir::{Code, Detail, Diagnostic, NodeId, Op, Site, SiteId};
use flux_kinds::{Kind, Name};

impl Builder {
    /// The site of a fault at the current place. The first place to ask for a `cause` keeps it.
    pub(super) fn fault_site(
        &mut self,
        cause: &[NodeId],
        diagnostic: Diagnostic,
        details: Vec<Detail>,
    ) -> SiteId {
        let key = (diagnostic.code, cause.to_vec());
        if let Some(&site) = self.sites.get(&key) {
            return site;
        }
        let diagnostic = (self.reword)(diagnostic).at(self.at);
        let site = self.site(Site {
            diagnostic,
            details,
        });
        self.sites.insert(key, site);
        site
    }

    /// A fault wherever `failed` holds, which shows `text` if there is one.
    pub(super) fn poison(
        &mut self,
        failed: NodeId,
        diagnostic: Diagnostic,
        text: Option<NodeId>,
    ) -> Poison {
        if failed == NodeId::FALSE {
            return Poison::NONE;
        }
        let shown = text.map(|_| Detail {
            name: "".into(),
            kind: Kind::Str,
            nullable: false,
            keyed: false,
        });
        // Every constant fault has the same cause, so those are told apart by their place.
        let place = if failed == NodeId::TRUE {
            self.at.start
        } else {
            0
        };
        let cause = [failed, self.int(place.into())];
        let site = self.fault_site(&cause, diagnostic, shown.into_iter().collect());
        Poison {
            failed,
            site: self.site_code(site),
            text: text.unwrap_or(NodeId::EMPTY_TEXT),
        }
    }

    /// The cell, with a fault wherever `failed` holds.
    pub fn unless(&mut self, cell: &Value, failed: NodeId, diagnostic: Diagnostic) -> Value {
        let own = self.poison(failed, diagnostic, None);
        cell.map_scalars(|scalar| Scalar {
            poison: self.either(scalar.poison, own),
            ..scalar.clone()
        })
    }

    /// Adds `ErrOverflow` where the scalar is not `na` and `overflows` holds.
    pub(super) fn unless_overflow(&mut self, mut scalar: Scalar, overflows: NodeId) -> Scalar {
        let (what, help) = match scalar.kind {
            Kind::Date | Kind::Time(flux_kinds::Tick::Micro) => ("the years 1 to 9999", None),
            Kind::Time(_) => (
                "the years 1678 to 2261 that `time(ns)` holds",
                Some("convert with `.as(time)` first"),
            ),
            Kind::Number(flux_kinds::Repr::Int, _) => (
                "the 64 bits of an `int`",
                Some("compute with `.as(decimal(0))` for 38 digits, or with `.as(f64)`"),
            ),
            _ => (
                "38 digits",
                Some("keep fewer places with `rescale`, or compute with `.as(f64)`"),
            ),
        };
        let mut diagnostic =
            Diagnostic::new(Code::ErrOverflow, format!("a result does not fit {what}"));
        diagnostic.help = help.map(str::to_owned);
        let failed = self.and(scalar.valid, overflows);
        let own = self.poison(failed, diagnostic, None);
        scalar.poison = self.either(scalar.poison, own);
        scalar
    }

    /// The first's fault if it has one, and otherwise the second's.
    pub(super) fn either(&mut self, first: Poison, second: Poison) -> Poison {
        if second.is_none() || first == second {
            return first;
        }
        Poison {
            failed: self.or(first.failed, second.failed),
            ..self.choose_poison(first.failed, first, second)
        }
    }

    pub(super) fn choose_poison(
        &mut self,
        condition: NodeId,
        then: Poison,
        otherwise: Poison,
    ) -> Poison {
        let failed = self.select(condition, then.failed, otherwise.failed);
        match (then.is_none(), otherwise.is_none()) {
            _ if failed == NodeId::FALSE => Poison::NONE,
            (true, _) => Poison {
                failed,
                ..otherwise
            },
            (_, true) => Poison { failed, ..then },
            _ => Poison {
                failed,
                site: self.select(condition, then.site, otherwise.site),
                text: self.select(condition, then.text, otherwise.text),
            },
        }
    }

    pub fn poison_of(&mut self, cell: &Value) -> Poison {
        let parts: Vec<&Value> = match cell {
            Value::Scalar(scalar) => return scalar.poison,
            Value::Record(fields) => fields.values().collect(),
            Value::Vector(elements) => elements.iter().collect(),
            // Its element stands for all of them, so the first fault takes a loop to find.
            Value::Sequence(sequence) => {
                let poison = self.poison_of(&sequence.element);
                if poison.is_none() {
                    return poison;
                }
                let (along, step) = (
                    Along::Elements {
                        len: sequence.len,
                        index: sequence.index,
                    },
                    self.begin_step(&[]).0,
                );
                return self
                    .fold_step(along, NodeId::TRUE, Step { poison, ..step })
                    .1;
            }
            _ => Vec::new(),
        };
        parts.into_iter().fold(Poison::NONE, |earlier, part| {
            let poison = self.poison_of(part);
            self.either(earlier, poison)
        })
    }

    pub(super) fn poisoned(&mut self, cell: &Value, poison: Poison) -> Value {
        cell.map_scalars(|scalar| Scalar {
            poison: self.either(poison, scalar.poison),
            ..scalar.clone()
        })
    }

    /// `node`, after raising `poison` in the rows where `mask` holds.
    pub(super) fn raise(
        &mut self,
        node: NodeId,
        poison: Poison,
        rows: NodeId,
        mask: NodeId,
    ) -> NodeId {
        let failed = self.and(poison.failed, mask);
        if failed == NodeId::FALSE {
            return node;
        }
        let row = self.fault_row(rows);
        self.check(node, failed, poison.site, row, &[poison.text])
    }

    /// The scalar without its poison, which is raised in the scope's live rows.
    pub(super) fn consume(&mut self, scalar: &Scalar, scope: &Scope) -> Scalar {
        let value = self.raise(scalar.value, scalar.poison, scope.rows, scope.live);
        let valid = match scalar.valid {
            NodeId::TRUE => NodeId::TRUE,
            valid => self.raise(valid, scalar.poison, scope.rows, scope.live),
        };
        Scalar {
            kind: scalar.kind.clone(),
            value,
            valid,
            poison: Poison::NONE,
        }
    }

    /// In an arm that may not be taken, separates the cell from its first fault, for an operation along the rows to pass on.
    /// `view` is `Op::Part` for the fault up to each row, or `Op::Final` for that of all the rows.
    pub(super) fn without_fault(
        &mut self,
        scope: &Scope,
        cell: &Value,
        view: fn(u32) -> Op,
    ) -> (Value, Poison) {
        let poison = if self.speculative {
            self.poison_of(cell)
        } else {
            Poison::NONE
        };
        if poison.is_none() {
            return (cell.clone(), poison);
        }
        let step = Step {
            poison,
            ..self.begin_step(&[]).0
        };
        let (_, fault) = self.step_rows(scope.flow(scope.live), step, view);
        (
            cell.map_scalars(|scalar| Scalar {
                poison: Poison::NONE,
                ..scalar.clone()
            }),
            fault,
        )
    }

    /// `node`, after a fault or warning where `failed` holds, which shows that row's `shown` values.
    pub(super) fn require(
        &mut self,
        node: NodeId,
        failed: NodeId,
        rows: NodeId,
        diagnostic: Diagnostic,
        shown: &[(Name, Scalar)],
    ) -> NodeId {
        let (mut details, mut cells) = (Vec::new(), Vec::new());
        for (name, scalar) in shown {
            let nullable = scalar.valid != NodeId::TRUE;
            details.push(Detail {
                name: name.clone(),
                kind: scalar.kind.clone(),
                nullable,
                keyed: false,
            });
            cells.extend(
                nullable
                    .then_some(scalar.valid)
                    .into_iter()
                    .chain([scalar.value]),
            );
        }
        let site = self.fault_site(
            &[&[failed, rows, node], &cells[..]].concat(),
            diagnostic,
            details,
        );
        let (site, row) = (self.site_code(site), self.fault_row(rows));
        self.check(node, failed, site, row, &cells)
    }
}
