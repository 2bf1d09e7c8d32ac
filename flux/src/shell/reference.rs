//! The library's reference, read from the doc comments in its Flux source.
//!
//! A paragraph there is a `///` text with examples, and then a def or the signature of a builtin.

use std::fmt::Write;

const BUILT_IN: &str = "// Built in: ";

/// One file of the library.
pub struct Section {
    pub name: &'static str,
    /// Its first line is a summary.
    pub about: Vec<&'static str>,
    pub functions: Vec<Function>,
}

pub struct Function {
    /// With its namespace, if it needs one.
    pub name: String,
    pub signatures: Vec<String>,
    /// Its first line is a summary.
    pub about: Vec<&'static str>,
    pub examples: Vec<Example>,
}

pub struct Example {
    pub program: Vec<&'static str>,
    /// A table as CSV, and anything else as JSON.
    pub output: Vec<&'static str>,
}

fn function(namespace: &str, paragraph: &'static str) -> Option<Function> {
    let mut about = Vec::new();
    let mut examples = Vec::<Example>::new();
    let mut signatures = Vec::new();
    for line in paragraph.lines() {
        match (line.strip_prefix("/// "), examples.last_mut()) {
            (Some(text), Some(example)) if example.output.is_empty() && text.starts_with("> ") => {
                example.program.push(&text[2..])
            }
            (Some(text), _) if let Some(line) = text.strip_prefix("> ") => examples.push(Example {
                program: vec![line],
                output: Vec::new(),
            }),
            (Some(text), Some(example)) => example.output.push(text),
            (Some(text), None) => about.push(text),
            (None, _) => {
                let def = line
                    .strip_prefix("def ")
                    .and_then(|def| Some(&def[..=def.find(") =")?]));
                signatures
                    .extend(def.map(|def| flux_stdlib::full_name(namespace, def).into_owned()));
                signatures.extend(line.strip_prefix(BUILT_IN).map(str::to_owned));
            }
        }
    }
    let name = signatures
        .first()?
        .split('(')
        .next()
        .filter(|_| !about.is_empty())?
        .to_owned();
    Some(Function {
        name,
        signatures,
        about,
        examples,
    })
}

pub fn library() -> Vec<Section> {
    let section = |&(name, source): &(&'static str, &'static str)| Section {
        name,
        about: source
            .lines()
            .map_while(|line| line.strip_prefix("// "))
            .collect(),
        functions: source
            .split("\n\n")
            .filter_map(|paragraph| function(name, paragraph))
            .collect(),
    };
    flux_stdlib::LIBRARY.iter().map(section).collect()
}

/// The words on lines of at most 100 characters, each after `indent`.
fn wrapped(lines: &[&str], indent: &str) -> String {
    textwrap::fill(
        &lines.join(" "),
        textwrap::Options::new(100)
            .initial_indent(indent)
            .subsequent_indent(indent),
    ) + "\n"
}

impl Example {
    fn text(&self, indent: &str) -> String {
        let program = self
            .program
            .iter()
            .map(|line| format!("{indent}> {line}\n"));
        program
            .chain(self.output.iter().map(|line| format!("{indent}{line}\n")))
            .collect()
    }
}

impl Function {
    fn text(&self) -> String {
        let mut out = format!(
            "{}\n\n{}",
            self.signatures.join("\n"),
            wrapped(&self.about, "  ")
        );
        self.examples
            .iter()
            .for_each(|example| out += &format!("\n{}", example.text("  ")));
        out
    }
}

impl Section {
    fn text(&self) -> String {
        let width = self
            .functions
            .iter()
            .map(|function| function.name.len())
            .max()
            .unwrap_or(0);
        let line =
            |function: &Function| format!("  {:width$}  {}\n", function.name, function.about[0]);
        format!(
            "{}\n{}",
            wrapped(&self.about, ""),
            self.functions.iter().map(line).collect::<String>()
        )
    }

    fn overview(&self) -> String {
        let names: Vec<&str> = self
            .functions
            .iter()
            .map(|function| &*function.name)
            .collect();
        format!(
            "{}: {}\n{}",
            self.name,
            self.about[0],
            wrapped(&names, "  ")
        )
    }
}

/// The entry for a function or a section, or without a name the list of all. It fails with the function that may have been meant.
pub fn reference(name: Option<&str>) -> Result<String, Option<&'static str>> {
    let library = library();
    let Some(name) = name else {
        return Ok(library
            .iter()
            .map(Section::overview)
            .collect::<Vec<_>>()
            .join("\n"));
    };
    let name = name
        .rsplit('.')
        .next()
        .unwrap_or(name)
        .trim_end_matches("()");
    let functions = library
        .iter()
        .flat_map(|section| &section.functions)
        .filter(|function| function.name.rsplit('.').next() == Some(name));
    let section = library
        .iter()
        .filter(|section| section.name == name || (section.name, name) == ("stat", "vec"));
    let found: Vec<String> = functions
        .map(Function::text)
        .chain(section.map(Section::text))
        .collect();
    if found.is_empty() {
        Err(flux_typeck::similar_function(name))
    } else {
        Ok(found.join("\n"))
    }
}

/// The page of the manual.
pub fn markdown() -> String {
    let mut out = "# Library\n\nEvery function, with examples on the data in `examples/data`. A table is shown as CSV, and any other result as JSON. \
        `fluxc doc NAME` prints the same entries. `f(x, y)` can be written `x.f(y)`. A parameter with a colon is given by its name.\n\n\
        This page is made from the doc comments in `stdlib/flux`, by `fluxc doc --markdown`.\n"
        .to_owned();
    let library = library();
    out += "\n| Section | Functions |\n|---|---|\n";
    for Section {
        name, functions, ..
    } in &library
    {
        let names: Vec<String> = functions
            .iter()
            .map(|function| format!("`{}`", function.name))
            .collect();
        _ = writeln!(out, "| [{name}](#{name}) | {} |", names.join(" "));
    }
    for Section {
        name,
        about,
        functions,
    } in &library
    {
        _ = writeln!(out, "\n## {name}\n\n{}", about.join(" "));
        for Function {
            name,
            signatures,
            about,
            examples,
        } in functions
        {
            _ = write!(
                out,
                "\n### `{name}`\n\n`{}`\n\n{}\n\n```text\n",
                signatures.join("`, `"),
                about.join(" ")
            );
            out += &examples
                .iter()
                .map(|example| example.text(""))
                .collect::<Vec<_>>()
                .join("\n");
            out += "```\n";
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    #[test]
    fn every_public_function_has_an_entry_with_an_example() {
        let functions = super::library()
            .into_iter()
            .flat_map(|section| section.functions);
        let mut documented: BTreeSet<String> = functions
            .filter(|own| !own.examples.is_empty())
            .map(|own| own.name)
            .collect();
        let lacking: Vec<&str> = flux_typeck::library_words()
            .0
            .into_iter()
            .filter(|name| !documented.remove(*name))
            .collect();
        assert_eq!(lacking, [""; 0]);
    }
}
