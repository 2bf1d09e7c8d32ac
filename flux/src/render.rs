//! The one renderer of diagnostics.

use ariadne::{Color, Config, IndexType, Label, Report, ReportKind};
use flux_ir::{Diagnostic, Span};
use flux_typeck::SourceFile;

/// Source that is wider or longer than this is pointed at, not shown.
const MAX_SHOWN_BYTES: usize = 2000;

pub fn render(diagnostic: &Diagnostic, files: &[SourceFile], colour: bool) -> String {
    let (kind, tint) = if diagnostic.code.is_warning() {
        (ReportKind::Warning, Color::Yellow)
    } else {
        (ReportKind::Error, Color::Red)
    };
    let message = printable(&diagnostic.message);
    let help = diagnostic.help.as_deref().map(printable);
    let place = |span: &Span| {
        (
            files[span.file as usize].name.clone(),
            span.start as usize..span.end as usize,
        )
    };
    let primary = diagnostic.labels.first().map(|(span, _)| span);
    let Some(primary) = primary.filter(|span| can_show(&files[span.file as usize].text, span))
    else {
        let at = primary.map(|span| {
            format!(
                "  at {}\n",
                line_and_column(&files[span.file as usize], span)
            )
        });
        let help = help.map(|help| format!("  Help: {help}\n"));
        return format!(
            "[{}] {kind}: {message}\n{}{}",
            diagnostic.code,
            at.unwrap_or_default(),
            help.unwrap_or_default()
        );
    };
    let config = Config::new()
        .with_color(colour)
        .with_index_type(IndexType::Byte);
    let mut report = Report::build(kind, place(primary))
        .with_config(config)
        .with_code(diagnostic.code)
        .with_message(message);
    let mut labels: Vec<_> = diagnostic
        .labels
        .iter()
        .filter(|(span, _)| can_show(&files[span.file as usize].text, span))
        .collect();
    labels.sort_by_key(|(span, _)| (span.file != primary.file, span.file, span.start));
    for (span, text) in labels {
        let label =
            Label::new(place(span)).with_color(if span == primary { tint } else { Color::Cyan });
        report.add_label(label.with_message(if text.is_empty() { "here" } else { text }));
    }
    help.into_iter().for_each(|help| report.add_help(help));
    let shown = files.iter().enumerate().filter(|(file, _)| {
        diagnostic
            .labels
            .iter()
            .any(|(span, _)| span.file as usize == *file)
    });
    let mut out = Vec::new();
    let written = report.finish().write(
        ariadne::sources(shown.map(|(_, file)| (file.name.clone(), &file.text))),
        &mut out,
    );
    written.expect("writing to a vector cannot fail");
    String::from_utf8_lossy(&out)
        .lines()
        .map(|line| line.trim_end().to_owned() + "\n")
        .collect()
}

fn can_show(text: &str, span: &Span) -> bool {
    let (Some(before), Some(after)) = (
        text.get(..span.start as usize),
        text.get(span.end as usize..),
    ) else {
        return false;
    };
    let lines = before.rfind('\n').map_or(0, |at| at + 1)
        ..span.end as usize + after.find('\n').unwrap_or(after.len());
    !lines.is_empty() && lines.len() <= MAX_SHOWN_BYTES
}

fn line_and_column(file: &SourceFile, span: &Span) -> String {
    let before = file.text.get(..span.start as usize).unwrap_or_default();
    let line_start = before.rfind('\n').map_or(0, |at| at + 1);
    format!(
        "{}:{}:{}",
        file.name,
        before.matches('\n').count() + 1,
        before[line_start..].chars().count() + 1
    )
}

/// A message may quote a file, whose control characters must not drive the terminal.
fn printable(text: &str) -> String {
    text.chars()
        .map(|c| {
            if c.is_control() && c != '\n' {
                c.escape_default().to_string()
            } else {
                c.to_string()
            }
        })
        .collect()
}
