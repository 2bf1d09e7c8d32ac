//! Regular expressions whose memory at run time is known in advance.
//!
//! The bound adds up the scratch space of the `regex` crate's engines. It holds only while that
//! crate is built without `perf-backtrack`.

use regex::{Regex, RegexBuilder};

/// For simulating the automaton, which needs a set of capture positions for each of its states.
const SIMULATION_BYTES: usize = 12 << 20;
/// For each of the three lazily built automata: forward, backward, and back from a literal.
const CACHE_BYTES: usize = 256 << 10;
/// The caches count their contents, not the spare room of their vectors and maps.
const CACHE_SLACK: usize = 4;
const OTHER_BYTES: usize = 1 << 20;

/// The most heap that one thread takes to run one [`Pattern`], on any text.
pub const HEAP_BYTES_PER_THREAD: u64 =
    (SIMULATION_BYTES + 3 * CACHE_SLACK * CACHE_BYTES + OTHER_BYTES) as u64;

#[derive(Debug)]
pub struct Pattern {
    regex: Regex,
}

impl Pattern {
    pub fn new(source: &str) -> Result<Pattern, String> {
        const USUAL_GROUPS: usize = 2;
        let mut regex = compile(source, USUAL_GROUPS)?;
        if regex.captures_len() > USUAL_GROUPS {
            regex = compile(source, regex.captures_len())?;
        }
        Ok(Pattern { regex })
    }

    /// Whether the pattern matches anywhere in `text`.
    pub fn matches(&self, text: &str) -> bool {
        self.regex.is_match(text)
    }

    /// The first group of the first match, or all of that match if the pattern has no group.
    pub fn extract<'a>(&self, text: &'a str) -> Option<&'a str> {
        let found = if self.regex.captures_len() > 1 {
            self.regex.captures(text)?.get(1)
        } else {
            self.regex.find(text)
        };
        found.map(|found| found.as_str())
    }
}

/// Allows as many states as the simulation has room for. `groups` counts the whole match too.
fn compile(source: &str, groups: usize) -> Result<Regex, String> {
    const LEAST_COMPILED_BYTES_PER_STATE: usize = 24;
    // Two generations of a start and an end for each group, then the state sets and the work stack.
    let simulated_bytes_per_state = 32 * groups + 48;
    let size_limit = SIMULATION_BYTES / simulated_bytes_per_state * LEAST_COMPILED_BYTES_PER_STATE;
    RegexBuilder::new(source).size_limit(size_limit).dfa_size_limit(CACHE_BYTES).build().map_err(|error| match error {
        regex::Error::CompiledTooBig(_) => {
            r"the pattern is too large; `[A-Za-z0-9_]` is far smaller than `\w`, and `(?:…)` than `(…)`".to_owned()
        }
        // The last line is the reason; those before it repeat the pattern.
        error => error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extraction_prefers_the_first_group() {
        let extract = |source, text| Pattern::new(source).unwrap().extract(text);
        assert_eq!(extract(r"(\w+)@(\w+)\.(\w+)", "to zoë@x.org"), Some("zoë"));
        assert_eq!(extract(r"\d+", "a42b"), Some("42"));
        assert_eq!([extract(r"(a)|b", "b"), extract("a", "b")], [None; 2]);
        assert!(Pattern::new("(?i)Ë").unwrap().matches("zoë!"));
    }

    #[test]
    fn bad_and_huge_patterns_are_refused_with_a_reason() {
        assert_eq!(Pattern::new("(a").unwrap_err(), "unclosed group");
        assert!(Pattern::new(r"\w{1000}").unwrap_err().contains("too large"));
        assert!(
            Pattern::new(&"(a)".repeat(1_000))
                .unwrap_err()
                .contains("too large")
        );
    }
}
