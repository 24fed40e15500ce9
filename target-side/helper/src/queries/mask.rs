//! Masking text that a caller brings, and what another query streams.

use std::path::PathBuf;

use hookgate_protocol::{Bytes, CHUNK, Channel, Event, Exec, Failure, Io, Masked, TargetPath};
use serde_json::Value;

use crate::facts::resolve_or_normalize;
use crate::mask::MaskedStream;
use crate::prepare::{Prepared, prepare};
use crate::scope::Scope;

pub(super) fn texts(
    texts: &[Bytes],
    commands: &[Exec],
    paths: &[TargetPath],
    scope: &Scope,
) -> Result<Masked, Failure> {
    let analyse = |exec: &Exec| prepare(&Event::Exec(exec.clone()), scope);
    let prepared = commands.iter().map(analyse).collect::<Result<Vec<_>, _>>()?;
    let paths: Vec<PathBuf> =
        paths.iter().map(|path| resolve_or_normalize(&path.anchor(&scope.dirs.home, &scope.cwd))).collect();
    let sources = prepared.iter().flat_map(Prepared::sources).chain(paths.iter().map(PathBuf::as_path));
    let masker = scope.masks().then(|| scope.masker(sources)).transpose()?;
    let mask = |text: &Bytes| masker.as_ref().map_or_else(|| text.clone(), |masker| masker.masked(&text.0).into());
    let reaches = prepared.into_iter().flat_map(|prepared| prepared.remote_parts).collect();
    Ok(Masked { texts: texts.iter().map(mask).collect(), reaches, warnings: Vec::new() })
}

pub(super) fn streamed(
    scope: &Scope,
    io: &mut Io,
    answer: impl FnOnce(&mut Io) -> Result<Value, Failure>,
) -> Result<Value, Failure> {
    let mut stream = MaskedStream::new(scope.masker([])?);
    let mut send = |bytes: Vec<u8>| bytes.chunks(CHUNK).try_for_each(|chunk| (io.output)(Channel::Stdout, chunk));
    let output = Box::new(|_, bytes: &[u8]| send(stream.push(bytes)));
    let value = answer(&mut Io { input: None, output, cancel: io.cancel.clone() })?;
    send(stream.finish()).map_err(|error| Failure::io("cannot send the answer", error))?;
    Ok(value)
}
