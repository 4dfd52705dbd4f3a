//! `vtx verify`

use std::io::Write;
use std::path::Path;

use vtx_formats::printable;

use super::failure::{Failure, Result};
use super::files::{self, Vortex};
use super::text::count;

pub(super) fn run(path: &Path) -> Result<()> {
    let vortex = Vortex::open(&files::input(path)?)?;
    let (name, file) = (&vortex.name, &vortex.file);
    let damage = file.verify().map_err(|error| vortex.blame(error))?;
    let mut lines: Vec<_> = damage.iter().map(ToString::to_string).collect();
    if damage.is_empty() {
        lines.push(format!("{name}: no damage found in {}", count(file.len(), "row")));
    }
    if !file.has_checksums() {
        lines.push(format!(
            "{name} has no checksums: changed values that still fit its structure go unnoticed"
        ));
    }
    let printed = lines.iter().try_for_each(|line| writeln!(std::io::stdout(), "{}", printable(line)));
    // Damage decides the exit status, even if nobody reads the list.
    if !damage.is_empty() {
        return Err(Failure::Failed(format!("{name} is damaged in {}", count(damage.len() as u64, "place"))));
    }
    Ok(printed?)
}
