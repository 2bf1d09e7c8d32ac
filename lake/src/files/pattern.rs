//! `lake://a/{key}/…`: the folders of a label, and the keys that their names hold.

use flux_io::partitioned::decoded;
use serde::{Deserialize, Serialize};

const SCHEME: &str = "lake://";

#[derive(Clone, Debug, PartialEq)]
pub enum Segment {
    Fixed(String),
    Key {
        before: String,
        name: String,
        after: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern {
    pub text: String,
    pub segments: Vec<Segment>,
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> String {
        pattern.text
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Pattern, String> {
        let path = text
            .strip_prefix(SCHEME)
            .ok_or(format!("it does not start with `{SCHEME}`"))?;
        let segments = path
            .split('/')
            .filter(|part| !matches!(*part, "" | "."))
            .map(Segment::parse)
            .collect::<Result<_, _>>()?;
        let pattern = Pattern { text, segments };
        let mut seen = std::collections::HashSet::new();
        let repeated = pattern.keys().find(|key| !seen.insert(*key)).cloned();
        repeated.map_or(Ok(pattern), |key| {
            Err(format!("it has the key `{key}` twice"))
        })
    }
}

impl Pattern {
    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.segments.iter().filter_map(|segment| {
            if let Segment::Key { name, .. } = segment {
                Some(name)
            } else {
                None
            }
        })
    }
}

impl Segment {
    fn parse(part: &str) -> Result<Segment, String> {
        if part == ".." || part.contains('\\') {
            return Err(format!("`{part}` could lead out of the lake"));
        }
        if part.contains('*') {
            return Err(format!("`{part}` is a glob, where a `{{key}}` is needed"));
        }
        let marks: String = part.matches(['{', '}']).collect();
        match part.split(['{', '}']).collect::<Vec<_>>()[..] {
            [fixed] => Ok(Segment::Fixed(fixed.to_owned())),
            [before, name, after] if marks == "{}" && !name.trim().is_empty() => Ok(Segment::Key {
                before: before.to_owned(),
                name: name.trim().to_owned(),
                after: after.to_owned(),
            }),
            _ => Err(format!("`{part}` is neither a name nor one `{{key}}`")),
        }
    }

    /// The key's value in a folder's name, if the name fits.
    pub fn value_in(&self, entry: &str) -> Option<String> {
        let Segment::Key {
            before,
            name,
            after,
        } = self
        else {
            return None;
        };
        let value = entry
            .strip_prefix(before.as_str())?
            .strip_suffix(after.as_str())?;
        let named = value
            .split_once('=')
            .filter(|(key, _)| decoded(key) == *name);
        Some(decoded(named.map_or(value, |(_, value)| value)))
    }
}
