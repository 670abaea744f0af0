//! Folds names that a program formats by the thousand, such as `request 1`, `request 2` and so on,
//! into one, `request {id}`.

use std::hash::{BuildHasher, Hash, Hasher};

use nvtx_trace::{FastMap, FastSet};

use super::names::{PLACEHOLDER, without_suffixes};

/// Names are folded when a group has more than this many.
pub const FOLD_LIMIT: usize = 1000;

/// Whether an analysis folds names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Naming {
    /// For people, and for findings.
    #[default]
    Folded,
    /// For programs, which may rely on a row for each name.
    EachName,
    /// Not even PyTorch's and XLA's suffixes are dropped, so that an event can be found by its own name.
    Verbatim,
}

impl Naming {
    /// What a name is in a table, unless it is folded.
    pub(super) fn apply(self, name: &str) -> &str {
        if self == Self::Verbatim { name } else { without_suffixes(name) }
    }
}

/// Where a name comes from. Names can fold together only if they have the same origin.
pub(super) struct Origin<T> {
    pub place: T,
    /// The place is one line of source, so all of its names belong together. Otherwise only those
    /// that differ in nothing but numbers do.
    pub is_one_line: bool,
}

/// The outcome of [`fold`].
#[derive(Debug, Default)]
pub(super) struct Folds {
    /// The name of each fold.
    pub names: Vec<String>,
    /// For each input, its index in `names`, if it was folded. Empty if none was.
    folds: Vec<Option<u32>>,
}

impl Folds {
    /// The fold of the input at this index.
    pub(super) fn of(&self, input: usize) -> Option<usize> {
        Some((*self.folds.get(input)?)? as usize)
    }
}

pub(super) fn fold<'a, T: Hash>(
    inputs: impl ExactSizeIterator<Item = (Origin<T>, &'a str)> + Clone,
    naming: Naming,
) -> Folds {
    if naming != Naming::Folded || inputs.len() <= FOLD_LIMIT {
        return Folds::default();
    }
    // A group is known by a 64-bit hash, which takes less memory than its key where nothing folds.
    let mut sizes: FastMap<u64, usize> = FastMap::default();
    let hasher = sizes.hasher().clone();
    let inputs = inputs.map(|(origin, name)| (group(hasher.build_hasher(), &origin, name), name));
    inputs.clone().for_each(|(group, _)| *sizes.entry(group).or_default() += 1);
    sizes.retain(|_, size| *size > FOLD_LIMIT);

    // Inputs may repeat a name, so a large group is folded only if it has enough distinct ones.
    let mut patterns: FastMap<u64, Pattern> = FastMap::default();
    for (group, name) in inputs.clone().filter(|(group, _)| sizes.contains_key(group)) {
        patterns.entry(group).or_insert_with(|| Pattern::new(name)).add(name);
    }
    patterns.retain(|_, pattern| pattern.distinct.len() > FOLD_LIMIT);
    if patterns.is_empty() {
        return Folds::default();
    }
    let mut names = Vec::new();
    let folds = inputs.map(|(group, _)| {
        let pattern = patterns.get_mut(&group)?;
        if pattern.fold.is_none() {
            pattern.fold = Some(names.len() as u32);
            names.push(pattern.name());
        }
        pattern.fold
    });
    Folds { folds: folds.collect(), names }
}

fn group<T: Hash>(mut hasher: impl Hasher, origin: &Origin<T>, name: &str) -> u64 {
    origin.place.hash(&mut hasher);
    if !origin.is_one_line {
        tokens(name).for_each(|token| (!is_number(token)).then_some(token).hash(&mut hasher));
    }
    hasher.finish()
}

/// Cuts a name into numbers, decimal or `0x…`, and the text between them.
fn tokens(mut name: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let run =
            |from: usize, fits: fn(&u8) -> bool| from + name.bytes().skip(from).take_while(fits).count();
        let len = match name.as_bytes() {
            [] => return None,
            [b'0', b'x', ..] => run(2, u8::is_ascii_hexdigit),
            [b'0'..=b'9', ..] => run(0, u8::is_ascii_digit),
            _ => run(0, |byte| !byte.is_ascii_digit()),
        };
        let token;
        (token, name) = name.split_at(len);
        Some(token)
    })
}

/// The name as a fold of it would have it, with each number replaced.
pub(crate) fn without_numbers(name: &str) -> String {
    tokens(name).map(|token| if is_number(token) { PLACEHOLDER } else { token }).collect()
}

fn is_number(token: &str) -> bool {
    token.starts_with(|c: char| c.is_ascii_digit())
}

/// What the names of one group have in common.
struct Pattern<'a> {
    /// The tokens of the first name, each with whether another name has a different number there. None
    /// once a name differs in more than numbers.
    tokens: Option<Vec<(&'a str, bool)>>,
    /// What every name starts with, and what every name ends with.
    prefix: &'a str,
    suffix: &'a str,
    /// Enough of the names to tell whether they pass the limit.
    distinct: FastSet<&'a str>,
    fold: Option<u32>,
}

impl<'a> Pattern<'a> {
    fn new(name: &'a str) -> Self {
        let tokens = Some(tokens(name).map(|token| (token, false)).collect());
        Self { tokens, prefix: name, suffix: name, distinct: FastSet::default(), fold: None }
    }

    fn add(&mut self, name: &'a str) {
        if self.distinct.len() <= FOLD_LIMIT {
            self.distinct.insert(name);
        }
        if !name.starts_with(self.prefix) {
            self.prefix = &self.prefix[..common_len(self.prefix.chars(), name.chars())];
        }
        if !name.ends_with(self.suffix) {
            self.suffix =
                &self.suffix[self.suffix.len() - common_len(self.suffix.chars().rev(), name.chars().rev())..];
        }
        if self.tokens.as_mut().is_some_and(|known| !mark_varying_numbers(known, name)) {
            self.tokens = None;
        }
    }

    fn name(&self) -> String {
        match &self.tokens {
            Some(tokens) => {
                tokens.iter().map(|&(token, varies)| if varies { PLACEHOLDER } else { token }).collect()
            }
            None => {
                let is_digit = |c: char| c.is_ascii_digit();
                [
                    self.prefix.trim_end_matches(is_digit),
                    PLACEHOLDER,
                    self.suffix.trim_start_matches(is_digit),
                ]
                .concat()
            }
        }
    }
}

/// The bytes of the characters that both begin with.
fn common_len(a: impl Iterator<Item = char>, b: impl Iterator<Item = char>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()
}

/// Returns false if `name` differs from the known tokens in more than numbers.
fn mark_varying_numbers(known: &mut [(&str, bool)], name: &str) -> bool {
    let mut own = tokens(name);
    for (token, varies) in known {
        match own.next() {
            Some(same) if same == *token => {}
            Some(other) if is_number(other) && is_number(token) => *varies = true,
            _ => return false,
        }
    }
    own.next().is_none()
}
