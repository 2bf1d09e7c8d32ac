//! Makes Python values of the Arrow types that a result can have.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef};
use arrow_schema::{DataType, Fields, TimeUnit};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDate, PyDateTime, PyDelta, PyDict, PyList, PyString, PyTzInfo};

type Value<'py> = Bound<'py, PyAny>;

const MICROS_PER_DAY: i64 = 86_400_000_000;

fn delta(py: Python<'_>, micros: i64) -> PyResult<Value<'_>> {
    let days = micros.div_euclid(MICROS_PER_DAY);
    let rest = micros.rem_euclid(MICROS_PER_DAY);
    Ok(PyDelta::new(
        py,
        days as i32,
        (rest / 1_000_000) as i32,
        (rest % 1_000_000) as i32,
        false,
    )?
    .into_any())
}

/// A dict for each row.
pub fn records<'py>(
    py: Python<'py>,
    fields: &Fields,
    columns: &[ArrayRef],
    rows: usize,
) -> PyResult<Vec<Value<'py>>> {
    let records = Vec::from_iter((0..rows).map(|_| PyDict::new(py)));
    for (field, column) in fields.iter().zip(columns) {
        let name = PyString::new(py, field.name());
        records
            .iter()
            .zip(cells(py, column)?)
            .try_for_each(|(record, cell)| record.set_item(&name, cell))?;
    }
    Ok(records.into_iter().map(Bound::into_any).collect())
}

/// Python's times have no nanoseconds, so those are rounded down.
pub fn cells<'py>(py: Python<'py>, array: &ArrayRef) -> PyResult<Vec<Value<'py>>> {
    let each = |cell: &dyn Fn(usize) -> PyResult<Value<'py>>| {
        (0..array.len())
            .map(|row| {
                if array.is_null(row) {
                    Ok(py.None().into_bound(py))
                } else {
                    cell(row)
                }
            })
            .collect()
    };
    match array.data_type() {
        DataType::Boolean => each(&|row| array.as_boolean().value(row).into_bound_py_any(py)),
        DataType::Int64 => each(&|row| {
            array
                .as_primitive::<Int64Type>()
                .value(row)
                .into_bound_py_any(py)
        }),
        DataType::Float64 => each(&|row| {
            array
                .as_primitive::<Float64Type>()
                .value(row)
                .into_bound_py_any(py)
        }),
        DataType::Utf8 => each(&|row| array.as_string::<i32>().value(row).into_bound_py_any(py)),
        DataType::Decimal128(..) => {
            let decimal = py.import("decimal")?.getattr("Decimal")?;
            each(&|row| {
                decimal.call1((array.as_primitive::<Decimal128Type>().value_as_string(row),))
            })
        }
        DataType::Date32 => {
            let epoch = PyDate::new(py, 1970, 1, 1)?;
            each(&|row| {
                epoch.add(PyDelta::new(
                    py,
                    array.as_primitive::<Date32Type>().value(row),
                    0,
                    0,
                    false,
                )?)
            })
        }
        DataType::Timestamp(unit, _) => {
            let epoch = PyDateTime::new(
                py,
                1970,
                1,
                1,
                0,
                0,
                0,
                0,
                Some(&PyTzInfo::utc(py)?.to_owned()),
            )?;
            let micros = |row| match unit {
                TimeUnit::Nanosecond => array
                    .as_primitive::<TimestampNanosecondType>()
                    .value(row)
                    .div_euclid(1000),
                _ => array.as_primitive::<TimestampMicrosecondType>().value(row),
            };
            each(&|row| epoch.add(delta(py, micros(row))?))
        }
        DataType::Duration(_) => each(&|row| {
            delta(
                py,
                array
                    .as_primitive::<DurationNanosecondType>()
                    .value(row)
                    .div_euclid(1000),
            )
        }),
        DataType::FixedSizeList(..) => each(&|row| {
            Ok(PyList::new(py, cells(py, &array.as_fixed_size_list().value(row))?)?.into_any())
        }),
        DataType::Struct(fields) => records(py, fields, array.as_struct().columns(), array.len()),
        DataType::Null => each(&|_| Ok(py.None().into_bound(py))),
        other => unreachable!("no result holds {other}"),
    }
}
