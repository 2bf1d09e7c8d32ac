//! Decompositions multiply back, transforms undo each other, and solvers solve.

use super::{text_of, value_of};
use flux::{Code, Format};
use flux_tests::{Dice, Settings, seeds};

/// `gap` is the largest difference between two matrices or vectors. An `na` makes it large.
const PRELUDE: &str = "
def random(rows, columns, seed) = map(range(rows), (i) -> map(range(columns), (j) -> rand.normal(i * columns + j, seed: seed)))
def apart(a, b) = highest(fill(abs(a - b), 1))
def gap(a, b) = highest(map(range(len(a)), (i) -> apart(a[i], b[i])))
def times(a, b) = linalg.matmul(a, b)
def flipped(a) = linalg.transpose(a)
def scaled(a, by) = map(a, (row) -> row * by)
def skew(q) = gap(times(flipped(q), q), linalg.identity(len(q[0])))
";

/// Each field of the result is an error that must be under `most`, and both engines give the same.
fn assert_small(program: &str, most: f64) {
    let program = format!("{PRELUDE}{program}");
    let errors = value_of(&program, Settings::FAST);
    for (name, error) in errors.as_object().unwrap() {
        assert!(
            error.as_f64().is_some_and(|error| error.abs() <= most),
            "`{name}` is {error} in {program}"
        );
    }
    assert_eq!(errors, value_of(&program, Settings::JUDGE), "{program}");
}

#[test]
fn square_decompositions_multiply_back() {
    for (seed, size) in seeds(5).zip([1, 2, 3, 9, 40]) {
        let program = format!(
            "let a = random({size}, {size}, {}); let s = times(a, flipped(a)) + linalg.identity({size})
             let lu = linalg.lu(a); let l = linalg.cholesky(s); let e = linalg.eigh(s)
             {{ lu: gap(times(lu.p, times(lu.l, lu.u)), a), cholesky: gap(times(l, flipped(l)), s),
                eigh: gap(times(scaled(e.vectors, e.values), flipped(e.vectors)), s), vectors: skew(e.vectors),
                ascending: sum(fill(change(e.values) < 0, false)),
                inverse: gap(times(s, linalg.inv(s)), linalg.identity({size})),
                solve: gap(times(s, linalg.solve(s, a)), a), det: linalg.det(s) / product(e.values) - 1 }}",
            seed % 1000
        );
        assert_small(&program, 1e-11);
    }
}

#[test]
fn oblong_decompositions_multiply_back() {
    for seed in seeds(6) {
        let mut dice = Dice::new(seed);
        let rows = 1 + dice.below(24);
        let columns = 1 + dice.below(24);
        let rank = 1 + dice.below(24);
        let program = format!(
            "let a = times(random({rows}, {rank}, 1), random({rank}, {columns}, 2))
             let qr = linalg.qr(a); let svd = linalg.svd(a)
             {{ qr: gap(times(qr.q, qr.r), a), q: skew(qr.q), svd: gap(times(scaled(svd.u, svd.s), svd.vt), a),
                u: skew(svd.u), v: skew(flipped(svd.vt)), descending: sum(fill(change(svd.s) > 0, false)) }}"
        );
        assert_small(&program, 1e-11);
    }
}

#[test]
fn ols_agrees_with_lstsq_in_a_group_and_in_a_window() {
    let program = "
        let t = table({ i: range(60) }).derive({ one: 1.0, a: rand.normal(i, seed: 1), b: rand.normal(i, seed: 2) })
          .derive({ y: 3 + 2 * a - b + rand.normal(i, seed: 3), half: i >= 30 })
        let late = t.where(half).compact(30)
        let x = linalg.lstsq(late.toMat(one, a, b), flipped(late.toMat(y))[0])
        def off(fit) = apart([last(fit.intercept), last(fit.coef.a), last(fit.coef.b)], x)
        { window: off(ols(t.y, { a: t.a, b: t.b }, 30)),
          group: off(t.groupBy(half, maxGroups: 2).agg({ fit: ols(y, { a, b }) }).fit) }";
    assert_small(program, 1e-12);
}

#[test]
fn ifft_undoes_fft_which_is_the_plain_sum() {
    let random = seeds(5).map(|seed| 1 + seed % 600);
    for length in [1, 2, 3, 64, 97, 1009].into_iter().chain(random) {
        let program = format!(
            "let i = range({length}); let x = rand.normal(i, seed: {length}); let k = {}
             let f = dsp.fft(x); let back = dsp.ifft(f.re, f.im); let angle = 2 * math.pi * (i * k % {length}) / {length}
             let t = table({{ x }}); let column = dsp.fft(t.x)
             {{ re: apart(back.re, x), im: apart(back.im, 0), cos: f.re[k] - sum(x * cos(angle)),
                sin: f.im[k] + sum(x * sin(angle)), column: apart(dsp.ifft(column.re, column.im).re, t.x) }}",
            length * 2 / 3
        );
        assert_small(&program, 1e-11);
    }
}

#[test]
fn solvers_solve_a_problem_in_each_row() {
    let program = "
        let t = table({ i: range(200) }).derive({ c: exp(6 * rand.uniform(i, seed: 1) - 3), vol: 0.1 + i / 200 })
        let premium = fin.blackScholes(100, 100 + t.c, 0.03, t.vol, 90d).call
        let valley = opt.nelderMead((p) -> (p[0] - t.c) ^ 2 + 9 * (p[1] - p[0]) ^ 2, [0, 0], maxIter: 900).x
        { root: 1e4 * apart(opt.root((x) -> x * x * x - t.c, 0, 9, maxIter: 60).x, cbrt(t.c)),
          least: apart(opt.minimize((x) -> abs(x - t.c), 0, 30, maxIter: 200).x, t.c), valley: apart(valley[1], t.c),
          irr: 1e4 * apart(fin.irr([-1, 0, t.c]), sqrt(t.c) - 1),
          vol: apart(fin.impliedVol(premium, 100, 100 + t.c, 0.03, 90d), t.vol) }";
    assert_small(program, 1e-8);
}

#[test]
fn a_loop_that_holds_its_rows_gives_the_bits_of_a_pass_a_step() {
    let table = "table({ i: range(50) }).derive({ k: i % 3, x: if i == 7 then na else rand.normal(i, seed: 1) })";
    let steps = [
        "m + mean(x - m) / 2",
        "stdev(x * m) + highest(x - m) + first(x * m)",
        "sum(if x > m then 1 else 0) / 50 + corr(x, exp(m * x))",
        "m / 2 + sum(i * (round + 1)) + median(x * m)",
        "m / 2 + sum(x * shift(x) * m) + fold(x, m, (s, v) -> s / 2 + fill(v, m))",
    ];
    for (step, start) in steps
        .into_iter()
        .map(|step| (step, "0.5"))
        .chain([("m - mean(m)", "x"), ("x + mean(x * m)", "0.5")])
    {
        for verbs in [".select", ".where(i > 4).groupBy(k, maxGroups: 3).derive"] {
            let program = |until| {
                format!(
                    "{table}{verbs}({{ m: iterate(3, {start}, (m, round) -> {step}{until}) }}).m"
                )
            };
            let streamed = value_of(&program(""), Settings::JUDGE);
            for settings in [Settings::FAST, Settings::JUDGE] {
                assert_eq!(
                    value_of(&program(", until: (m) -> false"), settings),
                    streamed,
                    "{verbs} {step}"
                );
            }
        }
    }
}

#[test]
fn solvers_fit_a_column() {
    let program = "
        let t = table({ x: range(300) / 100 }).derive({ y: 2 * exp(-0.7 * x), k: x > 1 })
        let fit = opt.nelderMead((p) -> sum((t.y - p[0] * exp(p[1] * t.x)) ^ 2), [1, 0], maxIter: 2000).x
        let groups = t.groupBy(k, maxGroups: 2).agg({ off: opt.root((m) -> sum(y - m), 0, 9, maxIter: 50).x - mean(y) })
        { fit: apart(fit, [2, -0.7]), groups: apart(groups.off, 0) }";
    assert_small(program, 1e-8);
}

#[test]
fn a_fault_in_a_mapped_first_state_is_reported() {
    for length in [2, 100] {
        let program = |base: &str| {
            format!("iterate(2, map(range({length}), (i) -> {base} + i), (v, round) -> v)[0]")
        };
        assert_eq!(value_of(&program("5"), Settings::FAST), 5);
        let error = text_of(
            &program("9223372036854775807"),
            Settings::FAST,
            Format::Json,
        )
        .unwrap_err();
        assert_eq!(error.code(), Code::ErrOverflow);
    }
}
