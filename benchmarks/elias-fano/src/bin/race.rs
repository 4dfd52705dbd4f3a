//! `race OURS [LEN]...` times the peers, runs the program `OURS` on the same input, and prints the ratios.

use std::process::Command;

use elias_fano_race::shapes::{SHAPES, sorted};
use elias_fano_race::{Entrant, JOBS, Times, measure};
use sux::traits::{IndexedSeq, Succ, TryIntoUnaligned, Unaligned};

/// With unaligned reads, which its documentation recommends for speed.
struct Sux(Unaligned<sux::dict::elias_fano::EfSeqDict<u64>>);

impl Entrant for Sux {
    fn builder(values: &[u64]) -> impl Fn() -> Self {
        || {
            let mut builder = sux::dict::EliasFanoBuilder::new(values.len(), values[values.len() - 1]);
            values.iter().for_each(|&value| builder.push(value));
            Self(builder.build_with_seq_and_dict().try_into_unaligned().unwrap())
        }
    }

    fn decode(&self, out: &mut [u64]) {
        out.iter_mut().zip(self.0.iter()).for_each(|(out, value)| *out = value);
    }

    fn getter(&self) -> impl Fn(usize) -> u64 {
        |row| self.0.get(row)
    }

    fn searcher(&self) -> impl Fn(u64) -> u64 {
        |value| self.0.succ(value).unwrap().1
    }
}

struct Vers(vers_vecs::EliasFanoVec);

impl Entrant for Vers {
    fn builder(values: &[u64]) -> impl Fn() -> Self {
        || Self(vers_vecs::EliasFanoVec::from_slice(values))
    }

    fn decode(&self, out: &mut [u64]) {
        out.iter_mut().zip(self.0.iter()).for_each(|(out, value)| *out = value);
    }

    fn getter(&self) -> impl Fn(usize) -> u64 {
        |row| self.0.get_unchecked(row)
    }

    fn searcher(&self) -> impl Fn(u64) -> u64 {
        |value| self.0.successor_unchecked(value)
    }
}

struct Sucds(sucds::mii_sequences::EliasFano);

impl Entrant for Sucds {
    fn builder(values: &[u64]) -> impl Fn() -> Self {
        || {
            let universe = values[values.len() - 1] + 1;
            let mut builder = sucds::mii_sequences::EliasFanoBuilder::new(universe, values.len()).unwrap();
            builder.extend(values.iter().copied()).unwrap();
            Self(builder.build().enable_rank())
        }
    }

    fn decode(&self, out: &mut [u64]) {
        out.iter_mut().zip(self.0.iter(0)).for_each(|(out, value)| *out = value);
    }

    fn getter(&self) -> impl Fn(usize) -> u64 {
        |row| self.0.select(row).unwrap()
    }

    fn searcher(&self) -> impl Fn(u64) -> u64 {
        |value| self.0.successor(value).unwrap()
    }
}

fn run_ours(program: &str, shape: &str, len: usize) -> Times {
    let output = Command::new(program).args([shape, &len.to_string()]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let times: Vec<f64> =
        String::from_utf8(output.stdout).unwrap().lines().map(|t| t.parse().unwrap()).collect();
    times.try_into().unwrap()
}

fn main() {
    let mut arguments = std::env::args().skip(1);
    let program = arguments.next().expect("usage: race OURS [LEN]...");
    for len in arguments.map(|len| len.parse().expect("a length")) {
        println!(
            "\n{len} values: ns for ours / the best peer\n{:10}{}",
            "",
            JOBS.map(|j| format!("{j:24}")).concat()
        );
        let mut products = [[1.0; 2]; JOBS.len()];
        for shape in SHAPES {
            let values = sorted(shape, len);
            let peers = [
                ("sux", measure::<Sux>(&values)),
                ("vers", measure::<Vers>(&values)),
                ("sucds", measure::<Sucds>(&values)),
            ];
            print!("{shape:10}");
            for (job, ours) in run_ours(&program, shape, len).into_iter().enumerate() {
                let (peer, times) = peers.iter().min_by(|a, b| a.1[job].total_cmp(&b.1[job])).unwrap();
                products[job] = [products[job][0] * ours, products[job][1] * times[job]];
                print!("{:24}", format!("{ours:.2} / {:.2} {peer}", times[job]));
            }
            println!();
        }
        let means = products.map(|pair| pair.map(|product| product.powf(1.0 / SHAPES.len() as f64)));
        let cells = means
            .map(|[ours, peer]| format!("{:24}", format!("{ours:.2} / {peer:.2} = {:.2}x", peer / ours)));
        println!("{:10}{}", "geomean", cells.concat());
    }
}
