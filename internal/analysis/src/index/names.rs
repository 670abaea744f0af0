//! What can be told from a range's name alone.

/// Stands for the part of a folded name that varies.
pub(crate) const PLACEHOLDER: &str = "{id}";

/// What PyTorch's `emit_nvtx` appends to an operator's name. It differs in every call.
const SUFFIXES: [&str; 5] = ["seq = ", "stashed seq = ", "op_id = ", "sizes = ", "input_op_ids = "];

/// The numbers that XLA appends to a name, among other values between two `#`. They differ from run to run.
const XLA_NUMBERS: [&str; 4] = ["program_id=", "run_id=", "step_num=", "_r="];

/// `aten::addmm` of `aten::addmm, seq = 7, op_id = 12`, and `XlaPass:#name=dce` of `XlaPass:#name=dce,program_id=7#`.
pub fn without_suffixes(name: &str) -> &str {
    name.strip_suffix('#').and_then(without_xla_numbers).unwrap_or_else(|| without_pytorch_suffixes(name))
}

/// None if the name does not end in one.
fn without_xla_numbers(name: &str) -> Option<&str> {
    fn without_last(name: &str) -> Option<&str> {
        let (rest, value) = name.rsplit_once([',', '#'])?;
        let number = XLA_NUMBERS.iter().find_map(|key| value.strip_prefix(key))?;
        number.parse::<i128>().is_ok().then_some(rest)
    }
    let bare = std::iter::successors(without_last(name), |rest| without_last(rest)).last()?;
    Some(bare.trim_end_matches(':')).filter(|bare| !bare.is_empty())
}

fn without_pytorch_suffixes(name: &str) -> &str {
    let is_suffix = |rest: &str| {
        let value =
            rest.strip_prefix(", ").and_then(|rest| SUFFIXES.iter().find_map(|key| rest.strip_prefix(key)));
        value.is_some_and(|value| value.starts_with(|c: char| c.is_ascii_digit() || c == '[' || c == '-'))
    };
    name.match_indices(',').find(|&(at, _)| is_suffix(&name[at..])).map_or(name, |(at, _)| &name[..at])
}

/// A name that says it is a step, without the number that PyTorch and others append.
pub fn step_name(name: &str) -> Option<&str> {
    let unnumbered =
        name.strip_suffix(PLACEHOLDER).unwrap_or(name).trim_end_matches(|c: char| c.is_ascii_digit());
    let stem = unnumbered.trim_end_matches(['#', ' ', '_', '-', '=']);
    let ends_with = |word: &str| {
        let tail = stem.len().checked_sub(word.len()).map(|at| &stem.as_bytes()[at..]);
        tail.is_some_and(|tail| tail.eq_ignore_ascii_case(word.as_bytes()))
    };
    ["step", "iteration", "iter", "frame"].into_iter().any(ends_with).then_some(stem)
}

/// `step` of `step 7`; none for `step` itself, and for a name that is no step's.
pub(crate) fn numbered_step(name: &str) -> Option<&str> {
    step_name(name).filter(|stem| stem.len() < name.len())
}

/// Whether `short` ends the path `name`, with or without its generic arguments.
pub fn is_short_for(short: &str, name: &str) -> bool {
    let paths = [name, without_generics(name)].map(|name| name.strip_suffix(short));
    paths.into_iter().flatten().any(|path| path.is_empty() || path.ends_with("::"))
}

/// `a::b` of `a::b<c<d>>`.
fn without_generics(name: &str) -> &str {
    let mut depth = 0;
    let opening = name.char_indices().rev().find(|&(_, c)| {
        depth += i64::from(c == '>') - i64::from(c == '<');
        depth == 0
    });
    opening.filter(|_| name.ends_with('>')).map_or(name, |(at, _)| &name[..at])
}
