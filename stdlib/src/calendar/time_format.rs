//! A strftime format, checked once and then used for every row.

use super::Zone;
use super::directive::{Directive, compile};

#[derive(Clone, Debug)]
pub struct TimeFormat {
    directives: Vec<Directive>,
}

impl TimeFormat {
    pub fn new(format: &str) -> Result<TimeFormat, String> {
        let mut directives = Vec::new();
        compile(format, &mut directives)?;
        Ok(TimeFormat { directives })
    }

    /// The most bytes that [`TimeFormat::format`] appends.
    pub fn longest(&self) -> u64 {
        self.directives
            .iter()
            .map(|directive| directive.longest() as u64)
            .sum()
    }

    /// Microseconds from 1970; finer digits are dropped. What the format lacks is taken from
    /// 1970-01-01 00:00:00, and `zone` applies only if the text has no offset.
    pub fn parse(&self, text: &str, zone: &Zone) -> Option<i64> {
        super::read::read(&self.directives, text, zone)
    }

    /// Appends the local time in `zone`. Gives false, and appends nothing, outside the years 1 to 9999.
    pub fn format(&self, ticks: i64, per_second: i64, zone: &Zone, out: &mut String) -> bool {
        super::write::write(&self.directives, ticks, per_second, zone, out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::calendar::{FIRST_DAY, LAST_DAY};
    use crate::test_random::Random;

    const MICROS: i64 = 1_000_000;
    const DAY: i64 = 86_400 * MICROS;

    fn written(format: &str, ticks: i64, zone: &Zone) -> String {
        let format = TimeFormat::new(format).unwrap();
        let mut out = String::new();
        assert!(format.format(ticks, MICROS, zone, &mut out));
        assert!(out.len() as u64 <= format.longest(), "{out}");
        out
    }

    fn read(format: &str, text: &str) -> Option<String> {
        let ticks = TimeFormat::new(format)
            .unwrap()
            .parse(text, &Zone::named("Europe/Paris").unwrap())?;
        Some(written("%F %T%.f", ticks, &Zone::utc()))
    }

    #[test]
    fn writing_agrees_with_jiff_and_reads_back() {
        const FIELDS: &str = "%Y %y %m %d %e %j %H %I %k %M %S %p %P %a %A %b %B %u %w %G %V %U %W %-d %.3f %6f %s %%";
        let zone = Zone::named("America/New_York").unwrap();
        let mut random = Random(4);
        for _ in 0..3_000 {
            let ticks = random.below(40_000 * DAY as u64) as i64;
            let timestamp = jiff::Timestamp::from_microsecond(ticks).unwrap();
            assert_eq!(
                written(FIELDS, ticks, &Zone::utc()),
                timestamp.strftime(FIELDS).to_string()
            );
            let ticks = FIRST_DAY * DAY
                + 9 * DAY
                + random.below(((LAST_DAY - FIRST_DAY - 9) * DAY) as u64) as i64;
            for date in [
                "%F",
                "%Y%j",
                "%G-W%V-%u",
                "%Y %U %w",
                "%Y %W %a",
                "%e %B %C%y",
            ] {
                let format = format!("{date} %I:%M:%S%.f %p %z %Z");
                let text = written(&format, ticks, &zone);
                assert_eq!(
                    TimeFormat::new(&format).unwrap().parse(&text, &Zone::utc()),
                    Some(ticks),
                    "{text}"
                );
            }
        }
    }

    #[test]
    fn reading_fills_in_what_is_missing() {
        for (format, text, utc) in [
            (
                "%Y%m%d %H:%M:%S%.f",
                "20160525 13:30:00.023",
                "2016-05-25 11:30:00.023",
            ),
            ("%F %T%.f", "2016-05-25 13:30:00", "2016-05-25 11:30:00"),
            ("%Y", "2020", "2019-12-31 23:00:00"),
            ("%b %y %Z", "feb 69 UTC", "1969-02-01 00:00:00"),
            ("%d/%m/%Y %H%z", "1/2/2020 3-05:30", "2020-02-01 08:30:00"),
            (
                "%+",
                "9999-12-31T23:59:59.999999999Z",
                "9999-12-31 23:59:59.999999",
            ),
            ("%s", "-1", "1969-12-31 23:59:59"),
        ] {
            assert_eq!(read(format, text).as_deref(), Some(utc));
        }
    }

    #[test]
    fn what_is_no_time_is_refused() {
        for text in [
            "",
            "2023-02-29",
            "2023-13-01",
            "23-01-01",
            "2023-01-01x",
            "0001-01-01",
            "２０２３-01-01",
        ] {
            assert_eq!(read("%F", text), None, "{text}");
        }
        for format in ["%", "%Q", "%é", "%.0f", "%:Y"] {
            assert!(TimeFormat::new(format).is_err(), "{format}");
        }
        assert!(!TimeFormat::new("%F").unwrap().format(
            i64::MIN,
            MICROS,
            &Zone::utc(),
            &mut String::new()
        ));
    }

    #[test]
    fn the_ends_of_time_are_written_in_every_zone() {
        let last = (LAST_DAY + 1) * DAY - 1;
        assert_eq!(
            written("%F %Z", last, &Zone::named("Asia/Tokyo").unwrap()),
            "10000-01-01 JST"
        );
        assert_eq!(
            written("%F %Z", FIRST_DAY * DAY, &Zone::named("-01:00").unwrap()),
            "0000-12-31 -01:00"
        );
        for name in Zone::names() {
            assert!(!written("%Z", last, &Zone::named(&name).unwrap()).is_empty());
        }
    }
}
