//! A real PostgreSQL in a scratch folder, on a free loopback port.

use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Output};

use tempfile::TempDir;

use super::Connection;

pub(crate) struct Postgres {
    folder: TempDir,
    port: u16,
    /// PostgreSQL refuses to run as root.
    user: Option<u32>,
}

impl Postgres {
    pub(crate) fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let user = (folder.path().metadata().unwrap().uid() == 0).then(|| {
            let id = Command::new("id").args(["-u", "postgres"]).output().unwrap().stdout;
            String::from_utf8(id).unwrap().trim().parse().expect("root needs a user named postgres")
        });
        chown(folder.path(), user, None).unwrap();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let server = Self { folder, port, user };
        let settings =
            format!("-p {port} -h 127.0.0.1 -k '' -c fsync=off -c jit=off -c timezone=UTC");
        for (program, arguments) in [
            ("initdb", &["--locale=C", "-EUTF8", "-Atrust", "-Upostgres", "--no-sync"][..]),
            ("pg_ctl", &["-w", "-l", "log", "-o", &settings, "start"]),
        ] {
            let output = server.call(program, arguments).expect("`make test` installs PostgreSQL");
            assert!(
                output.status.success(),
                "{program}: {}",
                String::from_utf8_lossy(&output.stderr)
            );
        }
        server
    }

    pub(crate) async fn connect(&self) -> Connection {
        Connection::open(&format!("postgresql://postgres@127.0.0.1:{}/postgres", self.port)).await
    }

    fn call(&self, program: &str, arguments: &[&str]) -> std::io::Result<Output> {
        // Debian keeps the server's programs off the PATH.
        let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let debian = versions
            .map(|entry| entry.path().join("bin").join(program))
            .filter(|path| path.exists());
        let mut command = Command::new(debian.max().unwrap_or_else(|| PathBuf::from(program)));
        if let Some(user) = self.user {
            command.uid(user);
        }
        command.current_dir(&self.folder).args(["-D", "data"]).args(arguments).output()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // It may never have started.
        let _ = self.call("pg_ctl", &["-w", "-m", "immediate", "stop"]);
    }
}
