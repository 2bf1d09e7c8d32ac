//! Puts formulas in an order in which each comes after all that it reads, or finds a cycle.
//!
//! Nothing here recurses, since a running total is a chain as long as its column.

use crate::address::{Address, Area};
use crate::grid::Grid;
use crate::readers::Readers;
use foldhash::{HashMap, HashSet};
use std::collections::BTreeSet;

/// Leaves room for an edit to slip formulas in between.
const RANK_GAP: u64 = 1 << 20;
/// After this many steps of raising ranks one by one, everything is ranked afresh. That bounds the
/// work, and ends the walk if the edit made a cycle.
const MOST_RAISING_STEPS: usize = 10_000;

/// The first of `cells` in the area, at or after `from`.
fn first_in(cells: &BTreeSet<Address>, area: Area, mut from: Address) -> Option<Address> {
    let top = area.first.row;
    let last = area.last();
    while let Some(&found) = (from <= last).then(|| cells.range(from..=last).next())? {
        if (top..=last.row).contains(&found.row) {
            return Some(found);
        }
        from = Address {
            row: top,
            column: found.column + u32::from(found.row > top),
            ..found
        };
    }
    None
}

/// Ranks every formula, and gives them in that order. The error is the cells of a cycle, and then nothing has changed.
pub fn rank_all(grid: &mut Grid) -> Result<Vec<Address>, Vec<Address>> {
    let mut roots = Vec::from_iter(grid.formulas().map(|(cell, _)| cell));
    let mut waiting = BTreeSet::from_iter(roots.iter().copied());
    // Neighbours in a row then have near ranks, so that few must move when one comes to read another.
    roots.sort_by_key(|cell| (cell.sheet, cell.row));
    let mut order = Vec::with_capacity(roots.len());
    let mut on_path = HashSet::default();
    // Each cell on the path, which of its references it has come to, and where in that one.
    let mut path: Vec<(Address, usize, Address)> = Vec::new();
    for root in roots {
        path.extend(
            waiting
                .contains(&root)
                .then_some((root, 0, Address::default())),
        );
        while let Some((cell, read, from)) = path.last_mut() {
            let Some(reference) = grid
                .formula(*cell)
                .and_then(|formula| formula.reads.get(*read))
            else {
                waiting.remove(cell);
                on_path.remove(cell);
                order.push(*cell);
                path.pop();
                continue;
            };
            let area = reference.from(*cell);
            let may_wait = area.size() > 1 || grid.formula(area.first).is_some();
            let Some(next) = may_wait
                .then(|| first_in(&waiting, area, area.first.max(*from)))
                .flatten()
            else {
                (*read, *from) = (*read + 1, Address::default());
                continue;
            };
            *from = next;
            on_path.insert(*cell);
            if on_path.contains(&next) {
                return Err(path
                    .iter()
                    .map(|(cell, ..)| *cell)
                    .skip_while(|cell| *cell != next)
                    .collect());
            }
            path.push((next, 0, Address::default()));
        }
    }
    order
        .iter()
        .zip(1..)
        .for_each(|(cell, place)| grid.set_rank(*cell, place * RANK_GAP));
    Ok(order)
}

/// Restores the order after `cell` got a new formula, which `readers` does not know yet. It fails as [`rank_all`] does.
pub fn rank_one(grid: &mut Grid, readers: &Readers, cell: Address) -> Result<(), Vec<Address>> {
    let areas = Vec::from_iter(
        grid.formula(cell)
            .iter()
            .flat_map(|formula| &formula.reads)
            .map(|read| read.from(cell)),
    );
    let floor = areas
        .iter()
        .map(|area| grid.highest_rank(*area))
        .max()
        .unwrap_or(0);
    if grid.rank(cell) > floor {
        return Ok(());
    }
    let is_read = |other: Address| {
        let within = |area: &Area| {
            area.first <= other
                && other <= area.last()
                && (area.first.row..=area.last().row).contains(&other.row)
        };
        areas.iter().any(within)
    };
    let mut raised = HashMap::from_iter([(cell, floor + 1)]);
    let mut pending = vec![cell];
    let mut steps = 0;
    while let Some(lower) = pending.pop() {
        let above = raised[&lower] + 1;
        for reader in readers
            .of(lower)
            .flat_map(|run| run.cells(grid))
            .take(MOST_RAISING_STEPS)
        {
            steps += 1;
            if raised
                .get(&reader)
                .copied()
                .unwrap_or_else(|| grid.rank(reader))
                < above
            {
                raised.insert(reader, above);
                pending.push(reader);
            }
        }
        if is_read(lower) || steps >= MOST_RAISING_STEPS {
            return rank_all(grid).map(drop);
        }
    }
    raised
        .into_iter()
        .for_each(|(cell, rank)| grid.set_rank(cell, rank));
    Ok(())
}
