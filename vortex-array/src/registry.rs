//! What plugins register: readers by wire ID, edition membership, compression schemes, functions and Arrow importers.

use std::collections::HashMap;
use std::sync::Arc;

use crate::editions::{Membership, newest};
use crate::expr::Function;
use crate::scheme::Scheme;
use crate::{Array, BooleanBuffer, DType, Editions, Member, Result, WireNode};

/// Builds an array from its wire form. It checks the node's structure and must not read its data.
pub type Reader = fn(&WireNode) -> Result<Array>;

/// Builds an array of the given type from an Arrow array of an extension type. The bits mark the rows that no
/// null parent hides; the others may hold anything.
pub type Importer = fn(&Registry, &arrow_array::ArrayRef, &DType, Option<&BooleanBuffer>) -> Result<Array>;

/// Checks, in an array of any type, what decoding does not. `vtx verify` runs it on every column.
pub type Check = fn(&Array) -> Result<()>;

/// Everything that readers, writers and the compressor know about encodings. It is a value, not a global.
#[derive(Clone)]
pub struct Registry {
    pub(crate) readers: Arc<HashMap<&'static str, Reader>>,
    membership: Membership,
    checks: Vec<Check>,
    schemes: Vec<Arc<dyn Scheme>>,
    importers: HashMap<&'static str, Importer>,
    functions: HashMap<&'static str, Function>,
}

impl Default for Registry {
    /// The plain encodings, the layouts and the extension types; no compression.
    fn default() -> Self {
        let mut registry = Self {
            readers: Arc::default(),
            membership: HashMap::new(),
            checks: Vec::new(),
            schemes: Vec::new(),
            functions: HashMap::new(),
            importers: HashMap::new(),
        };
        crate::arrays::register(&mut registry);
        let first = Some("core2025.05.0");
        for id in ["vortex.flat", "vortex.chunked", "vortex.struct", "vortex.dict", "vortex.stats"] {
            registry.add_member(Member::Layout, id, first);
        }
        registry.add_member(Member::Layout, "vortex.zoned", Some("core2026.08.0"));
        for id in ["vortex.date", "vortex.time", "vortex.timestamp"] {
            registry.add_member(Member::Type, id, first);
        }
        registry.add_member(Member::Type, "vortex.uuid", Some(crate::DEFAULT_EDITION));
        registry.add_member(Member::Type, "vortex.json", None);
        registry.add_member(Member::Type, "vortex.duration", None);
        registry
    }
}

impl Registry {
    /// Registers an array ID with the edition that it joined, named like `family2027.01.0`. An ID in no
    /// edition is read and never written.
    pub fn add_array(&mut self, id: &'static str, edition: Option<&'static str>, reader: Reader) {
        Arc::make_mut(&mut self.readers).insert(id, reader);
        self.add_member(Member::Array, id, edition);
    }

    /// Registers an ID with the edition that it joined.
    pub fn add_member(&mut self, member: Member, id: &'static str, edition: Option<&'static str>) {
        self.membership.insert((member, id), edition);
    }

    /// Registers a way to compress. Of two that tie, the earlier wins. It replaces one of the same name.
    pub fn add_scheme(&mut self, scheme: impl Scheme + 'static) {
        match self.schemes.iter_mut().find(|known| known.name() == scheme.name()) {
            Some(known) => *known = Arc::new(scheme),
            None => self.schemes.push(Arc::new(scheme)),
        }
    }

    /// Registers how to import the Arrow extension type of this name.
    pub fn add_importer(&mut self, extension: &'static str, importer: Importer) {
        self.importers.insert(extension, importer);
    }

    /// Registers a function of expressions under a lower-case name.
    pub fn add_function(&mut self, name: &'static str, function: Function) {
        self.functions.insert(name, function);
    }

    /// Registers a check of rows.
    pub fn add_check(&mut self, check: Check) {
        self.checks.push(check);
    }

    /// The checks of rows.
    pub fn checks(&self) -> &[Check] {
        &self.checks
    }

    /// The function of this name.
    pub fn function(&self, name: &str) -> Option<Function> {
        self.functions.get(name).copied()
    }

    /// The importer of an Arrow extension type.
    pub fn importer(&self, extension: &str) -> Option<Importer> {
        self.importers.get(extension).copied()
    }

    /// The compression schemes.
    pub fn schemes(&self) -> &[Arc<dyn Scheme>] {
        &self.schemes
    }

    /// Whether the ID is registered.
    pub fn knows(&self, member: Member, id: &str) -> bool {
        self.membership.contains_key(&(member, id))
    }

    /// The editions of these names, each in full or a family for its newest. The default core edition is on
    /// unless another is named.
    pub fn editions(&self, names: &[impl AsRef<str>]) -> Result<Editions> {
        Editions::resolve(&self.membership, &names.iter().map(AsRef::as_ref).collect::<Vec<_>>())
    }

    /// The newest edition of every family.
    pub fn all_editions(&self) -> Result<Editions> {
        self.editions(&newest(self.membership.values().flatten().copied()))
    }

    /// The oldest editions that hold all these IDs. IDs in no edition are left out.
    pub fn editions_needed<'a>(&self, ids: impl IntoIterator<Item = (Member, &'a str)>) -> Vec<&'static str> {
        newest(ids.into_iter().filter_map(|id| *self.membership.get(&id)?))
    }
}
