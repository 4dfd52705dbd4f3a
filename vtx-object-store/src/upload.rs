//! Writing an object, whole or not at all.

use std::collections::VecDeque;
use std::io::{self, Write};

use object_store::{MultipartUpload, ObjectStoreExt};
use tokio::task::JoinHandle;
use vortex_file::Destination;

use crate::Object;
use crate::error::io_error;
use crate::runtime::{runtime, wait};

/// The size of the first parts. It doubles after each [`PARTS_OF_ONE_SIZE`], since S3 takes at most 10,000.
const PART_BYTES: usize = 8 << 20;
const PARTS_OF_ONE_SIZE: usize = 2000;
const CONCURRENT_PARTS: usize = 8;

/// An object on its way to a store. It appears on [`Destination::commit`]; dropping it removes what was sent.
pub struct Upload {
    object: Object,
    unsent: Vec<u8>,
    /// Started once there is more than one part.
    multipart: Option<Box<dyn MultipartUpload>>,
    sending: VecDeque<JoinHandle<object_store::Result<()>>>,
    parts: usize,
    has_failed: bool,
}

impl Object {
    /// Starts to write the object.
    pub fn upload(&self) -> Upload {
        let (object, sending) = (self.clone(), VecDeque::new());
        Upload { object, unsent: Vec::new(), multipart: None, sending, parts: 0, has_failed: false }
    }
}

impl Upload {
    /// Waits until at most this many parts are on their way.
    fn settle(&mut self, most: usize) -> io::Result<()> {
        while let Some(part) = (self.sending.len() > most).then(|| self.sending.pop_front()).flatten() {
            wait(part)??.map_err(io_error)?;
        }
        Ok(())
    }

    fn send_part(&mut self) -> io::Result<()> {
        self.settle(CONCURRENT_PARTS - 1)?;
        let multipart = match &mut self.multipart {
            Some(started) => started,
            none => {
                none.insert(self.object.request(async move |store, path| store.put_multipart(&path).await)?)
            }
        };
        self.sending.push_back(runtime()?.spawn(multipart.put_part(std::mem::take(&mut self.unsent).into())));
        self.parts += 1;
        Ok(())
    }

    fn check(&self) -> io::Result<()> {
        if self.has_failed { Err(io::Error::other("the upload has already failed")) } else { Ok(()) }
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.check()?;
        if self.unsent.len() == PART_BYTES << (self.parts / PARTS_OF_ONE_SIZE) {
            self.send_part().inspect_err(|_| self.has_failed = true)?;
        }
        let len = bytes.len().min((PART_BYTES << (self.parts / PARTS_OF_ONE_SIZE)) - self.unsent.len());
        self.unsent.extend_from_slice(&bytes[..len]);
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.check()
    }
}

impl Destination for Upload {
    fn commit(mut self: Box<Self>) -> io::Result<()> {
        self.check()?;
        if self.multipart.is_some() {
            self.send_part().and_then(|()| self.settle(0))?;
        }
        let Some(mut multipart) = self.multipart.take() else {
            let whole = std::mem::take(&mut self.unsent);
            return self
                .object
                .request(async move |store, path| store.put(&path, whole.into()).await.map(drop));
        };
        let (completed, multipart) = wait(async move { (multipart.complete().await, multipart) })?;
        self.multipart = completed.is_err().then_some(multipart);
        completed.map(drop).map_err(io_error)
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        // A part that arrived after the abort would stay in the store.
        while self.settle(0).is_err() {}
        if let Some(mut multipart) = self.multipart.take() {
            let _ = wait(async move { multipart.abort().await });
        }
    }
}
