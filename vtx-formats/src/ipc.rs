//! Arrow IPC, in its file and stream forms.

use std::collections::HashMap;
use std::io::{BufReader, BufWriter, Write};

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatchReader, UInt64Array, make_array};
use arrow_cast::cast;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_ipc::writer::{DictionaryHandling, FileWriter, IpcWriteOptions, StreamWriter};
use arrow_schema::{Schema, SchemaRef};
use arrow_select::concat::concat;
use arrow_select::take::take;

use crate::reader::batch;
use crate::{BatchIter, Batches, Error, Format, Input, Result};

pub(crate) fn read(input: &Input) -> Result<(SchemaRef, Batches)> {
    let reader: Box<dyn RecordBatchReader + Send> = match Format::of_bytes(&input.head(8)?) {
        Some(Format::Arrow) => Box::new(FileReader::try_new(BufReader::new(input.cursor()?), None)?),
        Some(Format::ArrowStream) => Box::new(StreamReader::try_new(input.stream()?, None)?),
        _ => return Err(Error::invalid("not an Arrow IPC file or stream")),
    };
    Ok((reader.schema(), Box::new(reader.map(|batch| Ok(batch?)))))
}

pub(crate) fn write_stream(schema: &Schema, batches: BatchIter, out: &mut dyn Write) -> Result<()> {
    let mut writer = StreamWriter::try_new_buffered(out, schema)?;
    for batch in batches {
        writer.write(&batch?)?;
    }
    Ok(writer.finish()?)
}

pub(crate) fn write_file(schema: &SchemaRef, batches: BatchIter, out: &mut dyn Write) -> Result<()> {
    let options = IpcWriteOptions::default().with_dictionary_handling(DictionaryHandling::Delta);
    let mut writer = FileWriter::try_new_with_options(BufWriter::new(out), schema, options)?;
    let mut dictionaries = Dictionaries::default();
    for next in batches {
        let next = next?;
        let columns = dictionaries.unify_children(next.columns().iter().cloned())?;
        writer.write(&batch(schema, columns, next.num_rows())?)?;
    }
    Ok(writer.finish()?)
}

/// The dictionaries written so far in one field and below it. A file can add to them but not replace them.
#[derive(Default)]
struct Dictionaries {
    values: Option<ArrayRef>,
    /// The code of each value, by its text.
    codes: HashMap<Option<String>, u64>,
    children: Vec<Self>,
}

impl Dictionaries {
    fn unify_children(&mut self, arrays: impl ExactSizeIterator<Item = ArrayRef>) -> Result<Vec<ArrayRef>> {
        self.children.resize_with(arrays.len(), Self::default);
        self.children.iter_mut().zip(arrays).map(|(child, array)| child.unify(array)).collect()
    }

    /// An equal array whose dictionaries start with those written so far.
    fn unify(&mut self, array: ArrayRef) -> Result<ArrayRef> {
        let data = array.to_data();
        let Some(dictionary) = array.as_any_dictionary_opt() else {
            if data.child_data().is_empty() {
                return Ok(array);
            }
            let children = self.unify_children(data.child_data().iter().cloned().map(make_array))?;
            let children = children.iter().map(|child| child.to_data()).collect();
            return Ok(make_array(data.into_builder().child_data(children).build()?));
        };
        let incoming = dictionary.values();
        let known = self.values.get_or_insert_with(|| incoming.slice(0, 0));
        // By default `["a, b"]` and `["a", "b"]` print alike, and so do a null and an empty string.
        let distinct =
            FormatOptions::new().with_null("null").with_quoted_strings(incoming.data_type().is_nested());
        let formatter = ArrayFormatter::try_new(incoming, &distinct)?;
        let mut fresh = Vec::new();
        let codes = UInt64Array::from_iter_values((0..incoming.len()).map(|row| {
            let text = incoming.is_valid(row).then(|| formatter.value(row).to_string());
            *self.codes.entry(text).or_insert_with(|| {
                fresh.push(row as u64);
                (known.len() + fresh.len() - 1) as u64
            })
        }));
        if !fresh.is_empty() {
            *known = concat(&[known, &take(incoming, &UInt64Array::from(fresh), None)?])?;
        }
        let keys = cast(&take(&codes, dictionary.keys(), None)?, dictionary.keys().data_type())?;
        if keys.null_count() > dictionary.keys().null_count() {
            return Err(Error::invalid(
                "a dictionary outgrows its index type: write an Arrow stream instead",
            ));
        }
        let keys = keys.to_data().into_builder().data_type(data.data_type().clone());
        Ok(make_array(keys.child_data(vec![known.to_data()]).build()?))
    }
}
