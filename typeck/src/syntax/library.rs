//! The standard library's names. A def is parsed when it is first called, so a small query starts quickly.

use super::builtins::{self, Builtin};
use crate::error::{Advice, nearest};
use flux_parser::ast::{Function, Item};
use foldhash::HashMap;
use std::borrow::Cow;
use std::rc::Rc;
use std::sync::LazyLock;

#[derive(Clone, Copy)]
pub enum Entry {
    Builtin(&'static Builtin),
    /// Its source.
    Def(&'static str),
}

/// Each name with its namespace. A name that starts with `_` is for the library's own use.
static ENTRIES: LazyLock<HashMap<Cow<'static, str>, (&'static str, Entry)>> = LazyLock::new(|| {
    let builtins = builtins::all()
        .map(|(namespace, builtin)| (builtin.name.into(), (namespace, Entry::Builtin(builtin))));
    let defs = flux_stdlib::LIBRARY
        .iter()
        .flat_map(|&(namespace, source)| {
            // A blank line ends each def of the library.
            source.split("\n\n").filter_map(move |paragraph| {
                let def = &paragraph[paragraph
                    .find("\ndef ")
                    .map(|at| at + 1)
                    .or(paragraph.starts_with("def ").then_some(0))?..];
                let name = flux_stdlib::full_name(namespace, &def["def ".len()..def.find('(')?]);
                Some((name, (namespace, Entry::Def(def))))
            })
        });
    builtins.chain(defs).collect()
});

const NAMESPACES: &[&str] = &[
    "math", "stat", "vec", "str", "decimal", "time", "ta", "linalg", "dsp", "rand", "opt", "fin",
    "geom", "viz",
];

pub fn is_namespace(name: &str) -> bool {
    NAMESPACES.contains(&name)
}

pub fn look_up(name: &str) -> Option<(&'static str, Entry)> {
    ENTRIES
        .get_key_value(name)
        .map(|(name, (_, entry))| (&**name, *entry))
}

/// The full name of `namespace.name`. `stat` and `vec` are one family, and `min`, `len` and `concat` serve several.
pub fn member(namespace: &str, name: &str) -> Option<&'static str> {
    let is_shared =
        |own: &str| ["stat", "vec"].contains(&own) && ["stat", "vec"].contains(&namespace);
    let is_here = |own: &str| {
        own == namespace || is_shared(own) || ["min", "max", "len", "concat"].contains(&name)
    };
    let bare = || {
        ENTRIES
            .get_key_value(name)
            .filter(|(_, (own, _))| is_here(own))
    };
    ENTRIES
        .get_key_value(&*format!("{namespace}.{name}"))
        .or_else(bare)
        .map(|(name, _)| &**name)
}

/// The function of that name that needs its namespace.
pub fn with_prefix(name: &str) -> Option<&'static str> {
    library_names()
        .filter(|own| own.split_once('.').is_some_and(|(_, bare)| bare == name))
        .min()
}

/// Flux's word for what Polars, pandas or SQL call `name`.
pub fn known_elsewhere_as(name: &str) -> Option<&'static str> {
    Some(match name.to_lowercase().replace('_', "").as_str() {
        "filter" => "where",
        "withcolumns" | "withcolumn" | "assign" | "mutate" => "derive",
        "sort" | "orderby" | "sortvalues" => "sortBy",
        "limit" | "take" => "head",
        "avg" | "average" | "rollingmean" => "mean",
        "std" | "stddev" | "rollingstd" => "stdev",
        "var" => "variance",
        "lag" => "shift",
        "diff" => "change",
        "unique" | "dropduplicates" => "distinct",
        "nunique" => "countDistinct",
        "coalesce" | "fillnull" | "fillna" | "ifnull" => "fill",
        "isnull" | "isnan" => "isNa",
        "merge" => "join",
        "joinasof" | "mergeasof" => "asofJoin",
        "melt" => "unpivot",
        "ln" => "log",
        "readcsv" | "readparquet" | "scancsv" | "scanparquet" => "read",
        _ => return None,
    })
}

/// The function that someone who wrote `name` may have meant.
pub fn similar_function(name: &str) -> Option<&'static str> {
    known_elsewhere_as(name)
        .or(with_prefix(name))
        .or_else(|| nearest(name, library_names()))
}

/// The fix for a bare word that other languages know.
pub fn word_known_elsewhere(name: &str) -> Option<Advice<'static>> {
    Some(match name {
        "null" | "NULL" | "None" | "nil" | "NA" | "NaN" | "nan" => Advice::WriteNa,
        "True" | "False" | "TRUE" | "FALSE" => Advice::WriteTrueOrFalse,
        "Day" | "Week" | "Month" | "Quarter" | "Year" => Advice::WriteDuration,
        "pi" => Advice::DidYouMean { near: "math.pi" },
        "inf" => Advice::DidYouMean { near: "math.inf" },
        _ => return None,
    })
}

/// Flux's word for a parameter that Polars or pandas call `name`.
pub fn parameter_known_elsewhere_as(name: &str) -> Option<&'static str> {
    Some(match name {
        "on" => "key",
        "how" => "kind",
        "strategy" => "direction",
        "window" | "length" | "period" | "periods" => "n",
        "sep" | "delimiter" => "separator",
        "timezone" | "timeZone" => "tz",
        _ => return None,
    })
}

/// Every public function of the library.
pub fn library_names() -> impl Iterator<Item = &'static str> {
    ENTRIES
        .keys()
        .map(|name| &**name)
        .filter(|name| !name.starts_with('_'))
}

/// The public functions, in no order, and the namespaces.
pub fn library_words() -> (Vec<&'static str>, &'static [&'static str]) {
    (library_names().collect(), NAMESPACES)
}

#[derive(Default)]
pub struct Library(HashMap<&'static str, Rc<Function>>);

impl Library {
    pub fn function(&mut self, source: &'static str) -> Rc<Function> {
        let parse = || match flux_parser::parse(source) {
            (module, errors) if errors.is_empty() => match &module.items[..] {
                [Item::Def { function, .. }] => function.clone(),
                _ => unreachable!("a paragraph of the library holds one def"),
            },
            (_, errors) => unreachable!("the library does not parse: {}", errors[0].message),
        };
        self.0.entry(source).or_insert_with(parse).clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_def_of_the_library_is_found_and_parses() {
        let written: usize = flux_stdlib::LIBRARY
            .iter()
            .map(|(_, source)| source.matches("\ndef ").count())
            .sum();
        let mut library = Library::default();
        for (_, entry) in ENTRIES.values() {
            if let Entry::Def(source) = entry {
                library.function(source);
            }
        }
        assert_eq!(library.0.len(), written);
    }
}
