//! Editions: named sets of wire IDs that a writer may use.

use std::collections::HashMap;
use std::sync::Arc;

use crate::{Result, bail, err};

/// The edition that a writer uses unless told otherwise.
pub const DEFAULT_EDITION: &str = "core2026.08.3";

/// The core editions, each with the oldest release 0.N of the reference implementation that must read it.
pub(crate) const CORE_EDITIONS: [(&str, u32); 7] = [
    ("core2025.05.0", 36),
    ("core2025.06.0", 42),
    ("core2025.10.0", 54),
    ("core2026.08.0", 84),
    ("core2026.08.1", 84),
    ("core2026.08.2", 85),
    (DEFAULT_EDITION, 85),
];

/// The namespace of a wire ID.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Member {
    /// An array encoding.
    Array,
    /// A file layout.
    Layout,
    /// An extension type.
    Type,
}

/// Each known ID, and the edition that it joined if any.
pub(crate) type Membership = HashMap<Id, Option<&'static str>>;
type Id = (Member, &'static str);

/// The family and the (year, month, number) of an edition's name.
fn parse(name: &str) -> (&str, Vec<u32>) {
    let (family, version) = name.split_at(name.find(|c: char| c.is_ascii_digit()).unwrap_or(name.len()));
    (family, version.split('.').filter_map(|part| part.parse().ok()).collect())
}

/// The editions that a writer has enabled, at most one of each family. Made by [`crate::Registry::editions`].
#[derive(Clone, Debug)]
pub struct Editions {
    enabled: Vec<&'static str>,
    /// Each known ID's edition, and whether it is enabled.
    members: Arc<HashMap<Id, (Option<&'static str>, bool)>>,
}

impl Editions {
    pub(crate) fn resolve(membership: &Membership, names: &[&str]) -> Result<Self> {
        let mut known: Vec<_> =
            membership.values().flatten().copied().chain(CORE_EDITIONS.map(|core| core.0)).collect();
        known.sort_by_cached_key(|name| parse(name));
        known.dedup();
        let mut enabled: Vec<&'static str> = Vec::new();
        for name in names {
            let edition = known.iter().rev().find(|known| known == &name || parse(known).0 == *name);
            let edition = edition
                .ok_or_else(|| err!(Invalid, "unknown edition '{name}'; choose from {}", known.join(", ")))?;
            match enabled.iter().find(|other| parse(other).0 == parse(edition).0) {
                Some(other) if other != edition => {
                    bail!(Invalid, "editions {other} and {edition} are of one family")
                }
                Some(_) => {}
                None => enabled.push(edition),
            }
        }
        if !enabled.iter().any(|name| parse(name).0 == "core") {
            enabled.push(DEFAULT_EDITION);
        }
        let versions: Vec<_> = enabled.iter().map(|name| parse(name)).collect();
        let covers = |edition| {
            let (family, version) = parse(edition);
            versions.iter().any(|(on, newest)| *on == family && *newest >= version)
        };
        let members = membership.iter().map(|(&id, &edition)| (id, (edition, edition.is_some_and(covers))));
        Ok(Self { members: Arc::new(members.collect()), enabled })
    }

    /// Whether a writer may use this ID.
    pub fn allows(&self, member: Member, id: &str) -> bool {
        self.members.get(&(member, id)).is_some_and(|&(_, enabled)| enabled)
    }

    /// Whether a writer may use this array ID.
    pub fn allows_array(&self, id: &str) -> bool {
        self.allows(Member::Array, id)
    }

    /// An error, naming the edition that would allow the ID, unless a writer may use it.
    pub fn require(&self, member: Member, id: &str) -> Result<()> {
        match self.members.get(&(member, id)) {
            Some((_, true)) => Ok(()),
            Some((Some(edition), _)) => bail!(
                Unsupported,
                "{id} is not in the enabled editions ({}); it needs edition {edition} of the family '{}'",
                self.enabled.join(", "),
                parse(edition).0
            ),
            _ => bail!(Unsupported, "{id} is in no edition, so it cannot be written"),
        }
    }

    /// The oldest release 0.N of the reference implementation that must read what is written. Some IDs gained
    /// forms that older releases refuse.
    pub fn oldest_reader(&self) -> u32 {
        CORE_EDITIONS.iter().find(|(name, _)| self.enabled.contains(name)).map_or(u32::MAX, |core| core.1)
    }
}

/// The newest edition of each family among `editions`.
pub(crate) fn newest(editions: impl Iterator<Item = &'static str>) -> Vec<&'static str> {
    let mut editions: Vec<_> = editions.collect();
    editions.sort_by_cached_key(|name| (parse(name).0, std::cmp::Reverse(parse(name).1)));
    editions.dedup_by_key(|name| parse(name).0);
    editions
}
