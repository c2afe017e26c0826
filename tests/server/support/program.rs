//! Other programs, run to their end.

use tokio::process::Command;

use super::patiently;

/// Without the user's own `PG*` variables, which could send it elsewhere.
pub(crate) fn program(name: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new(name);
    command.args(arguments).env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
    command
}

/// It must succeed.
pub(crate) async fn output(mut command: Command) -> String {
    let what = format!("{:?}", command.as_std());
    let output = patiently(&what, command.kill_on_drop(true).output()).await.unwrap();
    assert!(output.status.success(), "{what}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
