//! The forms of expressions, by the kind that they give.
//!
//! `$` and a letter stand for an expression that is never a constant, and `?` for one that may be:
//! `i` int, `f` float, `d` decimal, `s` text, `b` signal, `D` date, `T` time, `p` duration,
//! `v` vector, `r` record; `x` the kind being made, `n` any number, `a` any scalar.
//! `$w` is a window, `$z` an optional time zone, `$R` a reduction, `$S` a scan, `$F` a fold and
//! `$I` an `iterate`. `~a|b~` is one of the choices.

use super::table::Ty;

type Forms = &'static [&'static str];

pub fn constants(ty: Ty) -> Forms {
    match ty {
        Ty::Int => &["0", "1", "2", "3", "(-1)", "7", "(-10)", "100"],
        Ty::Float => &[
            "0.0", "1.0", "0.5", "(-2.25)", "0.1", "150.0", "1e300", "math.inf",
        ],
        Ty::Decimal => &["0", "1", "0.05", "(-2.5)", "10.01"],
        Ty::Str => &[
            r#""""#,
            r#""a""#,
            r#""k1""#,
            r#""1""#,
            r#"",""#,
            r#""é""#,
            r#""the same long beginning""#,
        ],
        Ty::Signal => &["true", "false"],
        Ty::Date => &["@1970-01-01", "@2024-02-29"],
        Ty::Time => &["@1970-01-01T00:00:00Z", "@2024-03-31T01:00:00Z"],
        Ty::Duration => &["1s", "90m", "1d", "0s"],
        Ty::Vector => &["[1.0, 0.0, -2.5]"],
        _ => &[r#"{ p: 1, q: "a" }"#],
    }
}

/// For a table that has no column of the kind.
pub fn from_others(ty: Ty) -> &'static str {
    match ty {
        Ty::Float => "($i / 4)",
        Ty::Decimal => "$i.as(decimal(2))",
        Ty::Str => "$i.as(str)",
        Ty::Signal => "($i % 3 != 0)",
        Ty::Date => "addDays(@2024-01-31, $i % 1000)",
        Ty::Time => "fromEpoch($i % 100000, 1h)",
        Ty::Duration => "($T - @2024-01-01T00:00:00Z)",
        Ty::Vector => "[$f, $f, ?f]",
        _ => "{ p: $i, q: $s }",
    }
}

pub const ROW_WISE_FOR_ANY: Forms = &[
    "(if $b then $x else ?x)",
    "(if $b then ?x else $x)",
    "{ a: $x, b: $a }.a",
];

pub const ROW_WISE_FOR_SCALARS: Forms = &[
    "fill($x, ?x)",
    "(if $b then $x else na)",
    "[$x, ?x][$i % 3]",
    "(let z = $x in if isNa(z) then ?x else z)",
    "~min|max~($x, ?x)",
];

pub fn row_wise(ty: Ty) -> Forms {
    match ty {
        Ty::Int => &[
            "($i ~+|-|*|%~ ?i)",
            "(?i ~+|-~ $i)",
            "($i % ~2|3|10|(-4)~)",
            "div($i, ?i)",
            "~abs|-|floor~($i)",
            "round($i, ~-1|0|-3~)",
            "clamp($i, -3, 40)",
            "~$f|$d|$s~.tryAs(int)",
            "~$b|$d~.as(int)",
            "len($s)",
            "~year|quarter|month|day|dayOfYear|weekday|isoWeek~(~$D|$T$z~)",
            "~hour|minute|second~($T$z)",
            "toEpoch($T, ~1s|1ms|1d~)",
            "bucket($n, [-1, 0, 5, 100])",
            "$r.p",
            "$I",
        ],
        Ty::Float => &[
            "($f ~+|-|*|/~ ?f)",
            "(?f ~+|-|*|/~ $f)",
            "($f ~+|*|%~ ~$i|?f~)",
            "($f * $f + $f)",
            "($i / ?i)",
            "~abs|-|floor|ceil|trunc|round|sqrt|cbrt~($f)",
            "~exp|expm1|log|log1p|log2|log10|sin|cos|tan|asin|acos|atan|sinh|cosh|tanh|erf|normCdf|normInv~($n)",
            "~pow|hypot|atan2|div~($f, ?f)",
            "($f ^ ~2|3|-1|0.5|0~)",
            "round($f, ~1|2|-1~)",
            "sign($n).as(f64)",
            "$n.as(f64)",
            "$s.tryAs(f64)",
            "$f.as(meas[km]).as(meas[mi]).as(num)",
            "($p / ~1h|$p~)",
            "$v[~0|2|$i~]",
            "~dot($v, ?v)|norm($v)~",
            "$I",
        ],
        Ty::Decimal => &[
            "($d ~+|-|%~ ~?d|$i~)",
            "rescale($d ~*|/~ ~?d|$i~, ~0|2|4~)",
            "rescale($d, ~0|1|3~, mode: ~HalfEven|HalfUp|Down|Up|Floor|Ceiling~)",
            "divide($d, $d, 2, mode: ~HalfEven|HalfUp|Down|Up|Floor|Ceiling~)",
            "~abs|-|floor|ceil|trunc|round~($d)",
            "~$f|$s|$i~.tryAs(decimal(~0|2|3~))",
        ],
        Ty::Str => &[
            "~upper|lower|trim~($s)",
            "concat($s, ?s~|, ?s~)",
            "slice($s, ~0|1|5|$i % 20~, ~1|3|13|$i % 20~)",
            r#"replace($s, ~"a"|"e"|"1"|"over"~, ~""|"b"|"éé"|"a longer replacement"~)"#,
            r#"splitPart($s, ~","|" "|"-"~, ~0|1|$i % 3~)"#,
            r#"extract($s, ~"[0-9]+"|"(e.*g)"|"^(.)"~)"#,
            "$a.as(str)",
            r#"formatTime($T, ~"%Y-%m-%d %H:%M:%S%.f"|"%A %e %B"|"%j"~$z)"#,
            "$r.q",
        ],
        Ty::Signal => &[
            "($i ~<|<=|>|>=|==|!=~ ~?i|$f|$d~)",
            "($f ~<|<=|>|>=|==|!=~ ?f)",
            "($d ~<|<=|>|>=|==|!=~ ?d)",
            "($s ~<|<=|>|>=|==|!=~ ?s)",
            "(~$D|$T~ ~<|>=|==|!=~ ~?D|?T~)",
            "($p ~<|>=~ ?p)",
            "($b ~and|or~ ?b)",
            "($b ~and|or|==|!=~ $b)",
            "(not $b)",
            "isNa($a)",
            "same(~$i, $i|$f, $f|$s, $s|$d, ?d~)",
            "between(~$i, ?i, ?i|$f, ?f, ?f~)",
            r#"isIn(~$i, [0, 1, 5, -2]|$s, ["k0", "a", "1"]|$f, [0.0, 1.0]~)"#,
            "~contains|startsWith|endsWith~($s, ?s)",
            r#"matches($s, ~"[13579]"|"^k"|"g.*o"~)"#,
            "($r == $r)",
        ],
        Ty::Date => &[
            "~addDays|addMonths~($D, ~1|-13|$i % 50~)",
            "truncate($D, ~Week|Month|Quarter|Year~)",
            "($D ~+|-~ ~1d|2w~)",
            "$T.as(date)",
            "~$s|$D.as(str)~.tryAs(date)",
        ],
        Ty::Time => &[
            "($T ~+|-~ ~1s|36h|1d|($i % 100) * 1m~)",
            "truncate($T, ~5m|1h|1d|Day|Week|Month|Quarter|Year~$z)",
            "~addDays|addMonths~($T, ~1|-13|$i % 50~$z)",
            "fromEpoch($i % 100000, ~1s|1h~)",
            r#"parseTime(formatTime($T, "%Y-%m-%d %H:%M"), "%Y-%m-%d %H:%M"$z)"#,
            "$T.as(str).tryAs(time)",
        ],
        Ty::Duration => &[
            "($T - ?T)",
            "($D - ?D)",
            "($p ~+|-~ ?p)",
            "($p * ~2|0.5|($i % 9)~)",
            "~abs|-~($p)",
        ],
        Ty::Vector => &[
            "[$f, ?f, $f]",
            "($v ~+|-|*~ ~?v|?f~)",
            "cross($v, $v)",
            "map($v, (e) -> e * e - ?f)",
        ],
        _ => &["{ p: $i, q: ?s }", "($r with { p: $i })"],
    }
}

pub const ALONG_FOR_ANY: Forms = &[
    "~shift|lead~($x~|, 0|, 2|, 7|, 600~)",
    "(if $b then $x else $R)",
    "$S",
];

pub const ALONG_FOR_SCALARS: Forms = &[
    "~fillForward|fillBackward~($x)",
    "~cumMin|cumMax~($x)",
    "~first|last|lowest|highest~($x, $w)",
    "~minBy|maxBy~($x, $a, $w)",
    "at($x, ~$i % 9|rowIndex() - 1~)",
];

pub fn along(ty: Ty) -> Forms {
    match ty {
        Ty::Int => &[
            "rowIndex()",
            "~rank|denseRank~($a)",
            "cumSum(~$i|$b~)",
            "change($i~|, 3~)",
            "sum(~$i|$b~, $w)",
            "~count|countDistinct~($a, $w)",
            "($i - $R)",
        ],
        Ty::Float => &[
            "~sum|preciseSum|mean|product~($f, $w)",
            "~mean|median~(~$f|$i~, $w)",
            "~variance|stdev~($n, $w~|, ddof: 0~)",
            "~skew|kurtosis~($n, $w)",
            "~cov|corr|weightedMean~($f, $n, $w)",
            "percentile($f, ~0|10|50|99.5|100~, $w)",
            "~cumSum|cumProd|change|zscore~($f)",
            "~ewMean|ewVariance|ewStdev~($n, ~0.94|0.5|0|1~)",
            "~ewCov|ewCorr~($f, $n, 0.9)",
            "~sma|ema|rma|rsi~($f, ~1|2|3|14~)",
            // The optimizer fuses windows of one length.
            "(mean($f, 3) + stdev($f, 3) - highest($f, 3))",
            "($f ~-|/~ $R)",
        ],
        Ty::Decimal => &[
            "~cumSum|change~($d)",
            "sum($d, $w)",
            "rescale(mean($d, $w), 3)",
        ],
        Ty::Signal => &["~any|all~($b, $w)", "($f > ~mean|median~($f))"],
        Ty::Duration => &["change($T)"],
        _ => &[],
    }
}

pub const REDUCTIONS_FOR_ANY: Forms = &["~first|last~($x)", "$F"];

pub const REDUCTIONS_FOR_SCALARS: Forms = &["~lowest|highest~($x)", "~minBy|maxBy~($x, $a)"];

/// Within `agg`, where `g` is the group.
pub const REDUCTIONS_OF_PARTS: Forms =
    &["~first|last~(g.~where($b)|head(2)|tail(3)~.select(z: $x).z)"];

pub fn reductions(ty: Ty) -> Forms {
    match ty {
        Ty::Int => &["count()", "~count|countDistinct~($a)", "sum(~$i|$b~)"],
        Ty::Float => &[
            "~sum|preciseSum|mean|product~($f)",
            "~sum|mean~($f)",
            "~mean|median~(~$f|$i~)",
            "~variance|stdev~($n~|, ddof: 0~)",
            "~skew|kurtosis~($n)",
            "~cov|corr|weightedMean~($f, $n)",
            "percentile($f, ~0|25|99.5|100~)",
        ],
        Ty::Decimal => &["sum($d)", "rescale(mean($d), 4)"],
        Ty::Signal => &["~any|all~($b)"],
        _ => &[],
    }
}
