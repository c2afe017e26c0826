//! A real PostgreSQL in a scratch folder, on a free loopback port. The tests use this file too.

use std::io::{self, Error};
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

/// It does not sync unless a setting says so, and is stopped when dropped.
pub(crate) struct Cluster {
    folder: TempDir,
    port: u16,
    /// PostgreSQL refuses to run as root.
    user: Option<u32>,
}

impl Cluster {
    /// Each of `settings` is `name=value`.
    pub(crate) fn start(settings: &[&str]) -> io::Result<Self> {
        let folder = tempfile::tempdir()?;
        let user = (folder.path().metadata()?.uid() == 0).then(postgres_user).transpose()?;
        chown(folder.path(), user, None)?;
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let cluster = Self { folder, port, user };
        let own = format!("-p {port} -h 127.0.0.1 -k '' -c fsync=off -c jit=off -c timezone=UTC");
        let options = settings.iter().fold(own, |all, setting| format!("{all} -c {setting}"));
        cluster.call("initdb", &["--locale=C", "-EUTF8", "-Atrust", "-Upostgres", "--no-sync"])?;
        cluster.call("pg_ctl", &["-w", "-l", "log", "-o", &options, "start"])?;
        Ok(cluster)
    }

    pub(crate) fn url(&self) -> String {
        format!("postgresql://postgres@127.0.0.1:{}/postgres", self.port)
    }

    /// Runs one of its programs on its data.
    pub(crate) fn call(&self, program: &str, arguments: &[&str]) -> io::Result<()> {
        // Debian keeps the server's programs off the PATH.
        let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let debian = versions
            .map(|entry| entry.path().join("bin").join(program))
            .filter(|path| path.exists());
        let mut command = Command::new(debian.max().unwrap_or_else(|| PathBuf::from(program)));
        if let Some(user) = self.user {
            command.uid(user);
        }
        command.current_dir(&self.folder).args(["-D", "data"]).args(arguments);
        let failure = match command.output() {
            Ok(output) if output.status.success() => return Ok(()),
            Ok(output) => String::from_utf8_lossy(&output.stderr).into_owned(),
            Err(error) => format!("{error}; `make test` installs PostgreSQL"),
        };
        Err(Error::other(format!("{program}: {failure}")))
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // It may never have started.
        let _ = self.call("pg_ctl", &["-w", "-m", "immediate", "stop"]);
    }
}

fn postgres_user() -> io::Result<u32> {
    let id = Command::new("id").args(["-u", "postgres"]).output()?.stdout;
    let id = String::from_utf8_lossy(&id).trim().parse();
    id.map_err(|_| Error::other("root needs a user named postgres"))
}
