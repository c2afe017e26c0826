//! Generated tweets, and the right answer for a window of them.

use std::cmp::Reverse;

use foldhash::HashMap;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};

const HASHTAGS: f64 = 10_000.0;

#[derive(Clone, Copy)]
pub(super) struct Tweet {
    pub(super) author: i64,
    pub(super) mentioned: Option<i64>,
    pub(super) hashtag: Option<u16>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Ids {
    /// The more a user is mentioned, the lower the id, so the largest component keeps its label
    ByFame,
    /// In random order, so the largest component is labelled anew whenever its least user comes or goes
    Shuffled,
}

/// Half mention a user, and a third have a hashtag. Both are drawn from Zipf's law, and authors from a
/// milder power law.
pub(super) fn generate(count: usize, users: u32, ids: Ids, seed: u64) -> Vec<Tweet> {
    let (mut random, mut by_fame) =
        (StdRng::seed_from_u64(seed), Vec::from_iter(0..i64::from(users)));
    if let Ids::Shuffled = ids {
        by_fame.shuffle(&mut random);
    }
    let users = f64::from(users);
    let tweet = |_| {
        let [author, mentioned, hashtag] = [(); 3].map(|()| random.random::<f64>());
        Tweet {
            author: by_fame[(users * author * author) as usize],
            mentioned: random.random_bool(0.5).then(|| by_fame[users.powf(mentioned) as usize - 1]),
            hashtag: random.random_bool(1.0 / 3.0).then(|| HASHTAGS.powf(hashtag) as u16),
        }
    };
    (0..count).map(tweet).collect()
}

pub(super) fn spelling(hashtag: u16) -> String {
    format!("#topic{hashtag}")
}

/// The hashtag that the users connected with `user` have used most, and on a tie the first in order.
pub(super) fn top_hashtag(window: &[Tweet], user: i64) -> Option<String> {
    let mut neighbours = HashMap::<i64, Vec<i64>>::default();
    for (author, mentioned) in window.iter().filter_map(|it| Some((it.author, it.mentioned?))) {
        neighbours.entry(author).or_default().push(mentioned);
        neighbours.entry(mentioned).or_default().push(author);
    }
    let (mut unvisited, mut component) = (vec![user], foldhash::HashSet::default());
    while let Some(next) = unvisited.pop() {
        if let Some(more) = neighbours.remove(&next) {
            component.insert(next);
            unvisited.extend(more);
        }
    }
    let mut uses = HashMap::<u16, usize>::default();
    let tags = window.iter().filter_map(|it| it.hashtag.filter(|_| component.contains(&it.author)));
    tags.for_each(|hashtag| *uses.entry(hashtag).or_default() += 1);
    uses.into_iter().map(|(hashtag, uses)| (Reverse(uses), spelling(hashtag))).min().map(|it| it.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_component_counts() {
        let tweet = |(author, mentioned, hashtag)| Tweet { author, mentioned, hashtag };
        let window = [
            (1, Some(2), Some(7)),
            (3, Some(2), Some(8)),
            (3, None, Some(8)),
            (4, None, Some(7)),
            (4, None, Some(7)),
        ]
        .map(tweet);
        assert_eq!(top_hashtag(&window, 1), Some(spelling(8)));
        assert_eq!(top_hashtag(&window, 4), None);
    }
}
