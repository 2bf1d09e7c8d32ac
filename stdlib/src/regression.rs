//! Reads a least-squares fit off the triangle that streaming its rows has left.

use crate::linalg::RANK_TOLERANCE;

/// Where each number is among a regression's lanes. The columns are the terms, and then the response.
///
/// After the count and any means, each column has a row of `R` without its root: a squared diagonal, and then
/// the later cells over the diagonal. The response's own squared diagonal is the residual sum of squares.
#[derive(Clone, Copy, Debug)]
pub struct Lanes {
    pub terms: usize,
    pub has_intercept: bool,
}

impl Lanes {
    pub const COUNT: usize = 0;

    pub fn mean(self, column: usize) -> usize {
        1 + column
    }

    /// `column` is at least `row`.
    pub fn cell(self, row: usize, column: usize) -> usize {
        let columns = self.terms + 1;
        1 + usize::from(self.has_intercept) * columns + row * (2 * columns - row + 1) / 2 + column
            - row
    }

    pub fn total(self) -> usize {
        self.cell(self.terms, self.terms) + 1
    }

    /// The intercept and the coefficients, their standard errors, and R². `None` if it is singular.
    pub fn fit(self, lanes: &[f64]) -> Option<Vec<f64>> {
        let terms = self.terms;
        let count = lanes[Lanes::COUNT];
        let cell = |row, column| lanes[self.cell(row, column)];
        let weight = |row| lanes[self.cell(row, row)];
        let mean = |column| {
            if self.has_intercept {
                lanes[self.mean(column)]
            } else {
                0.0
            }
        };
        let explained = |column| {
            (0..column).fold(0.0, |sum, row| {
                sum + weight(row) * cell(row, column) * cell(row, column)
            })
        };
        let square_norm =
            |column| count * mean(column) * mean(column) + explained(column) + weight(column);
        let freedom = count - (terms + usize::from(self.has_intercept)) as f64;
        (freedom >= 0.0
            && (0..terms)
                .all(|term| weight(term) > RANK_TOLERANCE * RANK_TOLERANCE * square_norm(term)))
        .then_some(())?;

        let mut coefficients = vec![0.0; terms];
        for term in (0..terms).rev() {
            coefficients[term] = (term + 1..terms).fold(cell(term, terms), |rest, later| {
                rest - cell(term, later) * coefficients[later]
            });
        }
        let intercept = (0..terms).fold(mean(terms), |rest, term| {
            rest - mean(term) * coefficients[term]
        });
        // The variance of a weighted sum of the coefficients, for each unit of the residuals' variance.
        let leverage = |weights: &dyn Fn(usize) -> f64| {
            let mut solved: Vec<f64> = Vec::with_capacity(terms);
            (0..terms).fold(0.0, |sum, term| {
                let own = solved
                    .iter()
                    .enumerate()
                    .fold(weights(term), |rest, (row, earlier)| {
                        rest - cell(row, term) * earlier
                    });
                solved.push(own);
                sum + own * own / weight(term)
            })
        };
        let variance = if freedom > 0.0 {
            weight(terms) / freedom
        } else {
            f64::NAN
        };
        let of_intercept = if self.has_intercept {
            1.0 / count + leverage(&mean)
        } else {
            f64::NAN
        };
        let leverages = [of_intercept]
            .into_iter()
            .chain((0..terms).map(|own| leverage(&|term| f64::from(term == own))));
        let r2 = explained(terms) / (explained(terms) + weight(terms));
        Some(
            [intercept]
                .into_iter()
                .chain(coefficients)
                .chain(leverages.map(|own| (variance * own).sqrt()))
                .chain([r2])
                .collect(),
        )
    }
}
