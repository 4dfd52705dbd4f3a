//! `ours SHAPE LEN` prints our time for each job. It is a program of its own so that it can be a default build.

use elias_fano_race::{Entrant, measure, shapes};
use vortex_array::arrays::Plain;
use vortex_array::{Array, PType, Rows};
use vortex_elias_fano::EliasFano;

struct Ours(Array);

impl Entrant for Ours {
    fn builder(values: &[u64]) -> impl Fn() -> Self {
        // The values stay in ordinary memory, as the peers' do, not in our pool of huge pages.
        let bytes = arrow_buffer::Buffer::from_vec(values.to_vec());
        let plain = Plain::try_new(&PType::U64.into(), bytes.into()).unwrap();
        move || {
            let array = EliasFano::encode(&plain).unwrap().unwrap();
            // The index is lazy, and the peers build theirs at once.
            EliasFano::reader::<u64>(&array).unwrap();
            Self(array)
        }
    }

    fn decode(&self, out: &mut [u64]) {
        self.0.decode_into(self.0.all(), out).unwrap();
    }

    fn take(&self, rows: &[usize], out: &mut [u64]) {
        self.0.decode_into(Rows::Indices(rows), out).unwrap();
    }

    fn getter(&self) -> impl Fn(usize) -> u64 {
        let reader = EliasFano::reader(&self.0).unwrap();
        move |row| reader.get(row).unwrap()
    }

    fn searcher(&self) -> impl Fn(u64) -> u64 {
        let reader = EliasFano::reader(&self.0).unwrap();
        move |value| reader.successor(value).unwrap().1
    }
}

fn main() {
    let [_, shape, len] = &*std::env::args().collect::<Vec<_>>() else { panic!("usage: ours SHAPE LEN") };
    for time in measure::<Ours>(&shapes::sorted(shape, len.parse().expect("a length"))) {
        println!("{time}");
    }
}
