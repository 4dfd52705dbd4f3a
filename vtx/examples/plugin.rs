//! An encoding from outside the library: integers that are all multiples of one factor, such as amounts in
//! whole thousands. `cargo run --example plugin` writes a file with it; docs/plugins.md walks through it.

use std::sync::Arc;

use vtx::arrow_array::{Int64Array, RecordBatch};
use vtx::{File, Registry, Result, WriteOptions, Writer};

mod multiples {
    use vtx::array::scheme::{Cascade, Estimate, Input, Scheme};
    use vtx::array::wire::Varints;
    use vtx::array::{
        Array, Editions, Encoding, Out, PType, Registry, Result, Rows, Wire, WireNode, ensure, vectorized,
    };

    const ID: &str = "example.multiples";

    pub fn register(registry: &mut Registry) {
        registry.add_array(ID, Some("example2027.01.0"), read);
        registry.add_scheme(MultiplesScheme);
    }

    /// Each row is its one child's row times `factor`. The child has the nulls.
    #[derive(Debug)]
    struct Multiples {
        factor: i64,
    }

    fn multiples(quotients: Array, factor: i64) -> Array {
        Array::new(Multiples { factor }, quotients.dtype().clone(), quotients.len(), vec![quotients], vec![])
    }

    impl Encoding for Multiples {
        fn name(&self) -> &'static str {
            "multiples"
        }

        fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
            let (out, factor) = (out.fixed::<i64>()?, self.factor);
            this.child(0).decode_into(rows, out)?;
            vectorized!(out.iter_mut().for_each(move |value| *value = value.wrapping_mul(factor)));
            Ok(())
        }

        fn write(&self, this: &Array, _: &Editions) -> Result<Option<Wire>> {
            let wire = Wire::new(ID).varints(&[(1, self.factor as u64)]);
            Ok(Some(wire.children(this.children()).nulls_from(0)))
        }
    }

    fn read(node: &WireNode) -> Result<Array> {
        ensure!(node.ptype()? == PType::I64, Corrupt, "it cannot hold {}", node.dtype());
        node.expect_children(1)?;
        let factor = Varints::parse(node.metadata())?.get(1) as i64;
        Ok(multiples(node.child(0, node.dtype(), node.len())?, factor))
    }

    fn common_factor(a: u64, b: u64) -> u64 {
        if b == 0 { a } else { common_factor(b, a % b) }
    }

    struct MultiplesScheme;

    impl Scheme for MultiplesScheme {
        fn name(&self) -> &'static str {
            "multiples"
        }

        fn wire_ids(&self) -> &'static [&'static str] {
            &[ID]
        }

        fn estimate(&self, _: &Input, _: &mut dyn Cascade) -> Result<Estimate> {
            Ok(Estimate::Sample)
        }

        fn compress(&self, input: &Input, cascade: &mut dyn Cascade) -> Result<Option<Array>> {
            if input.ptype() != Some(PType::I64) {
                return Ok(None);
            }
            let values = input.values().values::<i64>()?;
            let factor = values.iter().fold(0, |factor, value| common_factor(value.unsigned_abs(), factor));
            let Ok(factor @ 2..) = i64::try_from(factor) else { return Ok(None) };
            let quotients = values.iter().map(|value| value / factor).collect();
            let quotients = cascade.compress(0, &Array::from_values(input.dtype(), quotients)?, &[])?;
            Ok(Some(multiples(quotients, factor)))
        }
    }
}

/// Every encoding of the library, and ours.
fn registry() -> Arc<Registry> {
    let mut registry = Registry::clone(&vtx::registry());
    multiples::register(&mut registry);
    registry.into()
}

/// Amounts in whole millions, a few of them null.
fn budgets() -> Result<RecordBatch> {
    let amounts = (0..50_000i64).map(|row| (row % 97 != 0).then_some(row * 7919 % 65_521 * 1_000_000));
    Ok(RecordBatch::try_from_iter([("amount", Arc::new(Int64Array::from_iter(amounts)) as _)])?)
}

/// A temporary file of the batch, with these editions on besides the default one.
fn write(batch: &RecordBatch, editions: &[&str]) -> Result<tempfile::NamedTempFile> {
    let options =
        WriteOptions { editions: editions.iter().map(|&name| name.into()).collect(), ..Default::default() };
    let mut writer = Writer::new(tempfile::NamedTempFile::new()?, batch.schema(), registry(), &options)?;
    writer.write(batch)?;
    Ok(writer.finish()?.0)
}

fn main() -> Result<()> {
    for editions in [&[][..], &["example"]] {
        let file = File::open(write(&budgets()?, editions)?, registry())?;
        let ids: Vec<_> = file.array_ids().collect();
        println!("editions {editions:?}: {} bytes, using {}", file.size(), ids.join(", "));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use vtx::array::conformance;
    use vtx::{Array, Compressor, col};

    use super::*;

    #[test]
    fn the_compressor_picks_it_only_under_its_edition() -> Result<()> {
        let core = File::open(write(&budgets()?, &[])?, registry())?;
        let ours = File::open(write(&budgets()?, &["example"])?, registry())?;
        assert!(core.array_ids().all(|id| id != "example.multiples"));
        assert!(ours.array_ids().any(|id| id == "example.multiples"));
        assert!(ours.size() < core.size() / 2);
        Ok(())
    }

    #[test]
    fn a_file_round_trips_and_can_be_filtered() -> Result<()> {
        let batch = budgets()?;
        let path = write(&batch, &["example"])?;
        let file = File::open(&path, registry())?;
        assert_eq!(
            file.scan().filter(col("amount").equals(7_919_000_000i64)).collect()?,
            [batch.slice(1, 1)]
        );
        assert_eq!(file.scan().collect()?, [batch]);
        Ok(())
    }

    #[test]
    fn a_reader_without_it_names_it() -> Result<()> {
        let path = write(&budgets()?, &["example"])?;
        let error = vtx::open(&path)?.scan().collect().unwrap_err().to_string();
        assert!(error.contains("unknown encoding 'example.multiples': no plugin is registered"), "{error}");
        Ok(())
    }

    #[test]
    fn it_conforms() -> Result<()> {
        let plain = Array::from_slice(&Vec::from_iter((0..2000i64).map(|row| row * row % 4001 * -3_000_000)));
        let encoded =
            Compressor::new(&registry(), registry().editions(&["example"])?, false).compress(&plain)?;
        assert_eq!(encoded.encoding().name(), "multiples");
        conformance::check(&registry(), &encoded, &plain);
        Ok(())
    }
}
