//! Checks a table's definitions, and orders them so that each field runs after those that it reads.

use crate::definition::Definition;
use crate::lower::{self, Record, Type, Value};
use crate::lua::{self, ast::Script};
use crate::summary::Summary;
use flux_ir::{Code, Diagnostic, Scalars, Span, Ty};
use flux_logical::ExprId;
use flux_typeck::SourceFile;
use flux_typeck::builder::Builder;
use std::collections::{BTreeSet, VecDeque};

pub const NO_PLACE: Span = Span {
    file: 0,
    start: 0,
    end: 0,
};
/// A field of one of these names would change what kind of table it is in, or hide its row numbers.
const RESERVED: [&str; 6] = ["entity", "ts", "xid", "rev", "rowid", "oid"];

/// The columns that give rows their meaning.
#[derive(Clone, Default)]
pub struct Roles {
    /// Tells entities apart. Without one, no field may keep state.
    pub key: Option<String>,
    /// Orders the rows of a run.
    pub order: Option<String>,
    /// Must move forward for a row to count as its entity's next.
    pub mark: Option<String>,
    pub deleted: Option<String>,
}

impl Roles {
    pub fn of(columns: &[String]) -> Roles {
        let column = |name: &str| {
            columns
                .iter()
                .find(|own| own.eq_ignore_ascii_case(name))
                .cloned()
        };
        let mark = column("rev").or(column("ts"));
        match (column("xid"), column("entity").zip(column("ts"))) {
            (Some(xid), _) => Roles {
                key: Some(xid),
                order: None,
                mark,
                deleted: column("x_deleted"),
            },
            (None, Some((entity, ts))) => Roles {
                key: Some(entity),
                order: Some(ts),
                mark,
                deleted: None,
            },
            (None, None) => Roles::default(),
        }
    }
}

/// A definition that compiles, whatever types the columns turn out to hold.
pub struct Field {
    pub definition: Definition,
    pub script: Script,
    pub source: Source,
    pub row_reads: BTreeSet<String>,
    pub prev_reads: BTreeSet<String>,
    pub state_keys: BTreeSet<String>,
    /// Whether it depends on the entity's earlier rows, by itself or through a sibling.
    pub is_stateful: bool,
}

/// A script, as its errors show it.
pub struct Source {
    title: String,
    file: SourceFile,
}

impl Source {
    pub fn new(table: &str, field: &str, script: &str) -> Source {
        let table = table.escape_debug();
        let field = field.escape_debug();
        Source {
            title: format!("field `{field}` of `{table}`"),
            file: flux::front::source_file(&format!("{table}.{field}"), script),
        }
    }

    pub fn line(&self, at: Span) -> usize {
        1 + self
            .file
            .text
            .bytes()
            .take(at.start as usize)
            .filter(|&byte| byte == b'\n')
            .count()
    }

    pub fn text(&self, at: Span) -> &str {
        self.file
            .text
            .get(at.start as usize..at.end as usize)
            .unwrap_or_default()
    }

    pub fn error(&self, mut reason: Diagnostic) -> flux::Error {
        reason.labels.retain(|(at, _)| *at != NO_PLACE);
        let line = reason.labels.first().map_or(String::new(), |(at, _)| {
            format!(", line {}", self.line(*at))
        });
        reason.message = format!("{}{line}: {}", self.title, reason.message);
        flux::front::error(std::slice::from_ref(&self.file), reason)
    }
}

pub fn check_name(name: &str) -> Result<(), Diagnostic> {
    let lowercase = name.to_ascii_lowercase();
    let reason = match lowercase.as_str() {
        _ if name.trim().is_empty() || name.contains('\0') => {
            "a field needs a name, without zero bytes"
        }
        word if word.starts_with("x_") || word.starts_with('_') => {
            "names that start with `x_` or `_` are reserved"
        }
        word if RESERVED.contains(&word) => {
            "this name is reserved, because it identifies or orders rows"
        }
        _ => return Ok(()),
    };
    Err(Diagnostic::new(Code::ErrName, reason).help("give it another name"))
}

impl Field {
    pub fn check(table: &str, definition: &Definition) -> Result<Field, flux::Error> {
        let source = Source::new(table, &definition.name, &definition.script);
        let script = check_name(&definition.name)
            .and_then(|()| lua::parse(&definition.script))
            .map_err(|reason| source.error(reason))?;
        let mut b = Builder::new(NO_PLACE);
        let binder = b.open_binder();
        let mut reads = Vec::<(Record, String)>::new();
        let event = b.var(binder, 0, Ty::Text);
        let mut anything = |b: &mut Builder, record, name: &str| {
            let entry = (record, name.to_owned());
            let number = reads
                .iter()
                .position(|known| *known == entry)
                .unwrap_or(reads.len());
            reads.extend((number == reads.len()).then_some(entry));
            let mut lanes = 1 + number * 2 * Type::STORED.len()..;
            let mut lane = |ty| b.var(binder, lanes.next().unwrap_or_default(), ty);
            let cases = Type::STORED.map(|ty| (ty, lane(Ty::Bool), lane(ty.cell_type())));
            Value::or_nil(
                b,
                cases
                    .into_iter()
                    .filter(|case| record != Record::State || case.0 != Type::Blob),
            )
        };
        let lowered = lower::lower(&mut b, &script, Value::new(Type::Str, event), &mut anything)
            .map_err(|reason| source.error(reason))?;
        let roots: Vec<ExprId> = lowered
            .result
            .exprs()
            .chain(lowered.faults.iter().map(|fault| fault.when))
            .collect();
        let [row_reads, prev_reads, state_keys] =
            [Record::Row, Record::Prev, Record::State].map(|record| {
                BTreeSet::from_iter(
                    reads
                        .iter()
                        .filter(|read| read.0 == record)
                        .map(|read| read.1.clone()),
                )
            });
        let is_stateful =
            !(prev_reads.is_empty() && state_keys.is_empty() && definition.events.is_empty())
                || b.reachable(roots, |_| true).contains(&event.into());
        Ok(Field {
            definition: definition.clone(),
            script,
            source,
            row_reads,
            prev_reads,
            state_keys,
            is_stateful,
        })
    }

    pub fn name(&self) -> &str {
        &self.definition.name
    }

    /// The columns of the current row that it needs.
    pub fn inputs(&self) -> impl Iterator<Item = &String> {
        self.row_reads.iter().chain(&self.definition.triggers)
    }
}

#[derive(Default)]
pub struct Schedule {
    pub roles: Roles,
    pub fields: Vec<Field>,
    /// Each with the name of its field.
    pub refused: Vec<(String, flux::Error)>,
    pub warnings: Vec<String>,
}

impl Schedule {
    /// `columns` are those that the table has now.
    pub fn new(table: &str, definitions: &[Definition], columns: &[String]) -> Schedule {
        let mut schedule = Schedule {
            roles: Roles::of(columns),
            ..Schedule::default()
        };
        let known: Vec<&String> = columns
            .iter()
            .chain(definitions.iter().map(|definition| &definition.name))
            .collect();
        let mut fields = Vec::new();
        for definition in definitions.iter().filter(|definition| definition.enabled) {
            let is_twin = |other: &&Definition| {
                other.enabled && other.name.eq_ignore_ascii_case(&definition.name)
            };
            match Field::check(table, definition) {
                Ok(field) if definitions.iter().filter(is_twin).count() > 1 => {
                    schedule.refuse(
                        &field,
                        Diagnostic::new(Code::ErrField, "it is defined twice")
                            .help("remove one definition"),
                    );
                }
                Ok(field) => fields.extend(schedule.with_known_columns(field, &known)),
                Err(error) => schedule.refused.push((definition.name.clone(), error)),
            }
        }
        let cycles: Vec<Option<String>> = (0..fields.len())
            .map(|start| cycle_through(&fields, start))
            .collect();
        let mut waiting = Vec::new();
        for (field, cycle) in fields.into_iter().zip(cycles) {
            let fix = "a field can read its own earlier value from `prev`";
            match cycle {
                Some(path) => schedule.refuse(
                    &field,
                    Diagnostic::new(Code::ErrCycle, format!("it depends on itself: {path}"))
                        .help(fix),
                ),
                None => waiting.push(field),
            }
        }
        let is_ready = |field: &Field, waiting: &[Field]| {
            field
                .inputs()
                .all(|name| waiting.iter().all(|other| other.name() != name))
        };
        while let Some(next) = waiting.iter().position(|field| is_ready(field, &waiting)) {
            schedule.append(waiting.remove(next));
        }
        schedule
    }

    fn refuse(&mut self, field: &Field, reason: Diagnostic) {
        self.refused
            .push((field.name().to_owned(), field.source.error(reason)));
    }

    fn with_known_columns(&mut self, field: Field, known: &[&String]) -> Option<Field> {
        let lacks = |name: &&String| !known.contains(name);
        let advice = |name: &str| match known.iter().find(|own| own.eq_ignore_ascii_case(name)) {
            Some(similar) => format!("write it as `{}`", similar.escape_debug()),
            None => "check its spelling".to_owned(),
        };
        if let Some(name) = field.definition.triggers.iter().find(lacks) {
            let message = format!("its trigger `{}` is not a column", name.escape_debug());
            self.refuse(
                &field,
                Diagnostic::new(Code::ErrField, message).help(advice(name)),
            );
            return None;
        }
        self.warnings.extend(
            field
                .row_reads
                .union(&field.prev_reads)
                .filter(lacks)
                .map(|name| {
                    let field = field.name().escape_debug();
                    let column = name.escape_debug();
                    format!(
                        "`{field}` reads `{column}`, which is not a column and so is nil: {}",
                        advice(name)
                    )
                }),
        );
        Some(field)
    }

    /// The fields that it reads are in place.
    fn append(&mut self, mut field: Field) {
        field.is_stateful |= field
            .definition
            .triggers
            .iter()
            .any(|name| self.field(name).is_some())
            || field
                .row_reads
                .iter()
                .any(|name| self.field(name).is_some_and(|sibling| sibling.is_stateful));
        if field.is_stateful && self.roles.key.is_none() {
            let message = "it depends on an entity's earlier rows, and the table has no entities";
            let fix = "give the table the columns `entity` and `ts`, or the column `xid`";
            return self.refuse(&field, Diagnostic::new(Code::ErrField, message).help(fix));
        }
        self.fields.push(field);
    }

    /// Of a run that has seen no rows yet.
    pub fn summary(&self, table: &str) -> Summary {
        let errors = self
            .refused
            .iter()
            .map(|(_, error)| error.clone())
            .collect();
        let is_refused = |name: &&String| self.refused.iter().any(|(own, _)| own == *name);
        let misled = self.fields.iter().flat_map(|field| {
            field.row_reads.union(&field.prev_reads).filter(is_refused).map(|name| {
                let field = field.name().escape_debug();
                let refused = name.escape_debug();
                format!("`{field}` reads `{refused}`, which is refused and so not computed: correct it, then recompute")
            })
        });
        Summary {
            table: table.to_owned(),
            warnings: self.warnings.iter().cloned().chain(misled).collect(),
            errors,
            ..Summary::default()
        }
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name() == name)
    }

    /// The columns whose last values an entity holds.
    pub fn prev_reads(&self) -> BTreeSet<&String> {
        let triggers = self
            .fields
            .iter()
            .flat_map(|field| &field.definition.triggers);
        self.fields
            .iter()
            .flat_map(|field| &field.prev_reads)
            .chain(triggers.filter(|name| self.field(name).is_some()))
            .collect()
    }

    /// The columns that a row must bring, besides its key. A field's own cell counts, because the field may leave it alone.
    pub fn inputs(&self) -> BTreeSet<&String> {
        let Roles { mark, deleted, .. } = &self.roles;
        self.fields
            .iter()
            .flat_map(Field::inputs)
            .chain(self.prev_reads())
            .chain(mark)
            .chain(deleted)
            .collect()
    }
}

/// The shortest way from a field back to itself, spelled out.
fn cycle_through(fields: &[Field], start: usize) -> Option<String> {
    let name = |at: usize| format!("`{}`", fields[at].name().escape_debug());
    let mut seen = BTreeSet::new();
    let mut pending = VecDeque::from([(start, name(start))]);
    while let Some((at, path)) = pending.pop_front() {
        for next in fields[at]
            .inputs()
            .filter_map(|input| fields.iter().position(|field| field.name() == input))
        {
            let path = format!("{path} → {}", name(next));
            if next == start {
                return Some(path);
            }
            pending.extend(seen.insert(next).then_some((next, path)));
        }
    }
    None
}
