//! Why the rest of Lua is refused, and what to write instead.

use flux_ir::{Code, Diagnostic, Span};

const NUMERIC_FOR: &str =
    "write `for i = 1, 100 do … end` with constant bounds, and leave it with `break`";

pub fn refusal(
    code: Code,
    at: Span,
    message: impl Into<String>,
    fix: impl Into<String>,
) -> Diagnostic {
    Diagnostic::new(code, message).at(at).help(fix)
}

pub fn endless(keyword: &str, at: Span) -> Diagnostic {
    refusal(
        Code::ErrUnbounded,
        at,
        format!("`{keyword}` is not supported, because it might never end"),
        NUMERIC_FOR,
    )
}

pub fn global(name: &str, at: Span) -> Diagnostic {
    const OUTSIDE: &str = "a script can reach nothing outside its row";
    let (reason, fix) = match name {
        "os" => (OUTSIDE, "take the time from `row.ts`"),
        "io" | "print" | "warn" => (
            OUTSIDE,
            "return the value, and look at it with `fluxc calc preview`",
        ),
        "require" | "load" | "loadstring" | "loadfile" | "dofile" | "package" => {
            (OUTSIDE, "put the helper in the script")
        }
        "debug" | "coroutine" | "collectgarbage" | "_G" | "_ENV" => {
            (OUTSIDE, "use locals and plain functions")
        }
        "pairs" | "next" => (
            "its order is not defined",
            "list the keys in a constant table, and use `ipairs`",
        ),
        "ipairs" => (
            "it works only as the head of a `for`",
            "write `for i, v in ipairs(t) do … end`",
        ),
        "table" | "unpack" | "select" => (
            "a table's size is fixed",
            "index the table, in a `for` with constant bounds",
        ),
        "pcall" | "xpcall" => (
            "an error always fails the row",
            "test the value first, as in `if row.x then … end`",
        ),
        "error" | "assert" => (
            "a script cannot raise its own errors",
            "`return nil` to leave the cell empty",
        ),
        "setmetatable" | "getmetatable" | "rawget" | "rawset" | "rawequal" | "rawlen" => (
            "tables have no metatables",
            "index the table, and give a default with `or`",
        ),
        "utf8" => (
            "strings are taken as bytes",
            "use `string.len`, `sub` and `find`",
        ),
        "row" | "prev" | "event" => {
            let fix = "write `function compute(row, prev, event)`, and pass it on to a helper";
            return refusal(
                Code::ErrName,
                at,
                format!("`{name}` is not a parameter here"),
                fix,
            );
        }
        _ => {
            let fix = format!("read a column as `row.{name}`, or declare `local {name}` first");
            return refusal(Code::ErrName, at, format!("`{name}` is not defined"), fix);
        }
    };
    refusal(
        Code::ErrName,
        at,
        format!("`{name}` is not supported, because {reason}"),
        fix,
    )
}

/// `library` is `math` or `string`.
pub fn member(library: &str, name: &str, at: Span) -> Diagnostic {
    let (reason, fix) = match name {
        "random" | "randomseed" => (
            "a row must always give the same result",
            "mix a column's bits, as in `row.ts * 48271 % 100`",
        ),
        "pow" => ("Lua 5.4 lacks it", "write `x ^ y`"),
        "log10" => ("Lua 5.4 lacks it", "write `math.log(x, 10)`"),
        "atan2" => ("Lua 5.4 lacks it", "write `math.atan(y, x)`"),
        "round" => ("Lua 5.4 lacks it", "write `math.floor(x + 0.5)`"),
        "match" | "gmatch" | "gsub" => (
            "patterns are not compiled",
            "use `s:find(text, 1, true)` and `s:sub(i, j)`",
        ),
        _ if library == "math" => (
            "Lua 5.4 lacks it",
            "build it from `math.exp`, `math.log` and the operators",
        ),
        _ => (
            "it is not compiled",
            "use `len`, `sub`, `upper`, `lower`, `format` or a plain `find`",
        ),
    };
    refusal(
        Code::ErrName,
        at,
        format!(
            "`{library}.{}` is not supported, because {reason}",
            name.escape_debug()
        ),
        fix,
    )
}
