//! "Did you mean" for misspelled names.

/// A name further away than this is a different name, not a slip.
const MAX_EDITS: usize = 3;

/// The first of the candidates nearest to `wanted`, if at most half of that has to change.
pub(crate) fn closest<T>(
    wanted: &str,
    candidates: impl Iterator<Item = T>,
    name: impl Fn(&T) -> &str,
) -> Option<T> {
    let allowed = MAX_EDITS.min(wanted.chars().count() / 2);
    let wanted = wanted.to_lowercase();
    candidates
        .map(|it| (strsim::osa_distance(&wanted, &name(&it).to_lowercase()), it))
        .filter(|(edits, _)| *edits <= allowed)
        .min_by_key(|(edits, _)| *edits)
        .map(|(_, candidate)| candidate)
}
