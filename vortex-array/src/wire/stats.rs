//! `ArrayStats` tables.

use super::flat::{Builder, Built, Table, slot, table};
use crate::{DType, Editions, Result, Scalar, Stats};

impl Stats {
    /// Parses the statistics of rows of `dtype`.
    pub fn from_table(table: Table, dtype: &DType) -> Result<Self> {
        let bound = |index| {
            let bytes = table.bytes(index)?;
            let bound = (!bytes.is_empty()).then(|| Scalar::from_wire(bytes, dtype)).transpose()?;
            Result::<_>::Ok(bound.filter(|bound| !bound.is_null() && bound.check(dtype).is_ok()))
        };
        Ok(Self {
            min: bound(0)?,
            max: bound(2)?,
            exact: table.flag(1)? && table.flag(3)?,
            is_sorted: table.find::<u8>(5)?.map(|flag| flag != 0),
            null_count: table.find(8)?,
            nan_count: table.find(10)?,
        })
    }

    /// Builds the table for rows of `dtype`.
    pub fn to_table(&self, builder: &mut Builder, dtype: &DType, editions: &Editions) -> Built {
        let bounds = [(0, &self.min), (2, &self.max)].map(|(index, bound)| {
            Some((index, builder.create_vector(&bound.as_ref()?.to_wire(dtype, editions))))
        });
        table(builder, |builder| {
            for (index, count) in [(8, self.null_count), (10, self.nan_count)] {
                count.inspect(|&count| builder.push_slot_always(slot(index), count));
            }
            for (index, bound) in bounds.into_iter().flatten() {
                builder.push_slot_always(slot(index), bound);
                builder.push_slot(slot(index + 1), self.exact, false);
            }
            self.is_sorted.inspect(|&sorted| builder.push_slot_always(slot(5), sorted));
        })
    }
}
