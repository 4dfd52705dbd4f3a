//! Compressing rows into chunks and pages.

use pco::errors::PcoResult;
use pco::wrapped::{ChunkCompressor, FileCompressor};
use pco::{ChunkConfig, PagingSpec};
use vortex_array::scheme::{Cascade, Estimate, Input, Scheme};
use vortex_array::{Array, Buffer, PType, Result, err};

use crate::array::{ChunkInfo, Metadata, PageInfo, Pco, is_readable, ptype_of};
use crate::chunk::MAX_CHUNK_VALUES;

/// A point read decodes one page, and each page costs about 50 bytes.
const PAGE_VALUES: usize = 16 << 10;
/// An estimate compresses this many runs of values, long enough to show trends and repeats.
const SAMPLE_RUNS: usize = 4;
const SAMPLE_RUN_VALUES: usize = 4096;

/// The compressed pieces of some values.
#[derive(Default)]
struct Pieces {
    meta: Metadata,
    chunk_metas: Vec<Buffer>,
    pages: Vec<Buffer>,
}

impl Pieces {
    fn new(ptype: PType, values: &Array) -> Result<Self> {
        let (file, mut pieces) = (FileCompressor::default(), Self::default());
        let config = ChunkConfig::default().with_paging_spec(PagingSpec::EqualPagesUpTo(PAGE_VALUES));
        let added = with_number!(ptype, T => {
            let values = values.values::<T>()?;
            values.chunks(MAX_CHUNK_VALUES).try_for_each(|chunk| pieces.add(file.chunk_compressor(chunk, &config)?))
        });
        pieces.meta.header =
            added.and(file.write_header(Vec::new())).map_err(|error| err!(Invalid, "pco: {error}"))?;
        Ok(pieces)
    }

    fn add(&mut self, mut chunk: ChunkCompressor) -> PcoResult<()> {
        self.chunk_metas.push(Buffer::copy_of(&chunk.write_meta(Vec::new())?));
        let pages: Vec<_> =
            chunk.n_per_page().into_iter().map(|count| PageInfo { count: count as u32 }).collect();
        for page in 0..pages.len() {
            self.pages.push(Buffer::copy_of(&chunk.write_page(page, Vec::new())?));
        }
        self.meta.chunks.push(ChunkInfo { pages });
        Ok(())
    }
}

fn compress(ptype: PType, input: &Input, validity: Option<Array>) -> Result<Array> {
    let Pieces { meta, chunk_metas, pages } = Pieces::new(ptype, &vortex_paged::valid_rows(input)?)?;
    Pco::try_new(input.dtype(), input.len(), meta, [chunk_metas, pages].concat(), validity)
}

/// Compresses an array of 16-, 32- or 64-bit numbers.
pub fn encode(array: &Array) -> Result<Array> {
    let ptype = ptype_of(array.dtype()).ok_or_else(|| err!(Invalid, "pco cannot hold {}", array.dtype()))?;
    let input = Input::new(array)?;
    compress(ptype, &input, input.validity().cloned().map(Array::from))
}

pub(crate) struct PcoScheme;

fn usable_ptype(input: &Input, cascade: &dyn Cascade) -> Option<PType> {
    ptype_of(input.dtype()).filter(|_| is_readable(cascade.editions()) && input.null_count() < input.len())
}

impl Scheme for PcoScheme {
    fn name(&self) -> &'static str {
        "pco"
    }

    fn wire_ids(&self) -> &'static [&'static str] {
        &[crate::ID]
    }

    fn is_compact_only(&self) -> bool {
        true
    }

    fn keeps_nulls(&self) -> bool {
        true
    }

    fn estimate(&self, input: &Input, cascade: &mut dyn Cascade) -> Result<Estimate> {
        let Some(ptype) = usable_ptype(input, cascade) else { return Ok(Estimate::Skip) };
        let values = vortex_paged::valid_rows(input)?;
        let stride = values.len().div_ceil(SAMPLE_RUNS).max(SAMPLE_RUN_VALUES);
        let runs = (0..values.len())
            .step_by(stride)
            .map(|start| values.slice(start..values.len().min(start + SAMPLE_RUN_VALUES)));
        let sample = Array::chunked(values.dtype(), runs.collect::<Result<_>>()?)?;
        let Pieces { chunk_metas, pages, .. } = Pieces::new(ptype, &sample)?;
        let [meta, pages] =
            [chunk_metas, pages].map(|buffers| buffers.iter().map(Buffer::len).sum::<usize>());
        let validity = input.validity().map_or(0, |valid| valid.len() / 8);
        Ok(Estimate::Bytes(meta + pages * values.len() / sample.len() + validity))
    }

    fn compress(&self, input: &Input, cascade: &mut dyn Cascade) -> Result<Option<Array>> {
        let Some(ptype) = usable_ptype(input, cascade) else { return Ok(None) };
        let validity =
            input.validity().map(|valid| cascade.compress(0, &valid.clone().into(), &[])).transpose()?;
        compress(ptype, input, validity).map(Some)
    }
}
