//! The encodings that the core holds: the plain ones, constants, chunks, dictionaries and the lazy nodes.

mod bool;
mod chunked;
mod constant;
mod deferred;
mod dict;
mod list;
mod look_up;
mod masked;
mod plain;
mod relabel;
mod selection;
mod structure;
mod varbin;
mod views;
mod widen;

pub use bool::Bool;
pub use chunked::Chunked;
pub use constant::Constant;
pub use deferred::Deferred;
pub use dict::{Dict, Dictionary};
pub use list::{FixedSizeList, List, ListView};
pub use masked::Masked;
pub use plain::Plain;
pub use relabel::Relabel;
pub use selection::{Slice, Take};
pub use structure::Struct;
pub use varbin::VarBin;
pub use views::Views;
pub use widen::Widen;

use crate::{Reader, Registry};

pub(crate) fn register(registry: &mut Registry) {
    let (first, lists) = ("core2025.05.0", "core2025.10.0");
    let readers: [(&str, &str, Reader); 18] = [
        ("vortex.null", first, constant::read_null),
        ("vortex.constant", first, constant::read),
        ("vortex.bool", first, bool::read),
        ("vortex.bytebool", first, bool::read_bytes),
        ("vortex.primitive", first, plain::read),
        ("vortex.decimal", first, plain::read_decimal),
        ("vortex.varbin", first, varbin::read),
        ("vortex.varbinview", first, views::read),
        ("vortex.struct", first, structure::read),
        ("vortex.list", first, list::read),
        ("vortex.ext", first, relabel::read_extension),
        ("vortex.chunked", first, chunked::read),
        ("vortex.dict", first, dict::read),
        ("vortex.decimal_byte_parts", first, widen::read_decimal_parts),
        ("vortex.listview", lists, list::read_view),
        ("vortex.fixed_size_list", lists, list::read_fixed_size),
        ("vortex.masked", lists, masked::read),
        ("vortex.map", "core2026.08.2", relabel::read_map),
    ];
    for (id, edition, reader) in readers {
        registry.add_array(id, Some(edition), reader);
    }
}
