//! Windows whose step or merge the program writes itself.

use super::recurrence::{Host, settle};
use super::{Builder, Checked, Failure, Window};
use crate::value::{Scalar, Value};
use flux_ir::{Code, NodeId, Op, Ty};

/// `foldWindow`. `next` takes the state and one of the window's values.
pub fn fold_window<H: Host>(
    host: &mut H,
    values: &Value,
    rows: u64,
    init: &Value,
    next: &mut dyn FnMut(&mut H, Value, Value) -> Checked,
) -> Checked {
    const SUBJECT: &str = "`foldWindow`";
    let builder = host.builder();
    let placed =
        builder.place_window(SUBJECT, std::slice::from_ref(values), &Window::Rows(rows))?;
    let (scope, init) = (placed.scope, builder.adopt(&placed.scope, init)?);
    let float = builder
        .float_operand(&placed.cells[0], SUBJECT)
        .map(|(float, _)| builder.consume(&float, &scope))?;
    let binder = builder.open_binder();
    let element = Scalar::new(float.kind.clone(), builder.var(binder, 0, Ty::Float));
    let (layout, mut step) = settle(host, &init, &mut |host, state| {
        let next = next(host, state, element.clone().into())?;
        host.builder().adopt(&scope, &next)
    })?;
    let builder = host.builder();
    let (fault_lanes, lanes) = (builder.put_off_fault(&mut step), step.inits.len());
    let mut body = builder.substitute(&step.nexts, binder, |graph, _, ty| {
        graph.var(step.binder, lanes, ty)
    });
    body.push(NodeId::TRUE);
    let tuple = builder.sweep(
        scope.flow(scope.present),
        float.value,
        placed.frame.extent.max_rows(),
        step.binder,
        &step.inits,
        &body,
    );
    let lanes = (0..lanes)
        .map(|lane| builder.lane(Op::Part, tuple, lane))
        .collect();
    let (state, init_fault) = (
        builder.state(&layout, Builder::with_fault(lanes, fault_lanes)),
        builder.poison_of(&init),
    );
    let (state, known) = (builder.poisoned(&state, init_fault), builder.known(&float));
    Ok(builder.where_solid(&placed, known, &state))
}

/// `mergeWindow`. `merge` takes the older part and the newer one.
pub fn merge_window<H: Host>(
    host: &mut H,
    parts: &Value,
    window: &Window,
    merge: &mut dyn FnMut(&mut H, Value, Value) -> Checked,
) -> Checked {
    const SUBJECT: &str = "`mergeWindow`";
    let builder = host.builder();
    let parts = builder.side_by_side(parts)?;
    let placed = builder.place_window(SUBJECT, &[parts], window)?;
    let part = placed.cells[0].try_map_scalars(&mut |scalar| {
        let float = builder.float_operand(&scalar.clone().into(), SUBJECT)?.0;
        Ok::<Value, Failure>(builder.consume(&float, &placed.scope).into())
    })?;
    let elements: Vec<NodeId> = part.scalars().iter().map(|scalar| scalar.value).collect();
    let (step, vars) = builder.begin_step(&[&elements[..], &elements].concat());
    let mut vars = vars.into_iter();
    let [older, newer] = [(); 2].map(|()| {
        part.map_scalars(|scalar| {
            scalar.with(scalar.kind.clone(), vars.next().unwrap_or(scalar.value))
        })
    });
    let merged = merge(host, older, newer)?;

    let builder = host.builder();
    let kind = builder.common_kind(&[part.clone(), merged.cell().clone()])?;
    let merged = builder.coerce(merged.cell(), &kind)?;
    let nexts: Vec<NodeId> = merged.scalars().iter().map(|scalar| scalar.value).collect();
    if !builder.poison_of(&merged).is_none()
        || nexts.iter().any(|&next| builder.rows(next) != NodeId::UNIT)
    {
        return Err(Failure::new(
            Code::ErrArg,
            "a merge may use only its two parts and single values, and compute only with `f64`",
        )
        .help("put what it needs from a row into that row's part"));
    }
    let tuple = builder.window(
        &placed.frame.head,
        placed.frame.extent,
        step.binder,
        &elements,
        &nexts,
    );
    let mut lanes = 0..;
    let result = part.map_scalars(|scalar| {
        scalar.with(
            scalar.kind.clone(),
            builder.lane(Op::Part, tuple, lanes.next().unwrap_or_default()),
        )
    });
    let known: Vec<NodeId> = part
        .scalars()
        .into_iter()
        .map(|scalar| builder.known(scalar))
        .collect();
    let known = builder.all(known);
    Ok(builder.where_solid(&placed, known, &result))
}

impl Builder {
    /// A record of vectors as a vector of records. Anything else stays as it is.
    fn side_by_side(&mut self, value: &Value) -> Checked {
        let (Value::Record(fields), (None, _)) = (value, self.split(value)?) else {
            return Ok(value.clone());
        };
        let record = |cells: &[Value]| {
            fields
                .keys()
                .cloned()
                .zip(cells.iter().cloned())
                .collect::<crate::value::Fields>()
        };
        self.zip(
            &Vec::from_iter(fields.values().cloned()),
            false,
            &mut |_, cells| Ok(record(cells).into()),
        )
    }
}
