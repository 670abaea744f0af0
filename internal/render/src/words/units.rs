//! Numbers as people read them.

/// Three significant digits and the largest unit that is at least 1.
fn scaled(mut value: f64, base: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        (value, unit) = (value / base, unit + 1);
    }
    let decimals = if unit == 0 { 0 } else { usize::from(value < 99.95) + usize::from(value < 9.995) };
    format!("{value:.decimals$} {}", units[unit])
}

pub(crate) fn time(ns: u64) -> String {
    scaled(ns as f64, 1000.0, &["ns", "µs", "ms", "s"])
}

pub(crate) fn bytes(count: u64) -> String {
    scaled(count as f64, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB"])
}

pub(crate) fn rate(bytes_per_ns: f64) -> String {
    scaled(bytes_per_ns * 1e6, 1000.0, &["kB/s", "MB/s", "GB/s", "TB/s"])
}

/// An instant, to the nanosecond.
pub(crate) fn instant(ns: u64) -> String {
    format!("{}.{:06} ms", count(ns / 1_000_000), ns % 1_000_000)
}

pub(crate) fn count(number: u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", count(thousands), number % 1000),
    }
}

/// "1 gap", "2 gaps".
pub(crate) fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// Never rounds to all or to nothing.
pub(crate) fn percent(part: u64, whole: u64) -> String {
    match (part as f64 * 100.0 / whole.max(1) as f64).round() {
        0.0 if part > 0 => "<1%".to_owned(),
        100.0 if part < whole => ">99%".to_owned(),
        share => format!("{share}%"),
    }
}

/// A payload or a counter's value.
pub(crate) fn number(value: f64) -> String {
    match value.abs() {
        size if size < 1e15 && size.fract() == 0.0 => {
            format!("{}{}", if value < 0.0 { "-" } else { "" }, count(size as u64))
        }
        0.001..1e9 => format!("{value:.4}").trim_end_matches('0').trim_end_matches('.').to_owned(),
        _ => format!("{value:.3e}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_carries_into_the_next_unit() {
        let times = [0, 999, 1000, 9_996, 29_536, 999_499, 999_500, 4_000_000_000_000].map(time);
        assert_eq!(times, ["0 ns", "999 ns", "1.00 µs", "10.0 µs", "29.5 µs", "999 µs", "1.00 ms", "4000 s"]);
        assert_eq!([512, 32 << 10, 3 << 29].map(bytes), ["512 B", "32.0 KiB", "1.50 GiB"]);
        assert_eq!([0.0168, 10.2].map(rate), ["16.8 MB/s", "10.2 GB/s"]);
        assert_eq!([0, 1, 999, 1000].map(|part| percent(part, 1000)), ["0%", "<1%", ">99%", "100%"]);
        assert_eq!(
            [-1_234_567.0, 0.25, 1e-9, f64::NAN].map(number),
            ["-1,234,567", "0.25", "1.000e-9", "NaN"]
        );
    }
}
