//! The name that a person most likely meant.

/// The candidate closest to `typed`, if it is close enough to be a slip: about one edit in three
/// letters, ignoring case and ё/е. Of equally close ones the first wins.
pub fn nearest<S: AsRef<str>>(typed: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    let fold = |word: &str| word.to_lowercase().replace('ё', "е");
    let typed = fold(typed);
    let length = typed.chars().count();
    let allowed = length.div_ceil(3).min(4).min(length.saturating_sub(1));
    candidates
        .into_iter()
        .filter(|name| name.as_ref().chars().count().abs_diff(length) <= allowed)
        .map(|name| (strsim::osa_distance(&typed, &fold(name.as_ref())), name))
        .filter(|(distance, _)| *distance <= allowed)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::nearest;

    #[test]
    fn slips_are_matched_and_strangers_are_not() {
        let names = ["coredns", "Развёртывание", "Реплики", "x"];
        for (typed, expected) in [
            ("cordens", Some("coredns")),
            ("развертывание", Some("Развёртывание")),
            ("Реплика", Some("Реплики")),
            ("postgres", None),
            ("y", None),
            ("", None),
        ] {
            assert_eq!(nearest(typed, names), expected, "{typed}");
        }
    }
}
