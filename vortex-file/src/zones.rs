//! Zone maps: tables with the statistics of each run of rows, in the current form and in the legacy one.

use std::cell::RefCell;
use std::sync::Arc;

use vortex_array::wire::{Varints, fields};
use vortex_array::{
    Array, DType, Editions, Field, Kind, Member, PType, Physical, Result, Scalar, Stats, Wire,
};

/// The rows of a zone that we write.
pub(crate) const ZONE_ROWS: usize = 8192;
/// Testing the rows of this many zones takes about as long as reading their map.
const FEW_ZONES: usize = 4;
/// String bounds are cut to this many bytes.
const BOUND_BYTES: usize = 64;

/// What one column of a zone table holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Min,
    Max,
    /// A struct of an upper bound and whether there is none.
    BoundedMax,
    NullCount,
    NanCount,
    /// Legacy: whether the bound before it is only a bound.
    Truncated,
    Unused,
}

/// The shape of a zone table.
#[derive(Clone, Debug)]
pub struct ZoneColumns {
    /// The rows in each zone but the last.
    pub zone_rows: usize,
    is_legacy: bool,
    pub(crate) columns: Vec<(Role, DType)>,
}

/// A shape, with the type of its table.
type Shape = (Arc<ZoneColumns>, DType);

/// The first shapes of a file by their metadata and their data's type. The columns of a wide table share a few.
#[derive(Default)]
pub(crate) struct KnownShapes(RefCell<Vec<(Vec<u8>, DType, Shape)>>);

impl KnownShapes {
    const MOST: usize = 16;

    /// As [`ZoneColumns::parse`].
    pub fn parse(&self, id: &str, metadata: &[u8], dtype: &DType) -> Result<Option<Shape>> {
        let mut known = self.0.borrow_mut();
        let found = known
            .iter()
            .find(|known| known.1 == *dtype && known.0 == metadata && known.2.0.layout_id() == id);
        if let Some((.., shape)) = found {
            return Ok(Some(shape.clone()));
        }
        let Some(columns) = ZoneColumns::parse(id, metadata, dtype)? else { return Ok(None) };
        let (table, columns) = (columns.table_dtype(), Arc::new(columns));
        if known.len() < Self::MOST {
            known.push((metadata.into(), dtype.clone(), (columns.clone(), table.clone())));
        }
        Ok(Some((columns, table)))
    }
}

/// Whether zones are worth storing beside the file's statistics: not if they are all alike, or are few and overlap.
pub(crate) fn tell_rows_apart(zones: &[Stats]) -> bool {
    let is_below = |low: &Stats, high: &Stats| {
        low.max.iter().zip(&high.min).all(|(max, min)| max.total_cmp(min).is_le())
    };
    let some_are_apart =
        || (0..zones.len()).any(|a| (0..zones.len()).any(|b| a != b && is_below(&zones[a], &zones[b])));
    zones.windows(2).any(|pair| pair[0] != pair[1]) && (zones.len() > FEW_ZONES || some_are_apart())
}

fn is_float(dtype: &DType) -> bool {
    dtype.ptype().is_some_and(|ptype| !ptype.is_int())
}

fn has_bounds(dtype: &DType) -> bool {
    match dtype.kind() {
        Kind::List(element) | Kind::FixedSizeList(element, _) => has_bounds(element),
        Kind::Null | Kind::Struct(_) | Kind::Map(..) | Kind::Variant => false,
        _ => true,
    }
}

fn sum_type(dtype: &DType) -> Option<DType> {
    Some(match *dtype.storage().kind() {
        Kind::Bool => PType::U64.into(),
        Kind::Primitive(ptype) if ptype.is_unsigned() => PType::U64.into(),
        Kind::Primitive(ptype) => if ptype.is_int() { PType::I64 } else { PType::F64 }.into(),
        Kind::Decimal(precision, scale) => DType::decimal((precision + 10).min(76), scale).ok()?,
        _ => return None,
    })
}

/// The column of `role` for data of `dtype`, if there is one.
fn column(role: Role, dtype: &DType, is_legacy: bool) -> Option<(Role, DType)> {
    let bound =
        (has_bounds(dtype) || is_legacy && *dtype.kind() != Kind::Null).then(|| dtype.with_nullable(true));
    let cell = match role {
        Role::Min | Role::Max => bound?,
        Role::BoundedMax => {
            DType::structure([Field::new("bound", bound?), Field::new("unknown", DType::BOOL)])
        }
        Role::NanCount if !is_float(dtype) => return None,
        Role::NullCount | Role::NanCount => PType::U64.into(),
        Role::Truncated => return bound.map(|_| (role, DType::BOOL)),
        Role::Unused => sum_type(dtype)?,
    };
    Some((role, cell.with_nullable(true)))
}

impl ZoneColumns {
    /// The table that we write for data of a flat type.
    pub(crate) fn for_writing(dtype: &DType, editions: &Editions) -> Self {
        use Role::*;
        let is_legacy = !editions.allows(Member::Layout, "vortex.zoned");
        let roles: &[Role] = match dtype.physical() {
            _ if is_legacy => &[Max, Truncated, Min, Truncated, NullCount, NanCount],
            Physical::Bytes => &[BoundedMax, Min, NullCount],
            _ => &[Max, Min, NanCount, NullCount],
        };
        Self {
            zone_rows: ZONE_ROWS,
            is_legacy,
            columns: roles.iter().filter_map(|&role| column(role, dtype, is_legacy)).collect(),
        }
    }

    /// The shape that a layout's metadata gives; `None` if the table cannot be used.
    fn parse(id: &str, metadata: &[u8], dtype: &DType) -> Result<Option<Self>> {
        use Role::*;
        let (is_legacy, mut columns) = (id == "vortex.stats", Vec::new());
        let of = |role| column(role, dtype, is_legacy);
        let unused = |dtype: DType| Some((Unused, dtype.with_nullable(true)));
        let zone_rows = match metadata {
            [a, b, c, d, bitmap @ ..] if is_legacy => {
                let flag = [unused(DType::BOOL), None];
                let by_bit =
                    [flag.clone(), flag.clone(), flag, [of(Max), of(Truncated)], [of(Min), of(Truncated)]]
                        .into_iter();
                let by_bit = by_bit.chain(
                    [of(Unused), of(NullCount), unused(PType::U64.into()), of(NanCount)]
                        .map(|one| [one, None]),
                );
                let is_set = |bit: &usize| bitmap.get(bit / 8).is_some_and(|byte| byte >> (bit % 8) & 1 == 1);
                columns.extend(
                    by_bit.enumerate().filter(|(bit, _)| is_set(bit)).flat_map(|(_, found)| found).flatten(),
                );
                u32::from_le_bytes([*a, *b, *c, *d]) as usize
            }
            [1, message @ ..] if !is_legacy => {
                for field in fields(message) {
                    let (2, _, aggregate) = field? else { continue };
                    let id = fields(aggregate).flatten().find(|field| field.0 == 1).unwrap_or_default().2;
                    columns.extend(of(match id {
                        b"vortex.min" | b"vortex.bounded_min" => Min,
                        b"vortex.max" => Max,
                        b"vortex.bounded_max" => BoundedMax,
                        b"vortex.null_count" => NullCount,
                        b"vortex.nan_count" => NanCount,
                        b"vortex.sum" => Unused,
                        _ => return Ok(None),
                    }));
                }
                Varints::parse(message)?.size(1)?
            }
            _ => 0,
        };
        Ok((zone_rows > 0).then_some(Self { zone_rows, is_legacy, columns }))
    }

    pub(crate) fn layout_id(&self) -> &'static str {
        if self.is_legacy { "vortex.stats" } else { "vortex.zoned" }
    }

    pub(crate) fn table_dtype(&self) -> DType {
        DType::structure(
            self.columns.iter().map(|(role, dtype)| Field::new(format!("{role:?}"), dtype.clone())),
        )
    }

    /// The layout's metadata, for a shape from [`Self::for_writing`].
    pub(crate) fn metadata(&self) -> Vec<u8> {
        if self.is_legacy {
            // The bits of max, min, null count and NaN count. Old readers look for each column that is named.
            let has_nans = self.columns.iter().any(|(role, _)| matches!(role, Role::NanCount));
            return [&(self.zone_rows as u32).to_le_bytes()[..], &[0x58, has_nans.into()]].concat();
        }
        let (skip_nans, limit) = (&Varints::encode(&[(1, 1)])[..], &(BOUND_BYTES as u64).to_le_bytes()[..]);
        let mut message = Wire::new("").metadata(&[1]).varints(&[(1, self.zone_rows as u64)]);
        for (role, dtype) in &self.columns {
            let (id, options) = match role {
                Role::Min if dtype.physical() == Physical::Bytes => ("vortex.bounded_min", limit),
                Role::Min => ("vortex.min", skip_nans),
                Role::Max => ("vortex.max", skip_nans),
                Role::BoundedMax => ("vortex.bounded_max", limit),
                Role::NanCount => ("vortex.nan_count", &[][..]),
                _ => ("vortex.null_count", &[][..]),
            };
            message =
                message.message(2, &Wire::new("").message(1, id.as_bytes()).message(2, options).metadata);
        }
        message.metadata
    }

    /// The table of these zones, whose bounds have been through [`shortened`].
    pub(crate) fn table(&self, zones: &[Stats]) -> Result<Array> {
        let cell = |role: Role, zone: &Stats| match role {
            Role::Min => zone.min.clone(),
            Role::Max => zone.max.clone(),
            Role::BoundedMax => zone.min.as_ref().map(|_| {
                Scalar::List(vec![zone.max.clone().unwrap_or(Scalar::Null), zone.max.is_none().into()])
            }),
            Role::NullCount => zone.null_count.map(Scalar::from),
            Role::NanCount => Some(zone.nan_count.unwrap_or(0).into()),
            Role::Truncated | Role::Unused => Some((!zone.exact).into()),
        };
        let columns = (self.columns.iter()).map(|(role, dtype)| {
            Array::from_scalars(dtype, zones.iter().map(|zone| cell(*role, zone).unwrap_or(Scalar::Null)))
        });
        Array::from_children(&self.table_dtype(), zones.len(), columns.collect::<Result<_>>()?, None)
    }
}

/// The statistics with long string bounds cut short and flagged inexact. The upper bound is left out if no short
/// string lies above it.
pub(crate) fn shortened(mut stats: Stats, dtype: &DType) -> Stats {
    let is_text = *dtype.storage().kind() == Kind::Utf8;
    for (bound, is_upper) in [(&mut stats.min, false), (&mut stats.max, true)] {
        let Some(Scalar::Bytes(bytes)) = bound else { continue };
        if bytes.len() <= BOUND_BYTES {
            continue;
        }
        stats.exact = false;
        let prefix = &bytes[..BOUND_BYTES];
        let prefix = if is_text {
            prefix.utf8_chunks().next().map_or(&[][..], |chunk| chunk.valid().as_bytes())
        } else {
            prefix
        };
        *bound = if is_upper { successor(prefix, is_text) } else { Some(prefix.to_vec()) }.map(Scalar::Bytes);
    }
    stats
}

/// A string no longer than `prefix` that is above all that start with it.
fn successor(prefix: &[u8], is_text: bool) -> Option<Vec<u8>> {
    (0..prefix.len()).rev().find_map(|last| {
        let mut above = prefix[..=last].to_vec();
        above[last] = above[last].checked_add(1)?;
        (!is_text || std::str::from_utf8(&above).is_ok()).then_some(above)
    })
}
