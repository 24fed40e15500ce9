//! What each program does. The tables in `config/data/programs` cover most; the handlers here cover the rest.
//!
//! A handler is a function from a [`Call`] to [`Effects`]. It reaches the shell and the host only through those.

mod archive;
mod call;
mod container;
mod copy;
mod database;
mod download;
mod effects;
mod fd;
mod feed;
mod filters;
mod find;
mod forge;
mod git;
mod hookgate;
mod hosted;
mod inline;
mod keys;
mod output;
mod package;
mod printing;
mod route;
mod rsync_filters;
mod secret_output;
mod secret_search;
mod secrets;
mod sftp;
mod ssh;
mod statements;
mod sure_reads;
mod table;
mod transfer;
mod xargs;

use hookgate_config::commands::Handler;

pub(crate) use call::Call;
pub(crate) use effects::{Effects, Findings, Interpret};
pub(crate) use output::print_output;
pub(crate) use printing::printf;
pub(crate) use secret_output::follow as follow_secrets;
pub(crate) use table::{apply_roles, first_findings, is_foreseen};

/// Follows what a program runs out of sight: inline code, a package's scripts, typed keys, a hosted command, or SQL.
pub(crate) fn follow_scripts(call: &Call, effects: &mut Effects) {
    inline::follow(call, effects);
    package::follow(call, effects);
    keys::follow(call, effects);
    hosted::follow(call, effects);
    database::follow(call, effects);
}

/// Runs the handler that a program's table names.
pub(crate) fn handle(handler: Handler, call: &Call, effects: &mut Effects) {
    match handler {
        Handler::Container => container::container(call, effects),
        Handler::Copy => copy::copy(call, effects),
        Handler::Database => database::database(call, effects),
        Handler::Dd => copy::dd(call, effects),
        Handler::Download => download::download(call, effects),
        Handler::Fd => fd::fd(call, effects),
        Handler::Find => find::find(call, effects),
        Handler::Forge => forge::forge(call, effects),
        Handler::Git => git::git(call, effects),
        Handler::Hookgate => hookgate::hookgate(call, effects),
        Handler::Link => copy::link(call, effects),
        Handler::Move => copy::rename(call, effects),
        Handler::Rsync | Handler::Scp => transfer::transfer(call, effects),
        Handler::Sftp => sftp::sftp(call, effects),
        Handler::Ssh => ssh::ssh(call, effects),
        Handler::Tar => archive::tar(call, effects),
        Handler::Unzip => archive::unzip(call, effects),
        Handler::Xargs => xargs::xargs(call, effects),
        // A shell needs the state of the one that starts it, so the interpreter follows it itself.
        Handler::Shell => {}
    }
}
