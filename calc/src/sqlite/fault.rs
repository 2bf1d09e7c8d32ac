//! What can go wrong with a database, and how that is worded.

use flux_ir::{Code, Diagnostic};
use rusqlite::ErrorCode;
use std::path::Path;

pub type Result<T, E = Fault> = std::result::Result<T, E>;

pub enum Fault {
    Sqlite(rusqlite::Error),
    Worded(flux::Error),
}

impl From<rusqlite::Error> for Fault {
    fn from(cause: rusqlite::Error) -> Fault {
        Fault::Sqlite(cause)
    }
}

impl From<flux::Error> for Fault {
    fn from(error: flux::Error) -> Fault {
        Fault::Worded(error)
    }
}

impl Fault {
    pub fn new(code: Code, message: impl Into<String>, fix: impl Into<String>) -> Fault {
        flux::front::error(&[], Diagnostic::new(code, message).help(fix)).into()
    }

    pub fn in_file(self, path: &Path) -> flux::Error {
        let cause = match self {
            Fault::Worded(error) => return error,
            Fault::Sqlite(cause) => cause,
        };
        let fix = match cause.sqlite_error_code() {
            Some(ErrorCode::CannotOpen) => {
                "check the path; `fluxc calc init` creates a database in a folder that exists"
            }
            Some(ErrorCode::NotADatabase) => "give the path of a SQLite database",
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
                "run it again once the other client has committed"
            }
            Some(ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => {
                "allow writing to the file and to its folder"
            }
            Some(ErrorCode::ConstraintViolation) => {
                "nothing was written: correct the script, or drop the constraint on its column"
            }
            Some(ErrorCode::DiskFull) => "nothing was written: free some space, and run it again",
            _ => "nothing was written: check the database with a SQLite client",
        };
        flux::front::error(
            &[],
            Diagnostic::new(Code::ErrSource, format!("`{}`: {cause}", path.display())).help(fix),
        )
    }
}
