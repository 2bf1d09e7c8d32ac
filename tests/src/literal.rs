//! Writes a table as Flux source.

use super::table::{Cell, Column, Table, Ty};

fn cell(cell: &Cell, ty: Ty) -> String {
    let kind = match ty {
        Ty::Int => "int",
        Ty::Float => "num",
        Ty::Decimal => "decimal(2)",
        Ty::Str => "str",
        Ty::Signal => "signal",
        Ty::Date => "date",
        Ty::Time => "time",
        other => panic!("tables hold no {other:?}"),
    };
    let value = match (cell, ty) {
        (Cell::Na, _) => "na".to_owned(),
        (Cell::Text(text), _) => serde_json::to_string(text).unwrap(),
        // The sign comes after the conversion, since a constant has no negative zero.
        (Cell::Float(x), _) if x.is_sign_negative() => {
            format!("-{}", self::cell(&Cell::Float(-x), ty))
        }
        (Cell::Float(x), _) if x.is_infinite() => "math.inf".to_owned(),
        (Cell::Float(x), _) => format!("{x:?}"),
        (Cell::Whole(cents), Ty::Decimal) => format!("{cents} / 100"),
        (Cell::Whole(truth), Ty::Signal) => (*truth == 1).to_string(),
        (Cell::Whole(days), Ty::Date) => format!("addDays(@1970-01-01, {days})"),
        (Cell::Whole(micros), Ty::Time) => format!("fromEpoch({micros}, 1us)"),
        (Cell::Whole(whole), _) => whole.to_string(),
    };
    format!("({value}).as({kind})")
}

/// The table must have a row, from which its columns get their kinds.
pub fn literal(table: &Table) -> String {
    let column = |column: &Column| {
        let cells = Vec::from_iter(column.cells.iter().map(|own| cell(own, column.ty)));
        format!("{}: [{}]", column.name, cells.join(", "))
    };
    format!(
        "table({{ {} }})",
        Vec::from_iter(table.columns.iter().map(column)).join(", ")
    )
}
