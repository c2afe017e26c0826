//! What the demo knows of the view `trending`, from its changes alone.

use std::collections::BTreeSet;

const SHOWN: usize = 8;
const BAR_WIDTH: i64 = 30;

/// A row of `trending`. The fields are in the order in which rows are ranked.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Trend {
    pub(super) tweets: i64,
    pub(super) component: Option<i32>,
    pub(super) hashtag: Option<String>,
    pub(super) uses: i64,
}

#[derive(Default)]
pub(super) struct Board(BTreeSet<Trend>);

impl Board {
    pub(super) fn change(&mut self, trend: Trend, diff: i64) {
        if diff > 0 {
            self.0.insert(trend)
        } else {
            self.0.remove(&trend)
        };
    }

    pub(super) fn summary(&self) -> String {
        let tweets = counted(self.0.iter().map(|trend| trend.tweets).sum(), "tweet");
        let leader = self.0.last().map(|trend| format!("; the largest talks of {}", trend.topic()));
        format!(
            "{tweets} in {}{}",
            counted(self.0.len() as i64, "component"),
            leader.unwrap_or_default()
        )
    }

    pub(super) fn lines(&self) -> Vec<String> {
        let most = self.0.last().map_or(1, |trend| trend.tweets);
        let line = |trend: &Trend| {
            let Trend { tweets, component, uses, .. } = trend;
            let (component, bar) =
                (component.unwrap_or(0), "#".repeat((tweets * BAR_WIDTH / most) as usize));
            format!("{component:>10}  {:<12} {uses:>5} {tweets:>7} {bar}", trend.topic())
        };
        let heading = [self.summary(), " component  top hashtag   uses  tweets".to_owned()];
        heading.into_iter().chain(self.0.iter().rev().take(SHOWN).map(line)).collect()
    }
}

impl Trend {
    /// A guest may have written it, so it must not steer the terminal.
    fn topic(&self) -> String {
        self.hashtag.as_deref().map_or("nothing".to_owned(), |text| text.escape_debug().collect())
    }
}

fn counted(count: i64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_board_follows_a_merge_and_shows_text_as_text() {
        let mut board = Board::default();
        let changes = [
            (1, "#a", 2, 1),
            (5, "#b", 3, 1),
            (1, "#a", 2, -1),
            (5, "#b", 3, -1),
            (1, "\x1b[J", 6, 1),
        ];
        for (component, hashtag, tweets, diff) in changes {
            let (component, hashtag) = (Some(component), Some(hashtag.to_owned()));
            board.change(Trend { tweets, component, hashtag, uses: 2 }, diff);
        }
        assert_eq!(board.summary(), r"6 tweets in 1 component; the largest talks of \u{1b}[J");
        assert_eq!(board.lines().len(), 3);
    }
}
