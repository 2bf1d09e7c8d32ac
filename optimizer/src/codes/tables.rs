//! Works out a function of one code for each of its values.

use super::{Coder, Table};
use flux_ir::{Bits, Graph, NodeId, Op, Prim, Routine, Scalars, Ty};
use std::sync::Arc;

/// A function that may make more text than this for a whole dictionary is left for the run.
const MAX_TEXT_BYTES: u64 = 4 << 20;

/// An operand's value for each code. A constant has just one.
struct Column {
    ty: Ty,
    cells: Arc<[Bits]>,
}

impl Column {
    fn at(&self, code: usize) -> Bits {
        self.cells[code.min(self.cells.len() - 1)]
    }
}

impl Coder {
    /// `None` unless each operand is a constant, or a table of the same code.
    pub(super) fn tabulate(
        &mut self,
        graph: &mut Graph,
        prim: &Prim,
        operands: &[NodeId],
        ty: Ty,
    ) -> Option<NodeId> {
        let Table { code, entries, .. } = operands
            .iter()
            .find_map(|&operand| self.table(graph, operand))?;
        let column = |&operand: &NodeId| {
            let table = || {
                self.table(graph, operand)
                    .filter(|own| own.code == code && own.entries.len() == entries.len())
            };
            let cells = graph
                .as_const(operand)
                .map(|cell| [cell].into())
                .or_else(|| Some(table()?.entries))?;
            Some(Column {
                ty: graph.ty(operand),
                cells,
            })
        };
        let columns = operands.iter().map(column).collect::<Option<Vec<_>>>()?;
        let codes = 0..entries.len();
        let cells: Arc<[Bits]> = match (prim, &columns[..]) {
            (Prim::While | Prim::Measured { .. }, _) => return None,
            // A list of names is a long chain of these, so they skip the general way.
            (Prim::Eq, [a, b]) => codes
                .map(|code| (a.at(code) == b.at(code)).into())
                .collect(),
            (Prim::And, [a, b]) => codes
                .map(|code| Bits(a.at(code).0 & b.at(code).0))
                .collect(),
            (Prim::Or, [a, b]) => codes
                .map(|code| Bits(a.at(code).0 | b.at(code).0))
                .collect(),
            _ => {
                if let Prim::Call(routine) = prim {
                    let longest = |own: &Column| {
                        if own.ty == Ty::Text {
                            own.cells
                                .iter()
                                .map(|cell| cell.text().len() as u64)
                                .max()
                                .unwrap_or(0)
                        } else {
                            0
                        }
                    };
                    let bytes = routine
                        .longest_result(&Vec::from_iter(columns.iter().map(longest)))
                        .saturating_mul(entries.len() as u64);
                    (bytes <= MAX_TEXT_BYTES).then_some(())?;
                }
                let mut cells = Vec::from_iter(columns.iter().map(|own| (own.ty, own.at(0))));
                codes
                    .map(|code| {
                        cells
                            .iter_mut()
                            .zip(&columns)
                            .for_each(|((_, cell), own)| *cell = own.at(code));
                        graph.texts_mut().eval(prim, &cells)
                    })
                    .collect()
            }
        };
        if ty == Ty::Bool && cells.iter().all(|&cell| cell == cells[0]) {
            return Some(graph.constant(ty, cells[0]));
        }
        let literal = graph.add(Op::Literal(cells), ty, &[]);
        Some(self.decode(graph, literal, code))
    }

    /// A text as the code of a dictionary. The results of a function get a dictionary of their own.
    pub(super) fn coded_text(&mut self, graph: &mut Graph, value: NodeId) -> Option<Table> {
        let table = self
            .table(graph, value)
            .filter(|_| graph.ty(value) == Ty::Text)?;
        if self.dictionaries.contains(&table.literal) {
            return Some(table);
        }
        if table.entries.contains(&Routine::NO_TEXT.into()) {
            return None;
        }
        let text = |cell: &'_ Bits| graph.texts().get(cell).map(str::to_owned);
        let mut entries = [&[Bits(0)], &table.entries[..]].concat();
        entries.sort_by_cached_key(text);
        entries.dedup();
        let codes = translation(&table.entries, &entries, 0);
        let codes = graph.add(Op::Literal(codes), Ty::Int, &[]);
        let entries = Arc::<[Bits]>::from(entries);
        Some(Table {
            literal: self.dictionary(graph, entries.clone()),
            entries,
            code: graph.gather(codes, table.code),
        })
    }
}

/// For each of the texts `from`, its place among those `to`, or else `absent`. Equal constants have equal cells.
pub(super) fn translation(from: &[Bits], to: &[Bits], absent: i64) -> Arc<[Bits]> {
    let places = foldhash::HashMap::from_iter(to.iter().copied().zip(0..));
    from.iter()
        .map(|text| Bits::from(*places.get(text).unwrap_or(&absent)))
        .collect()
}
