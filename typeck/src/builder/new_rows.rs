//! Labels the rows that verbs make, and carries columns over to them.

use super::Builder;
use super::definition::Lineage;
use crate::level::{Deferred, Label, Partition, Scope};
use crate::value::{Fields, Table, Value};
use flux_ir::Scalars;
use flux_kinds::Capacity;
use flux_logical::{Id, Poison, RelId, Side};

impl Builder {
    fn label(&mut self, parents: Vec<Label>, nodes: Vec<Id>) -> Label {
        Label(self.lineages.insert_full(Lineage { parents, nodes }).0 as u32)
    }

    /// The scope of a relation with a domain of its own. A fault that its `inputs` deferred spoils all of it.
    pub(super) fn new_rows(&mut self, rows: RelId, inputs: &[Scope]) -> Scope {
        let overall = inputs.iter().fold(Poison::NONE, |overall, input| {
            let own = self.deferred_in_all(input);
            self.either(overall, own)
        });
        Scope {
            rows,
            label: self.label(
                inputs.iter().map(|input| input.label).collect(),
                vec![rows.into()],
            ),
            capacity: self.capacity(rows),
            partition: Partition::Whole,
            is_grouped_by_def: false,
            deferred: Deferred {
                overall,
                ..Deferred::NONE
            },
        }
    }

    /// The scope of `rows`, which are some of the scope's own, as new rows without gaps.
    pub(super) fn renumbered(&mut self, scope: &Scope, rows: RelId, capacity: Capacity) -> Scope {
        Scope {
            rows,
            label: self.label(vec![scope.label], vec![rows.into()]),
            capacity,
            ..*scope
        }
    }

    /// The scope of a literal table. All those of one length share their rows in the plan, so their fields tell them apart.
    pub(super) fn holding(&mut self, scope: Scope, fields: &Fields) -> Scope {
        let cells = fields
            .values()
            .flat_map(Value::scalars)
            .flat_map(|scalar| [scalar.value, scalar.valid]);
        let mut nodes = Vec::from_iter(cells.map(Id::from));
        nodes.extend(fields.keys().map(|name| Id::from(self.text(name))));
        Scope {
            label: self.label(vec![scope.label], nodes),
            ..scope
        }
    }

    /// A cell of the rows `from`, as the `rows` that were made of them have it. Its fault is raised on the way.
    pub(super) fn carry_cell(
        &mut self,
        cell: &Value,
        from: &mut Scope,
        rows: RelId,
        side: Side,
    ) -> Value {
        let cell = cell.map_scalars(|scalar| self.consume(scalar, from));
        self.carry_as_it_is(&cell, rows, side)
    }

    fn carry_as_it_is(&mut self, cell: &Value, rows: RelId, side: Side) -> Value {
        self.map_exprs_of(cell, |builder, expr| {
            let carried = builder.carry(rows, side, expr);
            builder.pass_hint(expr, carried);
            carried
        })
    }

    /// The table's columns, as the `rows` that were made of it have them.
    pub(super) fn carry_fields(&mut self, table: &mut Table, rows: RelId) -> Fields {
        let Table { scope, fields } = table;
        fields
            .iter()
            .map(|(name, cell)| (name.clone(), self.carry_cell(cell, scope, rows, Side::Left)))
            .collect()
    }

    /// The same, for rows that are only some of the table's. Each cell keeps its fault, so those that are left out raise none.
    pub(super) fn carry_with_faults(&mut self, table: &Table, rows: RelId) -> Fields {
        table
            .fields
            .iter()
            .map(|(name, cell)| (name.clone(), self.carry_as_it_is(cell, rows, Side::Left)))
            .collect()
    }

    /// The table that a verb makes of one other.
    pub(super) fn carried(&mut self, mut table: Table, rows: RelId, capacity: Capacity) -> Table {
        let fields = self.carry_fields(&mut table, rows);
        Table {
            scope: Scope {
                capacity,
                ..self.new_rows(rows, &[table.scope])
            },
            fields,
        }
    }
}
