//! Reads the values of options: counts, times, sizes, percentages and factors.

use std::str::FromStr;
use std::time::Duration;

use nvtx_record::Trigger;

/// A number, or `all`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Limit(pub(crate) usize);

impl Limit {
    pub(crate) fn finite(self) -> Option<usize> {
        (self.0 != usize::MAX).then_some(self.0)
    }
}

impl FromStr for Limit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text == "all" {
            Ok(Self(usize::MAX))
        } else {
            text.parse().map(Self).or(Err("expected a number or `all`"))
        }
    }
}

/// A bare number is seconds.
pub(crate) fn time(text: &str) -> Result<Duration, &'static str> {
    let units = [
        ("ns", 1.0),
        ("us", 1e3),
        ("µs", 1e3),
        ("ms", 1e6),
        ("s", 1e9),
        ("", 1e9),
        ("m", 6e10),
        ("min", 6e10),
        ("h", 3.6e12),
    ];
    let ns = quantity(text, &units).ok_or("expected a time such as 2s, 1.5ms or 200us")?;
    Ok(Duration::from_nanos(ns.round() as u64))
}

pub(crate) fn positive_time(text: &str) -> Result<Duration, &'static str> {
    Some(time(text)?).filter(|time| !time.is_zero()).ok_or("expected a time of more than 0")
}

/// `RANGE>TIME`. The name may have `>` in it too.
pub(crate) fn trigger(text: &str) -> Result<Trigger, &'static str> {
    let (range, limit) = text.rsplit_once('>').filter(|(range, _)| !range.trim().is_empty()).ok_or(
        "expected a range and a time, in quotes that keep the shell from the `>`, such as 'request>20ms'",
    )?;
    Ok(Trigger { range: range.trim().to_owned(), limit: positive_time(limit.trim())? })
}

/// Bytes, with units that are powers of 1024.
pub(crate) fn size(text: &str) -> Result<u64, &'static str> {
    let text = text.to_uppercase();
    let units = [("", 0), ("K", 10), ("M", 20), ("G", 30), ("T", 40)]
        .map(|(unit, bits)| (unit, (1u64 << bits) as f64));
    let bytes = quantity(text.strip_suffix("IB").or(text.strip_suffix('B')).unwrap_or(&text), &units);
    bytes.filter(|&bytes| bytes >= 1.0).map(|bytes| bytes as u64).ok_or("expected a size such as 500M or 8G")
}

/// The sign is required, since 0.05 could mean either.
pub(crate) fn percent(text: &str) -> Result<f64, &'static str> {
    quantity(text, &[("%", 1.0)]).ok_or("expected a percentage such as 5%")
}

/// `NAME=FACTOR`. The name may have `=` in it too.
pub(crate) fn scaling(text: &str) -> Result<(String, f64), &'static str> {
    let (name, factor) = text
        .rsplit_once('=')
        .filter(|(name, _)| !name.is_empty())
        .ok_or("expected a name and a factor, such as attention=0.5")?;
    match factor.trim().parse::<f64>() {
        Ok(factor) if factor.is_finite() && factor >= 0.0 => Ok((name.to_owned(), factor)),
        _ => Err("the factor must be a finite number of 0 or more: 0 removes the time, and 0.5 halves it"),
    }
}

fn quantity(text: &str, units: &[(&str, f64)]) -> Option<f64> {
    let (number, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let (_, scale) = units.iter().find(|(name, _)| *name == unit.trim_start())?;
    Some(number.parse::<f64>().ok()? * scale).filter(|&value| value < i64::MAX as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_scale() {
        assert_eq!(["1.5ms", "1500 µs", "0.0015"].map(time), [Ok(Duration::from_micros(1500)); 3]);
        assert_eq!(["2M", "2MiB", "2048kb", "2097152"].map(size), [Ok(2 << 20); 4]);
        assert_eq!(percent("2.5%"), Ok(2.5));
    }

    #[test]
    fn a_factor_follows_the_last_equals_sign() {
        assert_eq!(scaling("copy<N=4>, seq = 2=0.5"), Ok(("copy<N=4>, seq = 2".to_owned(), 0.5)));
        assert_eq!(scaling("operator==1e-1"), Ok(("operator=".to_owned(), 0.1)));
        for text in ["k", "=1", "k=", "k=-1", "k=NaN", "k=inf", "k=1e999", "k=50%", "k=half"] {
            assert!(scaling(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_limit_follows_the_last_greater_than_sign() {
        let limit = Duration::from_millis(20);
        assert_eq!(trigger("decode<f32> > 20 ms"), Ok(Trigger { range: "decode<f32>".to_owned(), limit }));
        for text in
            ["request", ">20ms", "request>", "request>0", "request<20ms", "request>=20ms", "decode<f32>"]
        {
            assert!(trigger(text).is_err(), "{text}");
        }
    }

    #[test]
    fn nonsense_is_refused() {
        for text in ["", "-1", "NaN", "inf", "1e9", "1..2", "s", "5 parsecs", "99999999999999999999999"] {
            assert!(time(text).is_err() && size(text).is_err() && percent(text).is_err(), "{text}");
        }
        assert!(percent("0.05").is_err() && size("0").is_err());
    }
}
