//! One rate of tweets, with a query every 100 ms.

use std::cell::Cell;
use std::num::NonZeroU32;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use tokio_postgres::Client;

use super::Options;
use super::tweets::{self, Tweet};
use crate::harness::feed::{Feed, WallTime};
use crate::harness::latency::{Latencies, Schedule};
use crate::harness::report::{Figures, Unit};
use crate::harness::server::Server;
use crate::harness::wire;

pub(super) const FRESH_MS: f64 = 100.0;
pub(super) const QUICK_MS: f64 = 10.0;

/// The writer sends all the tweets that have arrived, at most this often.
const COMMITS_A_SECOND: u32 = 200;
const QUERIES_A_SECOND: u32 = 10;

/// `extent` is only there for the check: its count and sum tell which tweets a query has seen.
const SCHEMA: &str = "
CREATE TABLE tweets (id bigint, author bigint, mentioned bigint, hashtag text, at timestamptz DEFAULT now())
  WITH (ttl = '{window} seconds', time_column = 'at');
CREATE VIEW recent AS SELECT * FROM tweets WHERE at > now() - interval '{window} seconds';
CREATE MATERIALIZED VIEW components AS
WITH MUTUALLY RECURSIVE
  mentions (src bigint, dst bigint) AS (SELECT author, mentioned FROM recent WHERE mentioned IS NOT NULL),
  links (src bigint, dst bigint) AS (SELECT src, dst FROM mentions UNION ALL SELECT dst, src FROM mentions),
  label (member bigint, component bigint) AS (
    SELECT member, min(component) FROM (
      SELECT src AS member, src AS component FROM links
      UNION ALL
      SELECT dst, component FROM label JOIN links ON src = member
    ) candidates GROUP BY member)
SELECT member, component FROM label;
CREATE MATERIALIZED VIEW top_hashtags AS
SELECT DISTINCT ON (component) component, hashtag
FROM recent JOIN components ON member = author WHERE hashtag IS NOT NULL
GROUP BY component, hashtag ORDER BY component, count(*) DESC, hashtag;
CREATE MATERIALIZED VIEW extent AS SELECT count(*), coalesce(sum(id), 0)::bigint AS sum FROM recent";

const INSERT: &str =
    "INSERT INTO tweets SELECT * FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::text[])";

const QUERY: &str =
    "SELECT (SELECT hashtag FROM components JOIN top_hashtags USING (component) WHERE member = $1),
    count, sum FROM extent";

pub(super) struct Outcome {
    pub(super) figures: Figures,
    pub(super) holds: bool,
}

struct Commit {
    tweets: Range<usize>,
    /// Its rows' `at`, and its own time, lie between these.
    sent: WallTime,
    acknowledged: WallTime,
}

struct Answer {
    user: i64,
    hashtag: Option<String>,
    /// The tweets that were in the window.
    window: Range<usize>,
    sent: WallTime,
    received: WallTime,
}

pub(super) async fn run(server: &Server, options: &Options, rate: NonZeroU32) -> Result<Outcome> {
    let seconds = options.window + options.seconds;
    let tweets = tweets::generate(
        rate.get() as usize * seconds as usize,
        options.users,
        options.ids,
        options.seed,
    );
    let (writer, reader) = (server.connect().await?, server.connect().await?);
    wire::run(&writer, &SCHEMA.replace("{window}", &options.window.to_string())).await?;
    let mut feed = Feed::open(server, "top_hashtags").await?;
    let arrivals = Schedule { start: Instant::now(), per_second: rate.get() };
    let measured = rate.get() as usize * options.window as usize;
    let last = Cell::new(None);
    let writing = async {
        let commits = write(&writer, &tweets, arrivals).await?;
        last.set(commits.last().map(|commit| commit.acknowledged));
        Ok(commits)
    };
    let following = async {
        let mut marks: Vec<(WallTime, Instant)> = Vec::new();
        while last.get().zip(marks.last()).is_none_or(|(last, mark)| mark.0 <= last) {
            marks.push(feed.next_progress().await?);
        }
        Ok(marks)
    };
    let asking = ask(&reader, &tweets, arrivals, options);
    let (commits, marks, (answers, latencies)) = tokio::try_join!(writing, following, asking)?;

    let mut freshness = Latencies::default();
    for commit in &commits {
        let shown = marks[marks.partition_point(|mark| mark.0 <= commit.acknowledged)].1;
        let measured = commit.tweets.clone().filter(|&tweet| tweet >= measured);
        measured.for_each(|tweet| {
            freshness.record(shown.saturating_duration_since(arrivals.due(tweet)))
        });
    }
    let mut figures = Figures::default();
    for (name, latencies) in [("freshness", &freshness), ("query", &latencies)] {
        for (part, quantile) in [("p50", 0.5), ("p99", 0.99), ("max", 1.0)] {
            figures.add(
                format!("{name} {part}"),
                Unit::Milliseconds,
                latencies.quantile_ms(quantile),
            );
        }
    }
    figures.add("peak memory", Unit::Megabytes, server.resident()?.peak);
    answers.iter().try_for_each(|answer| answer.check(&tweets, &commits, options.window))?;
    let holds = freshness.quantile_ms(0.99) < Some(FRESH_MS)
        && latencies.quantile_ms(0.99) < Some(QUICK_MS);
    Ok(Outcome { figures, holds })
}

async fn write(client: &Client, tweets: &[Tweet], arrivals: Schedule) -> Result<Vec<Commit>> {
    let (insert, mut commits) = (wire::prepare(client, INSERT).await?, Vec::<Commit>::new());
    let mut ticks = Schedule { per_second: COMMITS_A_SECOND, ..arrivals }.ticks(usize::MAX);
    while let first = commits.last().map_or(0, |commit| commit.tweets.end)
        && first < tweets.len()
    {
        ticks.recv().await;
        while ticks.try_recv().is_ok() {}
        let range = first..arrivals.due_by(Instant::now()).min(tweets.len());
        let batch = &tweets[range.clone()];
        let ids = Vec::from_iter(range.start as i64..range.end as i64);
        let (authors, mentioned): (Vec<_>, Vec<_>) =
            batch.iter().map(|it| (it.author, it.mentioned)).unzip();
        let hashtags: Vec<_> = batch.iter().map(|it| it.hashtag.map(tweets::spelling)).collect();
        let sent = WallTime::now();
        client.execute(&insert, &[&ids, &authors, &mentioned, &hashtags]).await?;
        commits.push(Commit { tweets: range, sent, acknowledged: WallTime::now() });
    }
    Ok(commits)
}

/// Asks about the author of a recent tweet. Latency runs from when the query was due.
async fn ask(
    client: &Client,
    tweets: &[Tweet],
    arrivals: Schedule,
    options: &Options,
) -> Result<(Vec<Answer>, Latencies)> {
    let (query, mut random) =
        (wire::prepare(client, QUERY).await?, StdRng::seed_from_u64(options.seed));
    let start = arrivals.start + Duration::from_secs(options.window.into());
    let (mut answers, mut latencies) = (Vec::new(), Latencies::default());
    let offsets: Vec<_> = (0..options.seconds * QUERIES_A_SECOND)
        .map(|at| (f64::from(at) + random.random::<f64>()) / f64::from(QUERIES_A_SECOND))
        .collect();
    for offset in offsets {
        // At a random point of its tenth of a second, so that it does not fall in with the commits.
        let due = start + Duration::from_secs_f64(offset);
        tokio::task::spawn_blocking(move || {
            std::thread::sleep(due.saturating_duration_since(Instant::now()))
        })
        .await?;
        let newest = arrivals.due_by(due).min(tweets.len());
        let user = tweets
            [random.random_range(newest.saturating_sub(arrivals.per_second as usize)..newest)]
        .author;
        let sent = WallTime::now();
        let row = client.query_one(&query, &[&user]).await?;
        latencies.record(due.elapsed());
        let (count, sum): (i64, i64) = (row.try_get(1)?, row.try_get(2)?);
        let first = (sum - count * (count - 1) / 2) / count.max(1);
        let window = first as usize..(first + count) as usize;
        answers.push(Answer {
            user,
            hashtag: row.try_get(0)?,
            window,
            sent,
            received: WallTime::now(),
        });
    }
    Ok((answers, latencies))
}

impl Answer {
    fn check(&self, tweets: &[Tweet], commits: &[Commit], seconds: u32) -> Result<()> {
        let earlier = |time: WallTime| WallTime(time.0 - i64::from(seconds) * 1_000_000);
        let count = |is_in: &dyn Fn(&Commit) -> bool| {
            commits.get(commits.partition_point(is_in)).map_or(tweets.len(), |it| it.tweets.start)
        };
        let between = |sent, received| {
            count(&|it| it.acknowledged <= sent)..=count(&|it| it.sent <= received)
        };
        let Self { user, window, sent, received, .. } = self;
        ensure!(
            between(*sent, *received).contains(&window.end)
                && between(earlier(*sent), earlier(*received)).contains(&window.start),
            "WRONG ANSWER: a query saw the tweets {window:?}, which were not the window then"
        );
        let expected = tweets::top_hashtag(&tweets[window.clone()], *user);
        ensure!(
            self.hashtag == expected,
            "WRONG ANSWER: {:?} for user {user}, and not {expected:?}",
            self.hashtag
        );
        Ok(())
    }
}
