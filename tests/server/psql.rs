//! Real psql on a terminal.

use std::fs;

use pty_process::{Command, Pty, Size};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Child;

use crate::support::{TestServer, patiently};

const PROMPT: &str = "ready> ";
const CTRL_C: &str = "\x03";

const COMPONENTS: &str = "
    CREATE TABLE edges (src bigint, dst bigint, PRIMARY KEY (src, dst));
    INSERT INTO edges VALUES (1, 2);
    CREATE MATERIALIZED VIEW components AS
    WITH MUTUALLY RECURSIVE
      links (src bigint, dst bigint) AS (
        SELECT src, dst FROM edges UNION ALL SELECT dst, src FROM edges),
      label (node bigint, component bigint) AS (
        SELECT node, min(component) FROM (
          SELECT src AS node, src AS component FROM links
          UNION ALL
          SELECT links.dst, label.component FROM label JOIN links ON links.src = label.node
        ) candidates GROUP BY node)
    SELECT node, component FROM label";

#[tokio::test]
async fn tail_prints_changes_until_ctrl_c() {
    let (server, writer) = TestServer::with(COMPONENTS).await;
    let mut psql = Terminal::open(&server).await;
    psql.press("TAIL components;\n").await;
    psql.read_through("_time\t_diff\tnode\tcomponent\n").await;
    let mut snapshot = [psql.read_change().await, psql.read_change().await];
    snapshot.sort();
    assert_eq!(snapshot, ["1\t1\t1", "1\t2\t1"]);

    writer.run("INSERT INTO edges VALUES (2, 3)").await;
    assert_eq!(psql.read_change().await, "1\t3\t1");
    writer.run("DELETE FROM edges WHERE dst = 3").await;
    assert_eq!(psql.read_change().await, "-1\t3\t1");

    psql.press(CTRL_C).await;
    let farewell = psql.read_through(PROMPT).await;
    assert!(farewell.contains("canceling statement due to user request"), "{farewell}");
    let answer = psql.enter("SELECT count(*) * 21 FROM components;").await;
    assert!(answer.contains(" 42\n(1 row)"), "{answer}");
}

#[tokio::test]
async fn copy_reads_and_writes_files() {
    const CSV: &str = "id,name\n1,plain\n2,\"a, \"\"b\"\"\nc\"\n3,\n4,\"\"\n";
    let (server, connection) = TestServer::with("CREATE TABLE t (id int, name text)").await;
    let folder = tempfile::tempdir().unwrap();
    let [input, output] = ["in.csv", "out.csv"].map(|name| folder.path().join(name));
    fs::write(&input, CSV).unwrap();

    let mut psql = Terminal::open(&server).await;
    let answer = psql.enter(&format!("\\copy t FROM '{}' CSV HEADER", input.display())).await;
    assert!(answer.contains("COPY 4\n"), "{answer}");
    let rows = connection.rows("SELECT * FROM t ORDER BY id").await;
    assert_eq!(rows, ["1 plain", "2 a, \"b\"\nc", "3 NULL", "4 "]);

    let copy = format!("\\copy (SELECT * FROM t ORDER BY id) TO '{}' CSV HEADER", output.display());
    let answer = psql.enter(&copy).await;
    assert!(answer.contains("COPY 4\n"), "{answer}");
    assert_eq!(fs::read_to_string(output).unwrap(), CSV);
}

struct Terminal {
    pty: Pty,
    /// What psql has printed and the test has not yet read, less carriage returns.
    unread: String,
    _psql: Child,
}

impl Terminal {
    async fn open(server: &TestServer) -> Self {
        let (pty, pts) = pty_process::open().unwrap();
        pty.resize(Size::new(50, 200)).unwrap();
        let psql = Command::new("psql")
            .args(["--no-psqlrc", "--no-readline", "--pset=pager=off"])
            .args([format!("--set=PROMPT1={PROMPT}"), server.url()])
            // The user's own PG* variables could send psql elsewhere.
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap_or_default())
            .kill_on_drop(true)
            .spawn(pts)
            .expect("psql is needed, and `make test` installs it");
        let mut terminal = Self { pty, unread: String::new(), _psql: psql };
        terminal.read_through(PROMPT).await;
        terminal
    }

    async fn press(&mut self, keys: &str) {
        self.pty.write_all(keys.as_bytes()).await.unwrap();
    }

    /// Types a line, and returns all that is printed before the next prompt.
    async fn enter(&mut self, line: &str) -> String {
        self.press(&format!("{line}\n")).await;
        self.read_through(PROMPT).await
    }

    /// A line of `TAIL`, less its time.
    async fn read_change(&mut self) -> String {
        let time = self.read_through("\t").await;
        assert!(time.parse::<u64>().is_ok(), "not a time: {time}");
        self.read_through("\n").await
    }

    /// Consumes the output through `end`, and returns what came before that.
    async fn read_through(&mut self, end: &str) -> String {
        loop {
            if let Some((before, after)) = self.unread.split_once(end) {
                let before = before.to_owned();
                self.unread = after.to_owned();
                return before;
            }
            let (mut bytes, what) = (Vec::new(), format!("{end:?} after {:?}", self.unread));
            let read = patiently(&what, self.pty.read_buf(&mut bytes)).await;
            assert!(matches!(read, Ok(1..)), "psql ended before {what}");
            self.unread += &String::from_utf8_lossy(&bytes).replace('\r', "");
        }
    }
}
