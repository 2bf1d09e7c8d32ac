//! Time zones, from the bundled database and never from the machine.

use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone, TimeZoneDatabase};

use super::input::whole_offset;
use super::{FIRST_DAY, LAST_DAY, SECONDS_PER_DAY, is_valid_second, whole_seconds};
use crate::civil::DAYS_IN_400_YEARS;

#[derive(Clone, Debug)]
pub struct Zone(Rules);

#[derive(Clone, Debug)]
enum Rules {
    /// Seconds east of UTC.
    Fixed(i64),
    Database(TimeZone),
}

impl Zone {
    pub const fn utc() -> Zone {
        Zone(Rules::Fixed(0))
    }

    /// A name from the database in any letter case, or an offset such as `+05:30`.
    pub fn named(name: &str) -> Option<Zone> {
        if name.eq_ignore_ascii_case("UTC") {
            return Some(Zone::utc());
        }
        if let Some(offset) = whole_offset(name) {
            return Some(Zone(Rules::Fixed(offset)));
        }
        let zone = TimeZoneDatabase::bundled()
            .get(name)
            .ok()
            .filter(|zone| !zone.is_unknown())?;
        Some(Zone(Rules::Database(zone)))
    }

    /// Every name in the database, sorted.
    pub fn names() -> Vec<String> {
        let mut names: Vec<_> = TimeZoneDatabase::bundled()
            .available()
            .map(|name| name.as_str().to_owned())
            .collect();
        names.sort_unstable();
        names
    }

    /// How far local time is ahead of UTC at an instant.
    #[inline]
    pub fn offset_seconds(&self, ticks: i64, per_second: i64) -> i64 {
        match &self.0 {
            Rules::Fixed(offset) => *offset,
            Rules::Database(zone) => zone
                .to_offset(stand_in(whole_seconds(ticks, per_second)))
                .seconds()
                .into(),
        }
    }

    /// The instant of a local time: the earlier if it is repeated, and later by the gap if it is
    /// skipped. `None` outside the years 1 to 9999.
    #[inline]
    pub fn to_utc(&self, local_ticks: i64, per_second: i64) -> Option<i64> {
        let offset = match &self.0 {
            Rules::Fixed(offset) => *offset,
            Rules::Database(zone) => {
                let local =
                    Offset::UTC.to_datetime(stand_in(whole_seconds(local_ticks, per_second)));
                let (AmbiguousOffset::Unambiguous { offset }
                | AmbiguousOffset::Gap { before: offset, .. }
                | AmbiguousOffset::Fold { before: offset, .. }) =
                    zone.to_ambiguous_timestamp(local).offset();
                offset.seconds().into()
            }
        };
        let ticks = local_ticks.checked_sub(offset.checked_mul(per_second)?)?;
        is_valid_second(whole_seconds(ticks, per_second)).then_some(ticks)
    }

    /// Whether its offset never changes.
    pub fn is_fixed(&self) -> bool {
        matches!(self.0, Rules::Fixed(_))
    }

    /// The ticks since the clocks last showed the start of the `period` that holds an instant, or
    /// jumped into that period. Periods are counted from the start of 1970 on the zone's clocks.
    pub fn time_into_period(&self, ticks: i64, period: i64, per_second: i64) -> i64 {
        let period = i128::from(period);
        let per_second = i128::from(per_second);
        // `stand_in` clamps the second, so one that the cast wraps is as harmless as any other.
        let offset_at = |second: i128| self.offset_seconds(second as i64, 1);
        let local = |ticks: i128, offset: i64| ticks + i128::from(offset) * per_second;
        let mut at = i128::from(ticks);
        let mut offset = offset_at(at.div_euclid(per_second));
        let local_start = local(at, offset) - local(at, offset).rem_euclid(period);
        let start = loop {
            let start = local_start - local(0, offset);
            let mut before = start.div_euclid(per_second);
            if offset_at(before) == offset {
                break start;
            }
            // The clocks changed on the way, so bisect for the second at which they did.
            let mut after = at.div_euclid(per_second);
            while after - before > 1 {
                let middle = before.midpoint(after);
                if offset_at(middle) == offset {
                    after = middle;
                } else {
                    before = middle;
                }
            }
            at = after * per_second - 1;
            offset = offset_at(before);
            if !(local_start..local_start + period).contains(&local(at, offset)) {
                break at + 1;
            }
        };
        i64::try_from(i128::from(ticks) - start).unwrap_or(i64::MAX)
    }

    /// Appends a name such as `CEST`. Gives false for a fixed offset that has none.
    pub(super) fn write_abbreviation(&self, seconds: i64, out: &mut String) -> bool {
        match &self.0 {
            Rules::Fixed(0) => out.push_str("UTC"),
            Rules::Fixed(_) => return false,
            Rules::Database(zone) => {
                out.push_str(zone.to_offset_info(stand_in(seconds)).abbreviation())
            }
        }
        true
    }
}

/// An instant with the same offsets as `seconds`, inside jiff's range, which ends before the year
/// 9999 does. That far ahead only a zone's yearly rule applies, and it repeats every 400 years.
fn stand_in(seconds: i64) -> Timestamp {
    const CYCLE: i64 = DAYS_IN_400_YEARS * SECONDS_PER_DAY;
    const END: i64 = (LAST_DAY + 3) * SECONDS_PER_DAY;
    let seconds = seconds.clamp((FIRST_DAY - 2) * SECONDS_PER_DAY, END);
    Timestamp::from_second(if seconds > END - CYCLE {
        seconds - CYCLE
    } else {
        seconds
    })
    .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::civil::days_from_civil;

    const MICROS: i64 = 1_000_000;

    fn at(year: i64, month: i64, day: i64, minutes: i64) -> i64 {
        (days_from_civil(year, month, day) * SECONDS_PER_DAY + minutes * 60) * MICROS
    }

    #[test]
    fn skipped_times_move_forward_and_repeated_ones_take_the_earlier() {
        let berlin = Zone::named("Europe/Berlin").unwrap();
        assert_eq!(
            berlin.to_utc(at(2025, 3, 30, 150), MICROS),
            Some(at(2025, 3, 30, 90))
        );
        assert_eq!(
            berlin.to_utc(at(2025, 10, 26, 150), MICROS),
            Some(at(2025, 10, 26, 30))
        );
        let change = at(2025, 10, 26, 60) * 1_000;
        assert_eq!(
            [change - 1, change].map(|ticks| berlin.offset_seconds(ticks, 1_000_000_000)),
            [7_200, 3_600]
        );
    }

    #[test]
    fn a_period_begins_where_a_walk_back_by_minutes_leaves_it() {
        let changes = [
            ("America/New_York", at(2025, 3, 9, 0)),
            ("America/New_York", at(2025, 11, 2, 0)),
            ("Europe/Paris", at(2025, 3, 30, 0)),
            ("Europe/Paris", at(2025, 10, 26, 0)),
            ("Australia/Lord_Howe", at(2025, 4, 5, 0)),
            ("Australia/Lord_Howe", at(2025, 10, 4, 0)),
            ("America/Havana", at(2025, 11, 2, 0)),
            ("Pacific/Apia", at(2011, 12, 30, 0)),
        ];
        for (name, day) in changes {
            let zone = Zone::named(name).unwrap();
            let local = |second: i64| second + zone.offset_seconds(second, 1);
            for period in [15, 45, 60, 120, 360, 720, 2160].map(|minutes| minutes * 60) {
                for second in (day / MICROS..).step_by(25 * 60).take(80) {
                    let mut start = second;
                    while local(start) % period != 0
                        && local(start - 60) / period == local(second) / period
                    {
                        start -= 60;
                    }
                    let found = zone.time_into_period(second * MICROS + 1, period * MICROS, MICROS);
                    assert_eq!(
                        found,
                        (second - start) * MICROS + 1,
                        "{name} {period} {second}"
                    );
                }
            }
            for ticks in [i64::MIN, i64::MAX] {
                assert!(zone.time_into_period(ticks, i64::MAX, 1) >= 0);
            }
        }
    }

    #[test]
    fn the_first_and_last_days_have_offsets() {
        let sydney = Zone::named("Australia/Sydney").unwrap();
        let last = at(10_000, 1, 1, 0) - 1;
        assert_eq!(
            [last, at(9999, 7, 1, 0)].map(|ticks| sydney.offset_seconds(ticks, MICROS)),
            [39_600, 36_000]
        );
        assert_eq!(sydney.to_utc(last + 39_600 * MICROS, MICROS), Some(last));
        assert_eq!(sydney.offset_seconds(at(1, 1, 1, 0), MICROS), 36_292);
        assert_eq!(
            [at(1, 1, 1, 0), i64::MIN, i64::MAX].map(|ticks| sydney.to_utc(ticks, MICROS)),
            [None; 3]
        );
    }

    #[test]
    fn names_and_offsets() {
        let offset = |name| Zone::named(name).map(|zone| zone.offset_seconds(0, MICROS));
        assert_eq!(
            ["UTC", "+05:30", "-0800", "asia/tokyo"].map(offset),
            [0, 19_800, -28_800, 32_400].map(Some)
        );
        assert_eq!(
            ["", "Mars/Base", "+25:00", "+05:30x", "Etc/Unknown"].map(offset),
            [None; 5]
        );
        assert!(Zone::names().iter().any(|name| name == "Europe/Paris"));
    }
}
