//! Prints a Variant as compact JSON.

use std::fmt::Arguments;
use std::io::Write;

use base64::display::Base64Display;
use base64::engine::general_purpose::STANDARD;
use chrono::{DateTime, NaiveDate, NaiveTime};

use super::from_json::plain_prefix;
use super::reader::text;
use super::{Malformed, Metadata, Value, deeper};

type Result<T> = std::result::Result<T, Malformed>;

const OFF_CALENDAR: Malformed = Malformed("a date or a time is out of range");

/// Appends `value` to `out` as JSON, with each object's keys in order.
///
/// What JSON lacks becomes a string: ISO 8601 for dates and times, Base64 for bytes, and `"NaN"`, `"Infinity"`
/// and `"-Infinity"`.
pub fn write_json(metadata: &Metadata, value: Value, out: &mut Vec<u8>) -> Result<()> {
    write_value(metadata, value, 0, out)
}

fn write_value(metadata: &Metadata, value: Value, depth: usize, out: &mut Vec<u8>) -> Result<()> {
    match value {
        Value::Object(object) => {
            let depth = deeper(depth)?;
            out.push(b'{');
            for (index, field) in object.fields(metadata).enumerate() {
                let field = field?;
                if index > 0 {
                    out.push(b',');
                }
                write_string(text(field.key)?, out);
                out.push(b':');
                write_value(metadata, Value::read(field.value)?, depth, out)?;
            }
            out.push(b'}');
        }
        Value::List(list) => {
            let depth = deeper(depth)?;
            out.push(b'[');
            for (index, element) in list.iter().enumerate() {
                if index > 0 {
                    out.push(b',');
                }
                write_value(metadata, Value::read(element?)?, depth, out)?;
            }
            out.push(b']');
        }
        Value::Null => out.extend_from_slice(b"null"),
        Value::Bool(true) => out.extend_from_slice(b"true"),
        Value::Bool(false) => out.extend_from_slice(b"false"),
        Value::Int(value) => out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes()),
        Value::Float(value) => write_float(value, out),
        Value::Double(value) => write_float(value, out),
        Value::Decimal { unscaled, scale } => write_decimal(unscaled, scale.into(), out),
        Value::String(text) => write_string(text, out),
        Value::Binary(bytes) => print(format_args!("\"{}\"", Base64Display::new(bytes, &STANDARD)), out),
        Value::Uuid(bytes) => write_uuid(bytes, out),
        Value::Date(days) => {
            print(format_args!("\"{}\"", NaiveDate::from_epoch_days(days).ok_or(OFF_CALENDAR)?), out);
        }
        Value::Time(micros) => write_time(micros, out)?,
        Value::Timestamp { ticks, nanos, utc } => write_timestamp(ticks, nanos, utc, out)?,
    }
    Ok(())
}

fn print(text: Arguments, out: &mut Vec<u8>) {
    out.write_fmt(text).expect("a Vec accepts every write");
}

pub(crate) fn write_string(text: &str, out: &mut Vec<u8>) {
    out.push(b'"');
    let mut rest = text.as_bytes();
    loop {
        let plain;
        (plain, rest) = rest.split_at(plain_prefix(rest, b'"'));
        out.extend_from_slice(plain);
        match rest.split_off_first() {
            None => return out.push(b'"'),
            Some(b'\n') => out.extend_from_slice(b"\\n"),
            Some(b'\r') => out.extend_from_slice(b"\\r"),
            Some(b'\t') => out.extend_from_slice(b"\\t"),
            Some(&byte @ (b'"' | b'\\')) => out.extend_from_slice(&[b'\\', byte]),
            Some(control) => print(format_args!("\\u{control:04x}"), out),
        }
    }
}

fn write_float(value: impl ryu::Float, out: &mut Vec<u8>) {
    let mut buffer = ryu::Buffer::new();
    let text = match buffer.format(value) {
        "NaN" => "\"NaN\"",
        "inf" => "\"Infinity\"",
        "-inf" => "\"-Infinity\"",
        finite => finite,
    };
    out.extend_from_slice(text.as_bytes());
}

fn write_decimal(unscaled: i128, scale: usize, out: &mut Vec<u8>) {
    if unscaled < 0 {
        out.push(b'-');
    }
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(unscaled.unsigned_abs());
    out.resize(out.len() + (scale + 1).saturating_sub(digits.len()), b'0');
    out.extend_from_slice(digits.as_bytes());
    if scale > 0 {
        out.insert(out.len() - scale, b'.');
    }
}

fn write_uuid(bytes: [u8; 16], out: &mut Vec<u8>) {
    let hex = format!("{:032x}", u128::from_be_bytes(bytes));
    print(
        format_args!("\"{}-{}-{}-{}-{}\"", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]),
        out,
    );
}

fn write_time(micros: i64, out: &mut Vec<u8>) -> Result<()> {
    if !(0..86_400_000_000).contains(&micros) {
        return Err(OFF_CALENDAR);
    }
    print(format_args!("\"{}\"", NaiveTime::MIN + chrono::TimeDelta::microseconds(micros)), out);
    Ok(())
}

fn write_timestamp(ticks: i64, nanos: bool, utc: bool, out: &mut Vec<u8>) -> Result<()> {
    let moment = if nanos {
        DateTime::from_timestamp_nanos(ticks)
    } else {
        DateTime::from_timestamp_micros(ticks).ok_or(OFF_CALENDAR)?
    };
    print(format_args!("\"{:?}{}\"", moment.naive_utc(), if utc { "+00:00" } else { "" }), out);
    Ok(())
}
