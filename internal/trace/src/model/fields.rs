//! The members of a [`Payload::Fields`]: joining two sets of them, and finding a number among them.

use std::iter;

use super::Payload;
use crate::intern::Strings;

/// The key of a number that a range had at one end, while it had fields at the other.
const PAYLOAD_KEY: &str = "\"payload\"";

impl Payload {
    /// What a range carries that opened with `self` and ended with `last`. A number replaces a number. Otherwise
    /// the result has the fields of both, with a number as the field `payload`, and `last` wins where they share a name.
    #[inline(never)]
    pub(crate) fn followed_by(self, last: Self, strings: &mut Strings) -> Self {
        if !matches!((self, last), (Self::Fields(_), _) | (_, Self::Fields(_))) {
            return last;
        }
        let [first_object, last_object] = [self, last].map(|payload| payload.to_object(strings));
        let mut joined: Vec<_> = members(&first_object).collect();
        let opening = joined.len();
        for (key, value) in members(&last_object) {
            match joined[..opening].iter_mut().find(|member| member.0 == key) {
                Some(member) => member.1 = value,
                None => joined.push((key, value)),
            }
        }
        let joined: Vec<_> = joined.iter().map(|(key, value)| format!("{key}:{value}")).collect();
        Self::Fields(strings.intern(&format!("{{{}}}", joined.join(","))))
    }

    /// The number that was given as a payload: this one, or the field `payload` that it became.
    pub fn number(self, strings: &Strings) -> Option<Self> {
        let Self::Fields(json) = self else { return Some(self) };
        let json = Some(&strings[json]).filter(|json| json.contains(PAYLOAD_KEY))?;
        let (_, value) = members(json).find(|&(key, _)| key == PAYLOAD_KEY)?;
        let whole = value.parse().map(Self::Unsigned).or_else(|_| value.parse().map(Self::Signed));
        whole.or_else(|_| value.parse().map(Self::Float)).ok()
    }

    fn to_object(self, strings: &Strings) -> String {
        match self {
            Self::Fields(_) => self.to_text(strings),
            Self::Float(value) if !value.is_finite() => format!("{{{PAYLOAD_KEY}:null}}"),
            _ => format!("{{{PAYLOAD_KEY}:{}}}", self.to_text(strings)),
        }
    }
}

/// Each key of a JSON object, in its quotes, with the text of its value. It stops at whatever is not JSON.
fn members(object: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut rest = object.trim_start().strip_prefix('{').unwrap_or_default();
    iter::from_fn(move || Some((take_until(&mut rest, b":")?, take_until(&mut rest, b",}")?)))
}

/// Takes the text before the first of `ends` that is outside strings and brackets, and skips that.
fn take_until<'a>(rest: &mut &'a str, ends: &[u8]) -> Option<&'a str> {
    let (mut depth, mut in_string, mut is_escaped) = (0_usize, false, false);
    for (at, byte) in rest.bytes().enumerate() {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => in_string = !in_string,
            _ if in_string => {}
            _ if depth == 0 && ends.contains(&byte) => {
                let taken = rest[..at].trim();
                *rest = &rest[at + 1..];
                return Some(taken);
            }
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.checked_sub(1)?,
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_number_replaces_a_number_and_joins_fields() {
        let mut strings = Strings::default();
        let fields = Payload::Fields(strings.intern(r#"{"ok":true}"#));
        for (first, last, text, number) in [
            (Payload::Unsigned(1), Payload::Signed(-2), "-2", Some(Payload::Signed(-2))),
            (
                Payload::Unsigned(u64::MAX),
                fields,
                r#"{"payload":18446744073709551615,"ok":true}"#,
                Some(Payload::Unsigned(u64::MAX)),
            ),
            (fields, Payload::Signed(-2), r#"{"ok":true,"payload":-2}"#, Some(Payload::Signed(-2))),
            (fields, Payload::Float(2.0), r#"{"ok":true,"payload":2.0}"#, Some(Payload::Float(2.0))),
            (fields, Payload::Float(f64::NAN), r#"{"ok":true,"payload":null}"#, None),
            (fields, fields, r#"{"ok":true}"#, None),
        ] {
            let joined = first.followed_by(last, &mut strings);
            assert_eq!((&*joined.to_text(&strings), joined.number(&strings)), (text, number));
        }
        let nested = Payload::Fields(strings.intern(r#"{"a":{"payload":1},"b":["payload"]}"#));
        assert_eq!(nested.number(&strings), None);
    }

    /// Members with distinct keys, whose texts are full of JSON's own punctuation.
    fn object() -> impl Strategy<Value = Vec<(String, String)>> {
        let text = || r#"[\[\]{}:,"\\é]{0,4}"#.prop_map(|text| format!("{text:?}"));
        let list = prop::collection::vec(text(), 0..3).prop_map(|items| format!("[[{}],1]", items.join(",")));
        let key = r#"[a:"]{1,2}"#.prop_map(|key| format!("{key:?}"));
        let value = prop_oneof![text(), list, Just("-1.5".to_owned())];
        prop::collection::btree_map(key, value, 0..5).prop_map(Vec::from_iter)
    }

    fn write(members: &[(String, String)]) -> String {
        let members: Vec<_> = members.iter().map(|(key, value)| format!("{key}:{value}")).collect();
        format!("{{{}}}", members.join(","))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn every_field_is_kept_once_with_its_last_value(first in object(), last in object(), junk in ".{0,12}") {
            let mut strings = Strings::default();
            let [opening, ending, junk] =
                [write(&first), write(&last), format!("{{{junk}")].map(|json| Payload::Fields(strings.intern(&json)));
            let newest = |old: &(String, String)| last.iter().find(|new| new.0 == old.0).unwrap_or(old).clone();
            let added = last.iter().filter(|new| first.iter().all(|old| old.0 != new.0)).cloned();
            let expected: Vec<_> = first.iter().map(newest).chain(added).collect();
            prop_assert_eq!(opening.followed_by(ending, &mut strings).to_text(&strings), write(&expected));
            // Damage at one end does not cost the fields of the other.
            let damaged = opening.followed_by(junk, &mut strings).to_text(&strings);
            prop_assert!(first.iter().all(|(key, _)| damaged.contains(key)));
        }
    }
}
