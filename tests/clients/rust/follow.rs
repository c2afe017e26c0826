use futures_util::TryStreamExt;
use tokio_postgres::{Error, NoTls};

pub(crate) async fn follow(url: &str, mut print: impl FnMut(String)) -> Result<(), Error> {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
    tokio::spawn(connection);
    // query() would wait for the last row, and query_raw() does not.
    let mut changes = Box::pin(client.query_raw("SUBSCRIBE totals", [0; 0]).await?);
    while let Some(row) = changes.try_next().await? {
        let (diff, item, total): (i64, &str, i64) =
            (row.get("_diff"), row.get("item"), row.get("total"));
        print(format!("{diff} {item} {total}"));
    }
    Ok(())
}
