//! `fluxc lake`, and `--workspace`.

use crate::Desk;

fn create(name: &str) -> String {
    format!(
        "CREATE NODE LABEL {name} VIRTUAL FROM PARTITION 'lake://sales/{{year}}' COMPUTE total = amount * `Unit Price`"
    )
}

fn with_lake() -> Desk {
    let desk = Desk::new();
    desk.write("data/sales/_SUCCESS", "");
    assert_eq!(
        desk.run(&[
            "run",
            "-e",
            r#"read("sales.csv")"#,
            "-o",
            "data/sales/2026.parquet"
        ])
        .status,
        0
    );
    desk
}

#[test]
fn statements_take_the_flags_and_statuses_of_run() {
    let desk = with_lake();
    let created = desk.run(&["lake", "ws", &create("Sale"), "--lake", "data"]);
    assert!(
        created.status == 0 && created.out.is_empty() && created.err.starts_with("created Sale"),
        "{created:?}"
    );

    let query = "MATCH (s:Sale) WHERE s.city = $city RETURN s.year, sum(s.total) AS total";
    let ran = desk.run(&[
        "lake",
        "ws",
        query,
        "--set",
        "city=Oslo",
        "-o",
        "out.json",
        "--stats",
        "stats.json",
    ]);
    assert_eq!(
        (
            ran.status,
            desk.read("out.json").contains("22.0"),
            desk.read("stats.json").contains("files_read")
        ),
        (0, true, true)
    );
    assert_eq!(
        desk.run(&[
            "run",
            "--workspace",
            "ws",
            "-e",
            r#"label("Sale").total.sum()"#,
            "--format",
            "json"
        ])
        .out,
        "32.0\n"
    );

    assert_eq!(desk.run(&["lake", "ws", query]).status, 1);
    assert_eq!(
        desk.run(&["lake", "ws", "DESCRIBE Sale", "--lake", "."])
            .status,
        1
    );
    assert_eq!(desk.run(&["lake", "ws"]).status, 2);
    assert_eq!(
        desk.run(&["lake", "ws", "MATCH (s:Sale) RETURN 1 / (s.amount - 4)"])
            .status,
        3
    );
}

#[test]
fn racing_processes_lose_no_acknowledged_label() {
    let desk = &with_lake();
    let acknowledged: usize = std::thread::scope(|scope| {
        let succeeds = |name: &String| {
            desk.run(&["lake", "ws", &create(name), "--lake", "data"])
                .status
                == 0
        };
        let write = |own| {
            scope.spawn(move || {
                (0..8)
                    .flat_map(|n| [format!("{own}{n}"), format!("Shared{n}")])
                    .filter(succeeds)
                    .count()
            })
        };
        ["A", "B"]
            .map(write)
            .into_iter()
            .map(|writer| writer.join().unwrap())
            .sum()
    });
    assert_eq!(
        (
            acknowledged,
            desk.run(&["lake", "ws", "SHOW LABELS"]).out.lines().count() - 1
        ),
        (24, 24)
    );
}
