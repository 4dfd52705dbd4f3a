//! Reading ranges of one version of an object.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::{GetOptions, GetRange, ObjectMeta};
use vortex_array::{Error, Result, ensure};
use vortex_file::{Prefetched, ReadAt, TAIL_BYTES};

use crate::Object;
use crate::error::{changed, io_error};
use crate::runtime::wait;

/// Ranges at most this far apart are fetched as one, and so are those apart by an eighth of what they hold.
const SMALL_GAP: u64 = 16 << 10;
const MAX_GAP: u64 = 1 << 20;
/// A longer range is fetched in several requests, since one connection is slow.
const REQUEST_BYTES: u64 = 8 << 20;
const CONCURRENT_REQUESTS: usize = 16;
/// The largest object that is held whole because its server does not send ranges.
const MAX_WHOLE_BYTES: u64 = 256 << 20;

/// Some bytes of the object, and the position of the first.
type Piece = (u64, Bytes);

/// An open object. Once the object is replaced, every request for it is an error.
pub struct RemoteFile {
    object: Object,
    version: ObjectMeta,
    process: u32,
    /// What opening fetched.
    ends: Vec<Piece>,
    /// Each in ascending order, and held by whoever asked for it.
    prefetched: Mutex<Vec<Weak<Vec<Piece>>>>,
}

impl Object {
    /// Opens the object for reading, and fetches its end.
    pub fn open(&self) -> Result<RemoteFile> {
        let (version, end) = match self.get(Some(GetRange::Suffix(TAIL_BYTES))) {
            Err(error) if error.kind() == ErrorKind::Unsupported => return self.open_from_start(),
            other => other?,
        };
        Ok(RemoteFile::new(self, version, vec![end]))
    }

    /// Opens the version of the object that a listing showed. It makes no request yet.
    pub fn open_version(&self, version: ObjectMeta) -> RemoteFile {
        RemoteFile::new(self, version, Vec::new())
    }

    /// Azure counts ranges only from the start, and some web servers send none at all.
    fn open_from_start(&self) -> Result<RemoteFile> {
        let (version, start) = match self.get(Some((0..TAIL_BYTES).into())) {
            Err(error) if error.kind() == ErrorKind::Unsupported => self.get(None),
            other => other,
        }?;
        let size = version.size;
        let mut file = RemoteFile::new(self, version, vec![start]);
        // Enough for the footer of all but the widest tables, which would cost a third request.
        let tail = size.saturating_sub((size / 256).clamp(4 * TAIL_BYTES, REQUEST_BYTES))..size;
        file.ends.extend(file.fetch(file.missing(tail))?);
        Ok(file)
    }

    fn get(&self, range: Option<GetRange>) -> io::Result<(ObjectMeta, Piece)> {
        let is_whole = range.is_none();
        let response = self.request(async move |store, path| {
            store.get_opts(&path, GetOptions { range, ..GetOptions::default() }).await
        })?;
        if is_whole && response.meta.size > MAX_WHOLE_BYTES {
            let why = "the server does not send ranges, and the file is over 256 MiB; download it first";
            return Err(io::Error::new(ErrorKind::Unsupported, why));
        }
        let (version, start) = (response.meta.clone(), response.range.start);
        Ok((version, (start, wait(response.bytes())?.map_err(io_error)?)))
    }
}

impl RemoteFile {
    fn new(object: &Object, version: ObjectMeta, ends: Vec<Piece>) -> Self {
        Self {
            object: object.clone(),
            version,
            process: std::process::id(),
            ends,
            prefetched: Mutex::default(),
        }
    }

    /// The bytes at hand from `position` on, if there are any.
    fn held_at(&self, position: u64) -> Option<Bytes> {
        let within = |(start, bytes): &Piece| {
            let skipped = position.checked_sub(*start).filter(|&skipped| skipped < bytes.len() as u64)?;
            Some(bytes.slice(skipped as usize..))
        };
        self.ends.iter().find_map(within).or_else(|| {
            let prefetched = self.prefetched.lock().unwrap_or_else(PoisonError::into_inner);
            prefetched.iter().filter_map(Weak::upgrade).find_map(|pieces| {
                within(&pieces[pieces.partition_point(|piece| piece.0 <= position).checked_sub(1)?])
            })
        })
    }

    /// What is left of `range` without the bytes at hand at its start, unless that is nothing.
    fn missing(&self, mut range: Range<u64>) -> Option<Range<u64>> {
        while let Some(held) = self.held_at(range.start).filter(|_| !range.is_empty()) {
            range.start += held.len() as u64;
        }
        (!range.is_empty()).then_some(range)
    }

    /// The bytes of the ranges, which ascend, in concurrent requests.
    fn fetch(&self, ranges: impl IntoIterator<Item = Range<u64>>) -> Result<Vec<Piece>> {
        let split = |range: Range<u64>| {
            range.clone().step_by(REQUEST_BYTES as usize).map(move |at| at..range.end.min(at + REQUEST_BYTES))
        };
        let object = match &self.object.reconnect {
            Some(reconnect) if self.process != std::process::id() => reconnect()?,
            _ => self.object.clone(),
        };
        let requests: Vec<_> = (ranges.into_iter().flat_map(split))
            .map(|range| fetch_range(object.clone(), self.version.clone(), range))
            .collect();
        let fetched = wait(stream::iter(requests).buffered(CONCURRENT_REQUESTS).try_collect())?;
        fetched.map_err(|error: io::Error| match error.kind() {
            ErrorKind::StaleNetworkFileHandle => Error::Corrupt(error.to_string()),
            _ => error.into(),
        })
    }
}

async fn fetch_range(object: Object, version: ObjectMeta, range: Range<u64>) -> io::Result<Piece> {
    // A weak tag never satisfies a condition, and some servers ignore conditions, so the answer is checked too.
    let if_match = version.e_tag.clone().filter(|tag| !tag.starts_with("W/"));
    let options = GetOptions { range: Some(range.clone().into()), if_match, ..GetOptions::default() };
    let response = object.store.get_opts(&object.path, options).await.map_err(io_error)?;
    let is_same = match (&response.meta.e_tag, &version.e_tag) {
        (Some(now), Some(before)) => now.trim_matches('"') == before.trim_matches('"'),
        _ => response.meta.last_modified == version.last_modified,
    };
    if !is_same || response.meta.size != version.size {
        return Err(changed());
    }
    let bytes = response.bytes().await.map_err(io_error)?;
    if bytes.len() as u64 != range.end - range.start {
        return Err(io::Error::new(
            ErrorKind::UnexpectedEof,
            "the server sent other than the range asked for",
        ));
    }
    Ok((range.start, bytes))
}

/// Ascending ranges that cover the given ones, joined where the bytes between cost less than a request.
fn coalesced(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let gap = ((next.end - next.start).min(last.end - last.start) / 8).clamp(SMALL_GAP, MAX_GAP);
        let joins = next.start <= last.end + gap;
        last.end = if joins { last.end.max(next.end) } else { last.end };
        joins
    });
    ranges
}

impl ReadAt for RemoteFile {
    fn size(&self) -> u64 {
        self.version.size
    }

    fn read_at(&self, mut position: u64, mut bytes: &mut [u8]) -> Result<()> {
        let end = position.saturating_add(bytes.len() as u64);
        ensure!(end <= self.size(), Corrupt, "the file ends early");
        while position < end {
            let pieces = match self.held_at(position) {
                Some(held) => vec![(position, held)],
                None => self.fetch(Some(position..end))?,
            };
            for (_, piece) in pieces {
                let len = piece.len().min(bytes.len());
                bytes[..len].copy_from_slice(&piece[..len]);
                (position, bytes) = (position + len as u64, &mut bytes[len..]);
            }
        }
        Ok(())
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn prefetch(&self, ranges: Vec<Range<u64>>) -> Result<Prefetched> {
        // What another scan holds may be gone when this one reads it; that costs a request, and nothing else.
        let missing = ranges.into_iter().filter_map(|range| self.missing(range)).collect();
        let pieces = Arc::new(self.fetch(coalesced(missing))?);
        let mut prefetched = self.prefetched.lock().unwrap_or_else(PoisonError::into_inner);
        prefetched.retain(|pieces| pieces.strong_count() > 0);
        prefetched.push(Arc::downgrade(&pieces));
        Ok(Box::new(pieces))
    }
}

#[cfg(test)]
mod tests {
    use super::coalesced;

    #[test]
    fn near_ranges_join_and_far_ones_do_not() {
        let ranges = vec![900_000..900_010, 10..20, 0..4_000, 15_000..16_000, 500_000..500_100];
        assert_eq!(coalesced(ranges), [0..16_000, 500_000..500_100, 900_000..900_010]);
    }
}
