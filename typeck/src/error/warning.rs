//! Programs that run, but may not mean what their author thinks.

use flux_ir::{Code, Diagnostic};

#[derive(Clone, Debug)]
pub enum Warning<'a> {
    CommentLikeDivision { dividend: &'a str, divisor: &'a str },
    PercentLikeFraction { p: f64, meant: f64, fraction: f64 },
    Shadow { name: &'a str },
}

impl From<Warning<'_>> for Diagnostic {
    fn from(warning: Warning<'_>) -> Diagnostic {
        match warning {
            Warning::CommentLikeDivision { dividend, divisor } => Diagnostic::new(
                Code::WarnComment,
                "`//` starts a comment, so this divides nothing",
            )
            .help(format!(
                "to divide and round down, write `div({dividend}, {divisor})`; to keep \
                 the comment, give it a line of its own"
            )),
            Warning::PercentLikeFraction { p, meant, fraction } => Diagnostic::new(
                Code::WarnPercent,
                format!("`p` runs from 0 to 100, so {p} is near the lowest value"),
            )
            .help(format!(
                "write `quantile(x, {p})` or `percentile(x, {meant})`; for {p} \
                 percent, write `quantile(x, {fraction})`"
            )),
            Warning::Shadow { name } => Diagnostic::new(
                Code::WarnShadow,
                format!("the binding `{name}` hides the column of that name"),
            )
            .help(format!(
                "rename the binding, or reach the column through its table, as in \
                 `t.{name}`"
            )),
        }
    }
}
