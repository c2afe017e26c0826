//! The binary as an operator meets it: its default folder, signals, a full disk and backups.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

struct Server {
    child: Child,
    url: String,
}

fn tidewell(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tidewell"));
    command.current_dir(folder).env_clear().env("TIDEWELL_LISTEN", "127.0.0.1:0");
    command
}

impl Server {
    fn start(folder: &Path, flags: &[&str]) -> Self {
        let mut child =
            tidewell(folder).arg("serve").args(flags).stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
        let address = log.find_map(|line| Some(line.split_once("listening on ")?.1.to_owned()));
        std::thread::spawn(move || log.for_each(|line| eprintln!("{line}")));
        Self { child, url: format!("postgresql://postgres@{}/tidewell", address.unwrap()) }
    }

    /// The rows, or else the SQLSTATE.
    fn run(&self, sql: &str) -> String {
        let flags = ["-XqAt", "-vVERBOSITY=sqlstate", &self.url, "-c", sql];
        let output = Command::new("psql").args(flags).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap().trim().to_owned()
    }

    fn tell(&self, program: &str, flags: &[&str]) {
        let status = Command::new(program).args(flags).arg(self.child.id().to_string()).status();
        assert!(status.unwrap().success());
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }
}

#[test]
fn data_outlives_sigterm_and_a_kill_and_can_be_backed_up() {
    let folder = tempfile::tempdir().unwrap();
    let mut server = Server::start(folder.path(), &[]);
    assert_eq!(server.run("CREATE TABLE t AS SELECT 1 AS x"), "");
    let second = tidewell(folder.path()).arg("serve").output().unwrap();
    assert!(!second.status.success());
    assert!(String::from_utf8_lossy(&second.stderr).contains("tidewell-data is in use"));
    assert!(tidewell(folder.path()).args(["backup", "--to", "copy"]).status().unwrap().success());
    assert_eq!(server.run("INSERT INTO t VALUES (2)"), "");
    server.tell("sh", &["-c", "kill -TERM $0"]);
    assert!(server.child.wait().unwrap().success());
    assert_eq!(Server::start(folder.path(), &[]).run("INSERT INTO t VALUES (4)"), "");
    for (flags, sum) in
        [(&[][..], "7"), (&["--data", "copy"], "1"), (&["--memory"], "ERROR:  42P01")]
    {
        assert_eq!(Server::start(folder.path(), flags).run("SELECT sum(x) FROM t"), sum);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_that_cannot_grow_fails_the_write_alone() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::start(folder.path(), &[]);
    server.run("CREATE TABLE t (x text); CREATE MATERIALIZED VIEW v AS SELECT count(*) FROM t");
    let large = "INSERT INTO t SELECT repeat('x', 1000) FROM generate_series(1, 2000)";
    server.tell("prlimit", &["--fsize=1000000:", "--pid"]);
    assert_eq!(server.run(large), "ERROR:  53100");
    assert_eq!(server.run("TABLE v"), "0");
    server.tell("prlimit", &["--fsize=unlimited", "--pid"]);
    assert_eq!(server.run(large), "");
    drop(server);
    assert_eq!(Server::start(folder.path(), &[]).run("TABLE v"), "2000");
}
