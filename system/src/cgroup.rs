//! Finds the memory limit of a Linux control group, in either version of their layout.

use std::path::Path;

/// The least limit of the process's own group and those above it. `groups` is the text of `/proc/self/cgroup`.
///
/// A container may see only its own group, at the `root`, so a folder that is missing is passed over.
pub fn memory_limit(groups: &str, root: &Path) -> Option<u64> {
    let limit = |line: &str| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        let (root, files) = match controllers {
            "" => (root.to_owned(), &["memory.max", "memory.high"][..]),
            _ if controllers.split(',').any(|name| name == "memory") => {
                (root.join("memory"), &["memory.limit_in_bytes"][..])
            }
            _ => return None,
        };
        let folders = Path::new(path.trim_start_matches('/')).ancestors();
        let files = folders.flat_map(|folder| files.iter().map(move |file| folder.join(file)));
        let read = |file| {
            std::fs::read_to_string(root.join(file))
                .ok()?
                .trim()
                .parse()
                .ok()
        };
        files.filter_map(read).min()
    };
    groups.lines().filter_map(limit).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_group_on_the_way_to_the_root_decides() {
        let root = tempfile::tempdir().unwrap();
        for (file, limit) in [
            ("a/memory.max", "500"),
            ("a/b/memory.max", "max"),
            ("a/b/c/memory.max", "900"),
            ("a/other/memory.high", "100"),
            ("memory/memory.limit_in_bytes", "7000"),
            ("memory/job/memory.limit_in_bytes", "300"),
        ] {
            let path = root.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, format!("{limit}\n")).unwrap();
        }
        for (groups, expected) in [
            ("0::/a/b/c", Some(500)),
            ("0::/a/other", Some(100)),
            ("0::/", None),
            ("5:cpu:/a\n4:memory:/job/step\n0::/", Some(300)),
            ("4:cpu,memory:/docker/unseen", Some(7000)),
        ] {
            assert_eq!(memory_limit(groups, root.path()), expected, "{groups}");
        }
    }
}
