//! `tidewell demo`: tweets stream into a server in this process, and each group of users who mention
//! each other is shown with its top hashtag.
//!
//! The demo is an ordinary client. It writes with SQL on one connection and follows the view on
//! another, so what a guest does from psql shows up as well.

mod board;
mod screen;

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr};
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures_util::TryStreamExt;
use tidewell::{Config, Server};
use tokio::signal::unix::{SignalKind, signal};
use tokio_postgres::{Client, NoTls};

use board::{Board, Trend};
use screen::Screen;

const SCHEMA: &str = include_str!("schema.sql");

/// The window then holds one mention for two users. A giant component is about to form, so merges
/// and splits are large.
const TWEET: &str = "INSERT INTO tweets SELECT floor(random() * 1000), floor(random() * 1000),
    ('{#tides,#surf,#kelp,#reef,#gulls,#harbour,#storm,#whales}'::text[])[1 + floor(random() * 8)::int]
    FROM generate_series(1, 11)";
const COMMIT_INTERVAL: Duration = Duration::from_millis(200);

/// Returns after `length`, at a signal, or when nothing reads the output any more.
pub(crate) fn run(length: Duration) -> Result<()> {
    let http = Some((Ipv4Addr::LOCALHOST, 0).into());
    let server = Server::start(&Config { http, ..Config::default() })?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    match runtime.block_on(show(&server, length)) {
        Err(error) if error.downcast_ref().is_some_and(is_broken_pipe) => Ok(()),
        outcome => outcome,
    }
}

fn is_broken_pipe(error: &io::Error) -> bool {
    error.kind() == ErrorKind::BrokenPipe
}

async fn show(server: &Server, length: Duration) -> Result<()> {
    let (address, console) =
        (server.address(), server.http_address().context("there is no console")?);
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let (writer, reader) = (connect(address).await?, connect(address).await?);
    writer.batch_execute(SCHEMA).await?;
    let mut screen = Screen::new();
    screen.say(&introduction(address, console, length))?;
    tokio::select! {
        outcome = stream(&writer) => outcome.context("cannot write to tweets")?,
        outcome = follow(&reader, |board| Ok(screen.draw(board)?)) => outcome?,
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
        () = tokio::time::sleep(length) => {}
    }
    Ok(screen.say("\nThe demo is over. For a server of your own, run: tidewell serve")?)
}

fn introduction(address: SocketAddr, console: SocketAddr, length: Duration) -> String {
    format!(
        "{SCHEMA}\n\
         Random tweets now come, and leave after 10 seconds. Watch them at http://{console}\n\
         or join in from another terminal:\n\n    \
         psql -h {} -p {} -U postgres tidewell\n\n\
         and try  TAIL trending;  or  DELETE FROM tweets;\n\
         The demo ends in {} s (see --seconds) or at Ctrl-C, and keeps nothing.\n",
        address.ip(),
        address.port(),
        length.as_secs()
    )
}

async fn connect(address: SocketAddr) -> Result<Client> {
    let url = format!("postgresql://postgres@{address}/tidewell");
    let (client, connection) = tokio_postgres::connect(&url, NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

async fn stream(client: &Client) -> Result<()> {
    loop {
        client.batch_execute(TWEET).await?;
        tokio::time::sleep(COMMIT_INTERVAL).await;
    }
}

/// Shows the board at each progress row, when a commit's changes are all there. Ends only by error.
async fn follow(client: &Client, mut show: impl FnMut(&Board) -> Result<()>) -> Result<()> {
    let rows = client.query_raw("SUBSCRIBE trending WITH (PROGRESS)", [0; 0]).await?;
    let (mut rows, mut board) = (pin!(rows), Board::default());
    while let Some(row) = rows.try_next().await.context("cannot follow trending")? {
        if row.try_get("_progress")? {
            show(&board)?;
        } else {
            let (tweets, uses) = (row.try_get("tweets")?, row.try_get("uses")?);
            let (component, hashtag) = (row.try_get("component")?, row.try_get("hashtag")?);
            board.change(Trend { tweets, component, hashtag, uses }, row.try_get("_diff")?);
        }
    }
    bail!("the subscription to trending ended")
}

#[cfg(test)]
mod tests {
    use tidewell::{Clock, Time};

    use super::*;

    #[tokio::test]
    async fn the_board_agrees_with_the_view_once_tweets_have_come_and_gone() -> Result<()> {
        let clock = Clock::manual(Clock::default().now());
        let server = Server::start(&Config { clock: clock.clone(), ..Config::default() })?;
        let client = connect(server.address()).await?;
        client.batch_execute(SCHEMA).await?;
        for _ in 0..12 {
            clock.set(Time(clock.now().0 + 1_000_000));
            client.batch_execute(TWEET).await?;
        }
        let count = "SELECT count(DISTINCT component) FROM components";
        let components: i64 = client.query_one(count, &[]).await?.get(0);
        let first = follow(&client, |board| bail!(board.summary())).await.unwrap_err().to_string();
        assert!(first.starts_with(&format!("110 tweets in {components} components")), "{first}");
        Ok(())
    }
}
