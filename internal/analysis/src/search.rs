//! Binary searches that cost little when the answer is near the last one.

/// `partition_point`, for an answer that is likely near the start.
#[inline]
pub(crate) fn gallop<T>(list: &[T], before: impl Fn(&T) -> bool) -> usize {
    let mut end = 1;
    while end <= list.len() && before(&list[end - 1]) {
        end *= 2;
    }
    end / 2 + list[end / 2..(end - 1).min(list.len())].partition_point(before)
}

/// `partition_point`, for an answer that is likely near `hint`, which is at most the length.
#[inline]
pub(crate) fn search_near<T>(list: &[T], hint: usize, before: impl Fn(&T) -> bool) -> usize {
    let (mut from, mut stride) = (hint, 1);
    while from > 0 && !before(&list[from - 1]) {
        (from, stride) = (from.saturating_sub(stride), stride * 2);
    }
    from + gallop(&list[from..], before)
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_hint_gives_the_same_answer() {
        let list: Vec<usize> = (0..20).collect();
        for (hint, answer) in (0..=20).flat_map(|hint| (0..=20).map(move |answer| (hint, answer))) {
            assert_eq!(super::search_near(&list, hint, |&item| item < answer), answer);
        }
    }
}
