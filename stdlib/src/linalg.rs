//! Dense linear algebra.
//!
//! Invariant: the order of every operation is frozen, because results are pinned to the bit. A sum is the left fold
//! from zero, by ascending index. `docs/numerics.md` names each method.

mod cholesky;
mod eigen;
mod lu;
mod qr;
mod svd;

pub use cholesky::cholesky;
pub use eigen::eigh;
pub use lu::Lu;
pub use qr::{least_squares, qr};
pub use svd::svd;

use std::ops::{Index, IndexMut};

/// A column is dependent on those before it if less than this share of its norm is its own.
pub(crate) const RANK_TOLERANCE: f64 = 1e-13;
/// Rounding leaves a computed symmetric matrix well within this, relative to its largest cell.
const SYMMETRY_TOLERANCE: f64 = 1e-8;

/// Row by row. It has at least one row and one column.
#[derive(Clone)]
pub struct Matrix {
    pub columns: usize,
    pub cells: Vec<f64>,
}

impl Index<usize> for Matrix {
    type Output = [f64];
    fn index(&self, row: usize) -> &[f64] {
        &self.cells[row * self.columns..][..self.columns]
    }
}

impl IndexMut<usize> for Matrix {
    fn index_mut(&mut self, row: usize) -> &mut [f64] {
        &mut self.cells[row * self.columns..][..self.columns]
    }
}

impl Matrix {
    pub fn new(columns: usize, cells: &[f64]) -> Matrix {
        Matrix {
            columns,
            cells: cells.to_vec(),
        }
    }

    pub fn from_fn(rows: usize, columns: usize, cell: impl Fn(usize, usize) -> f64) -> Matrix {
        let mut cells = Vec::with_capacity(rows * columns);
        (0..rows).for_each(|row| cells.extend((0..columns).map(|column| cell(row, column))));
        Matrix { columns, cells }
    }

    pub fn identity(rows: usize, columns: usize) -> Matrix {
        Matrix::from_fn(rows, columns, |row, column| f64::from(row == column))
    }

    pub fn rows(&self) -> usize {
        self.cells.len() / self.columns
    }

    fn transposed(&self) -> Matrix {
        Matrix::from_fn(self.columns, self.rows(), |row, column| self[column][row])
    }

    pub fn times(&self, other: &Matrix) -> Matrix {
        let mut product = Matrix::from_fn(self.rows(), other.columns, |_, _| 0.0);
        for row in 0..self.rows() {
            self[row]
                .iter()
                .enumerate()
                .for_each(|(inner, &factor)| add_scaled(&mut product[row], factor, &other[inner]));
        }
        product
    }

    fn two_rows(&mut self, first: usize, second: usize) -> [&mut [f64]; 2] {
        let span = |row: usize| row * self.columns..(row + 1) * self.columns;
        self.cells
            .get_disjoint_mut([span(first), span(second)])
            .expect("the rows differ")
    }

    /// Takes `factor` times the row `from` off the row `to`.
    fn eliminate(&mut self, to: usize, factor: f64, from: usize) {
        let [to, from] = self.two_rows(to, from);
        add_scaled(to, -factor, from);
    }

    /// Turns two rows in their plane.
    fn rotate(&mut self, first: usize, second: usize, cos: f64, sin: f64) {
        let [first, second] = self.two_rows(first, second);
        first
            .iter_mut()
            .zip(second)
            .for_each(|(a, b)| (*a, *b) = (cos * *a + sin * *b, cos * *b - sin * *a));
    }

    fn is_symmetric(&self) -> bool {
        let slack = SYMMETRY_TOLERANCE * largest(&self.cells);
        (0..self.columns).all(|row| {
            (0..row).all(|column| (self[row][column] - self[column][row]).abs() <= slack)
        })
    }

    /// Solves `self · x = b` in place, reading only the upper triangle.
    fn back_substitute(&self, b: &mut Matrix) {
        for row in (0..b.rows()).rev() {
            (row + 1..b.rows()).for_each(|later| b.eliminate(row, self[row][later], later));
            b[row].iter_mut().for_each(|cell| *cell /= self[row][row]);
        }
    }

    /// Its rows in that order.
    fn reordered(&self, order: &[usize]) -> Matrix {
        Matrix::from_fn(order.len(), self.columns, |row, column| {
            self[order[row]][column]
        })
    }
}

fn add_scaled(to: &mut [f64], factor: f64, from: &[f64]) {
    to.iter_mut()
        .zip(from)
        .for_each(|(to, from)| *to += factor * from);
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).fold(0.0, |sum, (a, b)| sum + a * b)
}

fn largest(cells: &[f64]) -> f64 {
    cells.iter().fold(0.0, |most, cell| cell.abs().max(most))
}

/// A power of two near the largest cell. Dividing by it is exact, and keeps squares in range.
fn scale_of(cells: &[f64]) -> f64 {
    libm::scalbn(
        1.0,
        libm::ilogb(largest(cells).max(f64::MIN_POSITIVE)).min(f64::MAX_EXP - 2),
    )
}

fn norm(cells: &[f64]) -> f64 {
    let scale = scale_of(cells);
    let inverse = 1.0 / scale_of(cells);
    scale
        * cells
            .iter()
            .fold(0.0, |sum, cell| sum + (cell * inverse) * (cell * inverse))
            .sqrt()
}

/// The sign that makes the first of the largest cells positive.
fn leading_sign(cells: &[f64]) -> f64 {
    // Cells that are equal but for rounding count as a tie.
    let most = largest(cells) * (1.0 - 1e-12);
    cells
        .iter()
        .find(|cell| cell.abs() >= most)
        .map_or(1.0, |cell| cell.signum())
}

fn multiply(cells: &mut [f64], factor: f64) {
    // Adding zero keeps a zero positive.
    cells
        .iter_mut()
        .for_each(|cell| *cell = *cell * factor + 0.0);
}
