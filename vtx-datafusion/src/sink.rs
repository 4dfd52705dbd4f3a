//! `COPY ... TO` and `INSERT`. No file appears or is replaced until the whole query has succeeded.

use std::fmt;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::runtime::{JoinSet, SpawnedTask};
use datafusion::datasource::file_format::write::demux::{DemuxedStreamReceiver, FileSize};
use datafusion::datasource::file_format::write::get_writer_schema;
use datafusion::datasource::physical_plan::{FileSink, FileSinkConfig};
use datafusion::datasource::sink::DataSink;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::{DisplayAs, DisplayFormatType};
use object_store::ObjectStore;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use tokio::sync::mpsc::Receiver;
use vortex_file::{AtomicFile, Destination, Writer};
use vtx_object_store::Object;

use crate::{VortexFormat, blocking, external};

#[derive(Debug)]
pub(crate) struct VortexSink {
    pub format: VortexFormat,
    pub config: FileSinkConfig,
}

/// Tells DataFusion how large a file has grown, so that it can start another.
struct Counted(Box<dyn Destination>, FileSize);

impl Write for Counted {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|&len| _ = self.1.fetch_add(len as u64, Ordering::Relaxed))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl VortexSink {
    fn destination(&self, store: &Arc<dyn ObjectStore>, path: Path) -> Result<Box<dyn Destination>> {
        if self.config.object_store_url != ObjectStoreUrl::local_filesystem() {
            return Ok(Box::new(Object::new(store.clone(), path).upload()));
        }
        // Unlike the local store, this syncs the file and keeps an old one's permissions.
        let path = LocalFileSystem::new().path_to_filesystem(&path)?;
        let created =
            path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| AtomicFile::create(&path));
        Ok(Box::new(created.map_err(|error| external(vortex_array::Error::Io(error).at(path.display())))?))
    }
}

/// Writes a whole file, and returns it uncommitted with its number of rows.
async fn write_file(
    mut writer: Writer<Counted>,
    mut batches: Receiver<RecordBatch>,
) -> Result<(Counted, u64)> {
    while let Some(batch) = batches.recv().await {
        writer = blocking(move || writer.write(&batch).map(|()| writer)).await?;
    }
    blocking(move || writer.finish().map(|(out, summary)| (out, summary.rows))).await
}

#[async_trait]
impl FileSink for VortexSink {
    fn config(&self) -> &FileSinkConfig {
        &self.config
    }

    async fn spawn_writer_tasks_and_join(
        &self,
        _: &Arc<TaskContext>,
        query: SpawnedTask<Result<()>>,
        mut files: DemuxedStreamReceiver,
        store: Arc<dyn ObjectStore>,
    ) -> Result<u64> {
        let (VortexFormat { registry, options }, mut tasks) = (&self.format, JoinSet::new());
        while let Some((file, batches)) = files.recv().await {
            let out = Counted(self.destination(&store, file.path)?, file.size);
            let writer = Writer::new(out, get_writer_schema(&self.config), registry.clone(), options);
            tasks.spawn(write_file(writer.map_err(external)?, batches));
        }
        let (unjoined, mut written) = (|error| DataFusionError::ExecutionJoin(Box::new(error)), Vec::new());
        while let Some(file) = tasks.join_next().await {
            written.push(file.map_err(unjoined)??);
        }
        // A query that fails closes the files' channels just as one that ends does.
        query.join_unwind().await.map_err(unjoined)??;
        blocking(move || written.into_iter().map(|(out, rows)| Ok(out.0.commit().map(|()| rows)?)).sum())
            .await
    }
}

#[async_trait]
impl DataSink for VortexSink {
    fn schema(&self) -> &SchemaRef {
        self.config.output_schema()
    }

    async fn write_all(&self, data: SendableRecordBatchStream, context: &Arc<TaskContext>) -> Result<u64> {
        FileSink::write_all(self, data, context).await
    }
}

impl DisplayAs for VortexSink {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "VortexSink({})", vtx_object_store::without_secrets(&self.config.original_url))
    }
}
