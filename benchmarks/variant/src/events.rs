//! Event-like JSON: about 25 keys a row, three levels deep, with optional keys and a few type conflicts.

use std::fmt::Write;

const KINDS: [&str; 6] = ["click", "view", "purchase", "search", "sign_in", "share"];
const COUNTRIES: [&str; 8] = ["US", "DE", "BR", "IN", "JP", "FR", "NG", "CA"];
const SYSTEMS: [&str; 5] = ["android", "ios", "linux", "macos", "windows"];
const WORDS: [&str; 16] = [
    "amber", "birch", "cedar", "delta", "ember", "fjord", "grove", "heron", "inlet", "juniper", "kelp",
    "lagoon", "meadow", "nettle", "orchid", "prairie",
];

/// The same `rows` documents on every call.
pub fn events(rows: usize) -> Vec<String> {
    let mut rng = fastrand::Rng::with_seed(7);
    (0..rows).map(|row| event(row, &mut rng).expect("a String accepts every write")).collect()
}

fn event(row: usize, rng: &mut fastrand::Rng) -> Result<String, std::fmt::Error> {
    let mut json = String::new();
    let word = |rng: &mut fastrand::Rng| WORDS[rng.usize(..WORDS.len())];
    let (actor, page) = (rng.usize(..500_000), rng.usize(..20_000));
    let time = 1_790_000_000_000 + 40 * row + rng.usize(..40);
    write!(json, r#"{{"id":{row},"type":"{}","time":{time},"public":{}"#, KINDS[rng.usize(..6)], rng.bool())?;
    write!(json, r#","session":"{:016x}","actor":{{"id":{actor}"#, rng.u64(..))?;
    write!(json, r#","login":"{}_{actor}","verified":{}"#, WORDS[actor % 16], actor % 7 == 0)?;
    write!(json, r#","place":{{"country":"{}""#, COUNTRIES[actor % 8])?;
    let (lat, lon) = (f64::from(rng.i32(-9000..9000)) / 100.0, f64::from(rng.i32(-18000..18000)) / 100.0);
    write!(json, r#","lat":{lat:?},"lon":{lon:?}}}}},"page":{{"id":{page}"#)?;
    write!(json, r#","url":"https://example.com/{}/{}/{page}""#, WORDS[page % 16], WORDS[page / 16 % 16])?;
    if rng.bool() {
        write!(json, r#","referrer":"https://example.org/{}""#, word(rng))?;
    }
    write!(json, r#"}},"payload":{{"device":{{"os":"{}""#, SYSTEMS[actor % 5])?;
    write!(json, r#","version":"{}.{}"}}"#, rng.u8(10..18), rng.u8(..6))?;
    match rng.u8(..50) {
        0 => write!(json, r#","duration":"unknown""#)?,
        1 => write!(json, r#","duration":null"#)?,
        _ => write!(json, r#","duration":{}"#, rng.u32(..30_000))?,
    }
    let tags: Vec<_> = (0..rng.u8(..4)).map(|_| format!("\"{}\"", word(rng))).collect();
    let text: Vec<_> = (0..rng.u8(3..14)).map(|_| word(rng)).collect();
    write!(json, r#","tags":[{}],"text":"{}""#, tags.join(","), text.join(" "))?;
    if rng.u8(..4) == 0 {
        write!(json, r#","price":{:?}"#, f64::from(rng.u32(100..50_000)) / 100.0)?;
    }
    if rng.u8(..20) == 0 {
        write!(json, r#","flag_{}":{}"#, word(rng), rng.u8(..))?;
    }
    json.push_str("}}");
    Ok(json)
}
