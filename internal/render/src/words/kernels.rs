//! Shortens the names of kernels to what tells them apart.

use std::collections::HashMap;

use nvtx_analysis::index::{function_name, without_return_type};

/// A name of at most this many bytes is left as it is.
const SHORT_ENOUGH: usize = 40;
/// The most words that are added to a function's name.
const MOST_WORDS: usize = 3;

/// The kernels of one report, by function.
#[derive(Default)]
pub(crate) struct KernelNames(HashMap<String, Vec<String>>);

/// A word of a name, and how many times it has come before in that name.
type Word<'a> = (&'a str, usize);

impl KernelNames {
    pub(crate) fn new<'a>(kernels: impl IntoIterator<Item = &'a str>) -> Self {
        let mut names = Self::default();
        for kernel in kernels.into_iter().map(without_return_type) {
            names.0.entry(function_name(kernel).to_owned()).or_default().push(kernel.to_owned());
        }
        names
    }

    /// `elementwise_kernel<…MulFunctor…>`, for a kernel without its return type. Any other text is left as it is,
    /// and so is a kernel that no few words tell from the others.
    pub(crate) fn shorten(&self, kernel: &str) -> String {
        let alike =
            self.0.get(function_name(kernel)).filter(|alike| alike.iter().any(|other| other == kernel));
        let short = alike.filter(|_| kernel.len() > SHORT_ENOUGH).and_then(|alike| {
            let alike: Vec<_> = alike.iter().map(|name| (name.as_str(), words(name))).collect();
            let own = words(kernel);
            let chosen = telling_words(&own, &alike)?;
            // Another that has all these words must have more of its own, which its name then shows.
            let is_lookalike = |(other, words): &(&str, Vec<Word>)| {
                *other != kernel
                    && chosen.iter().all(|word| words.contains(word))
                    && telling_words(words, &alike)
                        .is_none_or(|theirs| label(other, &theirs) == label(kernel, &chosen))
            };
            (!alike.iter().any(is_lookalike)).then(|| label(kernel, &chosen))
        });
        short.unwrap_or_else(|| kernel.to_owned())
    }
}

fn words(name: &str) -> Vec<Word<'_>> {
    let mut seen = HashMap::new();
    let words = name.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    words.map(|word| (word, *seen.entry(word).and_modify(|count| *count += 1).or_insert(0))).collect()
}

/// The fewest words of a name that the others lack, in their order. None if that takes too many.
fn telling_words<'a>(own: &[Word<'a>], alike: &[(&str, Vec<Word>)]) -> Option<Vec<Word<'a>>> {
    let mut rivals: Vec<_> = alike.iter().map(|(_, words)| words).collect();
    let mut chosen = Vec::new();
    loop {
        let lacking = |word: &Word| rivals.iter().filter(|rival| !rival.contains(word)).count();
        // A word that is new to the name says more than one that it repeats, and a long one more than a short one.
        let best = own
            .iter()
            .rev()
            .filter(|word| lacking(word) > 0)
            .max_by_key(|word| (word.1 == 0, lacking(word), word.0.len()));
        let Some(best) = best else { break };
        if chosen.len() == MOST_WORDS {
            return None;
        }
        rivals.retain(|rival| rival.contains(best));
        chosen.push(*best);
    }
    Some(own.iter().copied().filter(|word| chosen.contains(word)).collect())
}

fn label(kernel: &str, chosen: &[Word]) -> String {
    let (function, all) = (function_name(kernel), words(kernel));
    let (path, rest) = all.split_at(all.iter().position(|word| word.0 == function).unwrap_or(0));
    // A function that is called no more than `kernel` is known by its longest argument, as in CUTLASS.
    let is_bare = function.trim_end_matches(char::is_numeric).eq_ignore_ascii_case("kernel");
    let longest =
        all.iter().filter(|word| word.0 != function).max_by_key(|word| word.0.len()).filter(|_| is_bare);
    let is_shown = |word: &&Word| chosen.contains(word) || longest == Some(word);
    let path: String = path.iter().filter(is_shown).map(|word| format!("{}::", word.0)).collect();
    let inside: String = rest.iter().filter(is_shown).map(|word| format!("{}…", word.0)).collect();
    match kernel.split_once(function).map(|(_, after)| after.starts_with('<')) {
        _ if inside.is_empty() => format!("{path}{function}"),
        Some(true) => format!("{path}{function}<…{inside}>"),
        _ => format!("{path}{function}(…{inside})"),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn shortened(kernels: &[&str]) -> Vec<String> {
        let names = KernelNames::new(kernels.iter().copied());
        kernels.iter().map(|kernel| names.shorten(without_return_type(kernel))).collect()
    }

    #[test]
    fn a_name_keeps_only_what_tells_it_from_the_others() {
        let kernels = [
            (
                "void at::native::elementwise<4, at::native::MulFunctor<float> >(int)",
                "elementwise<…MulFunctor…>",
            ),
            (
                "void at::native::elementwise<4, at::native::AddFunctor<float> >(int)",
                "elementwise<…AddFunctor…>",
            ),
            ("void cudnn::batch_norm<float, float2, 128, true>(float*, float*)", "batch_norm<…128…>"),
            ("void cudnn::batch_norm<float, float2, 512, true>(float*, float*)", "batch_norm<…512…>"),
            ("void at::native::(anonymous namespace)::max_pool<float, int>(float*)", "max_pool"),
            (
                "void cutlass::Kernel2<cutlass_80_gemm_128x64>(cutlass_80_gemm_128x64::Params)",
                "Kernel2<…cutlass_80_gemm_128x64…>",
            ),
            ("forward::scan(float const*, float*, unsigned long)", "forward::scan"),
            ("backward::scan(float const*, float*, unsigned long)", "backward::scan"),
            ("void tiny<float, 2>(float*)", "tiny<float, 2>(float*)"),
        ];
        assert_eq!(shortened(&kernels.map(|kernel| kernel.0)), kernels.map(|kernel| kernel.1));
    }

    #[test]
    fn different_kernels_never_get_the_same_name() {
        const ARGUMENTS: [&str; 4] = ["float", "int", "4", "Add"];
        let name = |digits: usize| {
            let arguments: Vec<_> =
                (0..1 + digits % 4).map(|place| ARGUMENTS[digits >> (2 + 2 * place) & 3]).collect();
            format!("a_namespace_that_is_long::of_a_library::step<{}>()", arguments.join(", "))
        };
        for seed in 0..300_usize {
            let names: HashSet<_> =
                (1..2 + seed % 7).map(|index| name((seed * 7919 + index * index * 104_729) % 1024)).collect();
            let names: Vec<_> = names.iter().map(String::as_str).collect();
            assert_eq!(shortened(&names).into_iter().collect::<HashSet<_>>().len(), names.len(), "{names:?}");
        }
    }
}
