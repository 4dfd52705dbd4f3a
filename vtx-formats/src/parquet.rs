//! Parquet, decoded and encoded with the columns in parallel.

use std::collections::HashSet;
use std::io::{BufReader, Read, Write};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, Field, FieldRef, Fields, Schema, SchemaRef, TimeUnit};
use bytes::Bytes;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowWriterOptions, compute_leaves};
use parquet::arrow::{ArrowSchemaConverter, ArrowWriter, ProjectionMask};
use parquet::basic::{Compression, LogicalType, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::reader::{ChunkReader, Length};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};
use rayon::prelude::*;

use crate::input::Cursor;
use crate::reader::batch;
use crate::{BatchIter, Batches, Error, Format, Input, Result, type_name, variant};

const BATCH_ROWS: usize = 32 << 10;
const BATCH_BYTES: usize = 16 << 20;
/// The most readers that share the columns. Making one takes time in proportion to the whole schema.
const MAX_READERS: usize = 64;
const ROW_GROUP_ROWS: usize = 1 << 20;
/// The encoded size that closes a row group, which is held in memory until then.
const ROW_GROUP_BYTES: usize = 64 << 20;

impl Length for Cursor {
    fn len(&self) -> u64 {
        self.size
    }
}

impl ChunkReader for Cursor {
    type T = BufReader<Self>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        let mut cursor = self.clone();
        cursor.at = start;
        Ok(BufReader::with_capacity(1 << 10, cursor))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        if length as u64 > self.size.saturating_sub(start) {
            return Err(ParquetError::General("the Parquet file is truncated or damaged".into()));
        }
        let mut bytes = vec![0; length];
        self.get_read(start)?.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}

pub(crate) fn read(input: &Input) -> Result<(SchemaRef, Batches)> {
    let cursor = input.cursor()?;
    let mut metadata = ArrowReaderMetadata::load(&cursor, ArrowReaderOptions::new()).map_err(|error| {
        match input.head(4).ok().and_then(|head| Format::of_bytes(&head)) {
            Some(Format::Parquet) => {
                Error::Invalid(format!("cannot read the Parquet footer: {}", Error::from(error)))
            }
            _ => Error::invalid("not a Parquet file"),
        }
    })?;
    if let Some(schema) = tag_variants(metadata.schema(), metadata.parquet_schema()) {
        metadata = ArrowReaderMetadata::try_new(
            metadata.metadata().clone(),
            ArrowReaderOptions::new().with_schema(schema),
        )?;
    }
    let schema = metadata.schema().clone();
    let row_groups = metadata.metadata().row_groups().iter();
    let row_bytes = row_groups.map(|group| group.total_byte_size() / group.num_rows().max(1)).max();
    let batch_rows = (BATCH_BYTES / row_bytes.unwrap_or(1).max(1) as usize).clamp(1, BATCH_ROWS);

    let columns: Vec<usize> = (0..schema.fields().len()).collect();
    let mut groups: Vec<&[usize]> = columns.chunks(columns.len().div_ceil(MAX_READERS).max(1)).collect();
    // Without columns, one reader still counts the rows.
    groups.resize(groups.len().max(1), &[]);
    let readers = groups.into_iter().map(|group| {
        ParquetRecordBatchReaderBuilder::new_with_metadata(cursor.clone(), metadata.clone())
            .with_projection(ProjectionMask::roots(metadata.parquet_schema(), group.iter().copied()))
            .with_batch_size(batch_rows)
            .build()
    });
    let mut readers = readers.collect::<Result<Vec<_>, _>>()?;
    let mut next = move || {
        let parts = readers.par_iter_mut().with_max_len(1).filter_map(Iterator::next);
        let parts = parts.collect::<Result<Vec<_>, _>>()?;
        let Some(rows) = parts.first().map(RecordBatch::num_rows) else { return Ok(None) };
        let columns = parts.iter().flat_map(RecordBatch::columns).cloned().collect();
        batch(metadata.schema(), columns, rows).map(Some)
    };
    Ok((schema, Box::new(std::iter::from_fn(move || next().transpose()))))
}

pub(crate) fn write(schema: &Schema, batches: BatchIter, out: &mut (dyn Write + Send)) -> Result<()> {
    let fields: Fields = schema.fields().iter().map(portable).collect();
    for field in &fields {
        check_writable(field, field.name())?;
    }
    let schema = Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()));
    let properties = WriterProperties::builder().set_compression(Compression::ZSTD(ZstdLevel::default()));
    // Other programs look for their metadata here, and not in the embedded Arrow schema.
    let pairs = schema.metadata().iter().map(|(key, value)| KeyValue::new(key.clone(), value.clone()));
    let options = ArrowWriterOptions::new()
        .with_properties(properties.set_key_value_metadata(Some(pairs.collect())).build())
        .with_parquet_schema(parquet_schema(&schema)?);
    let (mut file, factory) =
        ArrowWriter::try_new_with_options(out, schema.clone(), options)?.into_serialized_writer()?;

    let mut batches = batches.filter(|batch| !matches!(batch, Ok(batch) if batch.num_rows() == 0)).peekable();
    while batches.peek().is_some() {
        let mut writers = factory.create_column_writers(file.flushed_row_groups().len())?;
        let mut rows = 0;
        for batch in batches.by_ref() {
            let batch = batch?;
            encode(&schema, &batch, &mut writers)?;
            rows += batch.num_rows();
            let bytes: usize = writers.iter().map(ArrowColumnWriter::get_estimated_total_bytes).sum();
            if rows >= ROW_GROUP_ROWS || bytes >= ROW_GROUP_BYTES {
                break;
            }
        }
        let mut group = file.next_row_group()?;
        for chunk in writers.into_par_iter().map(ArrowColumnWriter::close).collect::<Vec<_>>() {
            chunk?.append_to_row_group(&mut group)?;
        }
        group.close()?;
    }
    file.close()?;
    Ok(())
}

fn encode(schema: &Schema, batch: &RecordBatch, writers: &mut [ArrowColumnWriter]) -> Result<()> {
    if writers.is_empty() {
        return Err(Error::invalid("Parquet cannot hold rows without columns"));
    }
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    let leaves = schema.fields().par_iter().zip(batch.columns()).map(|(field, column)| {
        Ok(compute_leaves(field, &cast_with_options(column, field.data_type(), &strict)?)?)
    });
    let leaves: Vec<_> = leaves.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
    Ok(writers
        .par_iter_mut()
        .zip(leaves)
        .with_max_len(1)
        .try_for_each(|(writer, leaf)| writer.write(&leaf))?)
}

/// Parquet has no unit of seconds, and other programs would see plain integers.
fn portable(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Timestamp(TimeUnit::Second, zone) => {
            DataType::Timestamp(TimeUnit::Millisecond, zone.clone())
        }
        DataType::Time32(TimeUnit::Second) => DataType::Time32(TimeUnit::Millisecond),
        other => map_children(other, &mut portable),
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}

fn check_writable(field: &Field, column: &str) -> Result<()> {
    if matches!(field.data_type(), DataType::Union(..)) {
        return Err(Error::Invalid(format!("column {column:?}: Parquet cannot hold {}", type_name(field))));
    }
    children(field.data_type()).iter().try_for_each(|child| check_writable(child, column))
}

fn children(data_type: &DataType) -> Vec<FieldRef> {
    let mut children = Vec::new();
    map_children(data_type, &mut |child| {
        children.push(child.clone());
        child.clone()
    });
    children
}

fn map_children(data_type: &DataType, map: &mut dyn FnMut(&FieldRef) -> FieldRef) -> DataType {
    match data_type {
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(map).collect()),
        DataType::List(item) => DataType::List(map(item)),
        DataType::LargeList(item) => DataType::LargeList(map(item)),
        DataType::ListView(item) => DataType::ListView(map(item)),
        DataType::LargeListView(item) => DataType::LargeListView(map(item)),
        DataType::FixedSizeList(item, size) => DataType::FixedSizeList(map(item), *size),
        DataType::Map(entries, sorted) => DataType::Map(map(entries), *sorted),
        leaf => leaf.clone(),
    }
}

// The `parquet` crate matches Variant groups with the extension type only under a feature that brings in all of
// `arrow`. The two schemas nest differently but have the same leaves in the same order, so a Variant is known
// in both by the number of its `metadata` leaf.

/// Rebuilds an Arrow field, passing `visit` each struct that has a `metadata` leaf, with that leaf's number.
fn visit_arrow(
    field: &FieldRef,
    leaves: &mut usize,
    visit: &mut dyn FnMut(Field, usize) -> Field,
) -> FieldRef {
    let mut metadata = None;
    let data_type = map_children(field.data_type(), &mut |child| {
        if child.name() == "metadata" && !child.data_type().is_nested() {
            metadata = Some(*leaves);
        }
        visit_arrow(child, leaves, visit)
    });
    *leaves += usize::from(!data_type.is_nested());
    let field = field.as_ref().clone().with_data_type(data_type);
    Arc::new(match metadata {
        Some(leaf) => visit(field, leaf),
        None => field,
    })
}

/// Rebuilds a Parquet type. `is_variant` decides for each group that has a `metadata` leaf, by its number.
fn visit_parquet(
    node: &TypePtr,
    leaves: &mut usize,
    is_variant: &mut dyn FnMut(&Type, usize) -> bool,
) -> Result<TypePtr> {
    if node.is_primitive() {
        *leaves += 1;
        return Ok(node.clone());
    }
    let info = node.get_basic_info();
    let mut logical_type = info.logical_type_ref().cloned();
    let mut fields = Vec::new();
    for child in node.get_fields() {
        if child.name() == "metadata" && child.is_primitive() && is_variant(node, *leaves) {
            logical_type = Some(LogicalType::variant(Some(1)));
        }
        fields.push(visit_parquet(child, leaves, is_variant)?);
    }
    let mut group = Type::group_type_builder(node.name())
        .with_fields(fields)
        .with_logical_type(logical_type)
        .with_converted_type(info.converted_type())
        .with_id(info.has_id().then(|| info.id()));
    if info.has_repetition() {
        group = group.with_repetition(info.repetition());
    }
    Ok(Arc::new(group.build()?))
}

/// `schema` with the file's Variant groups as the extension type, if there are any.
fn tag_variants(schema: &Schema, parquet: &SchemaDescriptor) -> Option<SchemaRef> {
    let mut variants = HashSet::new();
    let mut note = |group: &Type, leaf| {
        matches!(group.get_basic_info().logical_type_ref(), Some(LogicalType::Variant(_)))
            && variants.insert(leaf)
    };
    visit_parquet(&parquet.root_schema_ptr(), &mut 0, &mut note).ok()?;
    let mut leaves = 0;
    let mut tag = |field, leaf| if variants.contains(&leaf) { variant::tag(field) } else { field };
    let fields: Fields =
        schema.fields().iter().map(|field| visit_arrow(field, &mut leaves, &mut tag)).collect();
    (!variants.is_empty()).then(|| Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone())))
}

/// The Parquet schema for `schema`, with its Variant columns annotated.
fn parquet_schema(schema: &Schema) -> Result<SchemaDescriptor> {
    let (mut variants, mut leaves) = (HashSet::new(), 0);
    for field in schema.fields() {
        visit_arrow(field, &mut leaves, &mut |field, leaf| {
            variants.extend(variant::is_variant(&field).then_some(leaf));
            field
        });
    }
    let root = ArrowSchemaConverter::new().convert(schema)?.root_schema_ptr();
    Ok(SchemaDescriptor::new(visit_parquet(&root, &mut 0, &mut |_, leaf| variants.contains(&leaf))?))
}
